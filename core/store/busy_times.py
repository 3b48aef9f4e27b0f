"""Reads which attempts were running during a period."""

from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from dawnline.core.model.instance import instance_key
from dawnline.core.store.tables import ATTEMPT

_SEARCHED_SECONDS = 2 * 86400


class BusyTime(NamedTuple):
    """Holds the part of a period in which one attempt ran."""

    instance: int
    start: float
    end: float


def during(connection: Connection, start: float, end: float) -> list[BusyTime]:
    """Return the attempts that ran in the period, of the instances scheduled up to two days before it."""
    # Keys sort by scheduled time, so a range of times is a range of keys.
    first_key = instance_key(0, int(start) - _SEARCHED_SECONDS)
    last_key = instance_key(0, int(end) + 1)
    query = select(ATTEMPT.c.instance, ATTEMPT.c.started, ATTEMPT.c.finished).where(
        ATTEMPT.c.instance.between(first_key, last_key),
        ATTEMPT.c.started < end,
        or_(ATTEMPT.c.finished.is_(None), ATTEMPT.c.finished > start),
    )
    return [
        BusyTime(key, max(start, started), min(end, finished or end))
        for key, started, finished in connection.execute(query)
    ]
