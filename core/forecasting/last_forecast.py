"""The engine's last forecast of a large project, so that a console has one to show at once."""

from collections.abc import Iterable

from pydantic import TypeAdapter
from sqlalchemy import Connection

from dawnline.core.forecasting.outlook import Outlook
from dawnline.core.store import workings


def save(connection: Connection, at: float, outlooks: Iterable[Outlook]) -> None:
    workings.save_forecast(connection, at, TypeAdapter(list[Outlook]).dump_json(list(outlooks)).decode())


def read(connection: Connection) -> tuple[float, list[Outlook]] | None:
    """With the time that it was made for."""
    found = workings.read_forecast(connection)
    return found and (found[0], TypeAdapter(list[Outlook]).validate_json(found[1]))
