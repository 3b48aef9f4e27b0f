"""Caches a large project's ranks and forecast as text, until they are computed again."""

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
    row = connection.execute(select(FORECAST.c.at, FORECAST.c.outlooks)).first()
    return (row.at, row.outlooks) if row else None


def save_forecast(connection: Connection, at: float, outlooks: str) -> None:
    connection.execute(delete(FORECAST))
    connection.execute(insert(FORECAST).values(at=at, outlooks=outlooks))
