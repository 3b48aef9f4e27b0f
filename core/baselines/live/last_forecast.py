"""The engine's last forecast of a large project, so that a console has one to show at once."""

from collections.abc import Iterable

from pydantic import TypeAdapter
from sqlalchemy import Connection

from dawnline.core.baselines.live.baseline_view import BaselineView
from dawnline.core.store import forecast_cache


def save(connection: Connection, at: float, outlooks: Iterable[BaselineView]) -> None:
    forecast_cache.save_forecast(
        connection, at, TypeAdapter(list[BaselineView]).dump_json(list(outlooks)).decode()
    )


def read(connection: Connection) -> tuple[float, list[BaselineView]] | None:
    """With the time that it was made for."""
    found = forecast_cache.read_forecast(connection)
    return found and (found[0], TypeAdapter(list[BaselineView]).validate_json(found[1]))
