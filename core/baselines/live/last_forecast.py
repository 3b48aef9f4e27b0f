"""Stores the engine's last forecast of a large project, so that a console can show it at once."""

from collections.abc import Iterable

from pydantic import TypeAdapter
from sqlalchemy import Connection

from dawnline.core.baselines.live.baseline_view import BaselineView
from dawnline.core.store import forecast_cache


def save(connection: Connection, at: float, views: Iterable[BaselineView]) -> None:
    forecast_cache.save_forecast(
        connection, at, TypeAdapter(list[BaselineView]).dump_json(list(views)).decode()
    )


def read(connection: Connection) -> tuple[float, list[BaselineView]] | None:
    """Return the time of the last forecast and its results, or None if there is none."""
    found = forecast_cache.read_forecast(connection)
    if found is None:
        return None
    at, views_json = found
    return at, TypeAdapter(list[BaselineView]).validate_json(views_json)
