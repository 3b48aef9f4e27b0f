"""Caches two results that are slow to compute in a large project: the forecast, and each day's ranks.

Ranks decide the order of the queue. A new engine or console uses the cached text until it has a new result.
"""

from collections.abc import Collection
from datetime import date

from sqlalchemy import Connection, delete, insert, or_, select

from dawnline.core.store.tables import FORECAST, RANKING


def read_ranks(connection: Connection, day: date) -> str | None:
    return connection.execute(select(RANKING.c.urgencies).where(RANKING.c.day == day)).scalar()


def save_ranks(connection: Connection, day: date, urgencies: str, days_to_keep: Collection[date]) -> None:
    """Store a day's ranks, and delete those of days that are not to be kept."""
    connection.execute(delete(RANKING).where(or_(RANKING.c.day == day, RANKING.c.day.not_in(days_to_keep))))
    connection.execute(insert(RANKING).values(day=day, urgencies=urgencies))


def read_forecast(connection: Connection) -> tuple[float, str] | None:
    """Return when the cached forecast was made, and its JSON."""
    row = connection.execute(select(FORECAST.c.at, FORECAST.c.outlooks)).first()
    return (row.at, row.outlooks) if row else None


def save_forecast(connection: Connection, at: float, forecast_json: str) -> None:
    connection.execute(delete(FORECAST))
    connection.execute(insert(FORECAST).values(at=at, outlooks=forecast_json))
