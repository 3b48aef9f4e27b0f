"""Reads which attempts were running during a period."""

from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance_keys import FIRST_TRIGGERED_KEY, instance_key
from dawnline.core.model.states import UNSUCCESSFUL, AttemptCause
from dawnline.core.store import items
from dawnline.core.store.tables import ATTEMPT, INSTANCE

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
    """Return the attempts that ran in the period, of the instances scheduled up to two days before it.

    Items and triggered instances count. A loop's own attempt does not, because it holds nothing.
    """
    # Keys sort by scheduled time, so a range of times is a range of keys.
    first_key = instance_key(0, int(start) - _SEARCHED_SECONDS)
    last_key = instance_key(0, int(end) + 1)
    query = select(ATTEMPT.c.instance, ATTEMPT.c.started, ATTEMPT.c.finished, ATTEMPT.c.state).where(
        ATTEMPT.c.started < end,
        or_(ATTEMPT.c.finished.is_(None), ATTEMPT.c.finished > start),
        or_(ATTEMPT.c.log.is_not(None), ATTEMPT.c.cause == AttemptCause.IMPORT),
    )
    # The other keys hold no time. A node's day is less than a day away from the day in UTC.
    days = INSTANCE.c.day.between(
        day_of(start - _SEARCHED_SECONDS - 86400, "UTC"), day_of(end + 86400, "UTC")
    )
    other_keys = select(INSTANCE.c.key).where(days, (INSTANCE.c.key >= FIRST_TRIGGERED_KEY).is_(True))
    rows = connection.execute(query.where(ATTEMPT.c.instance.between(first_key, last_key))).all()
    if items.highest_key(connection) >= FIRST_TRIGGERED_KEY:
        rows = [*rows, *connection.execute(query.where(ATTEMPT.c.instance.in_(other_keys)))]
    return [
        BusyTime(key, started, finished or end, state in UNSUCCESSFUL)
        for key, started, finished, state in rows
    ]
