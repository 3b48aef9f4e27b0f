"""Reads which attempts were running during a period."""

from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.core.store.tables import ATTEMPT

_SEARCHED_SECONDS = 2 * 86400


class BusyTime(NamedTuple):
    """Says when one attempt ran."""

    instance: int
    start: float
    end: float  # If it still runs, this is the end of the period.
    has_failed: bool

    def seconds_within(self, start: float, end: float) -> float:
        return max(0, min(end, self.end) - max(start, self.start))


def during(connection: Connection, start: float, end: float) -> list[BusyTime]:
    """Return the attempts that ran in the period, of the instances scheduled up to two days before it."""
    # Keys sort by scheduled time, so a range of times is a range of keys.
    first_key = instance_key(0, int(start) - _SEARCHED_SECONDS)
    last_key = instance_key(0, int(end) + 1)
    query = select(ATTEMPT.c.instance, ATTEMPT.c.started, ATTEMPT.c.finished, ATTEMPT.c.state).where(
        ATTEMPT.c.instance.between(first_key, last_key),
        ATTEMPT.c.started < end,
        or_(ATTEMPT.c.finished.is_(None), ATTEMPT.c.finished > start),
    )
    return [
        BusyTime(key, started, finished or end, state in UNSUCCESSFUL)
        for key, started, finished, state in connection.execute(query)
    ]
