"""The ranks of large days, as text."""

from collections.abc import Collection
from datetime import date

from sqlalchemy import Connection, delete, insert, or_, select

from dawnline.core.store.tables import RANKING


def read(connection: Connection, day: date) -> str | None:
    return connection.execute(select(RANKING.c.urgencies).where(RANKING.c.day == day)).scalar()


def save(connection: Connection, day: date, urgencies: str, wanted: Collection[date]) -> None:
    """Those of days that are no longer wanted go."""
    connection.execute(delete(RANKING).where(or_(RANKING.c.day == day, RANKING.c.day.not_in(wanted))))
    connection.execute(insert(RANKING).values(day=day, urgencies=urgencies))
