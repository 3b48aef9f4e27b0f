"""Stores the record of each promise (a baseline on one day or hour): its deadline, status and finish."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, or_, select, update

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.store.tables import BASELINE_INSTANCE as TABLE

WATCHED_DAYS = 3  # An unfinished promise is watched for this many days after its own day.


class PromiseRecord(NamedTuple):
    """What is stored about one promise."""

    baseline: str
    day: date
    cycle: int  # when its hour begins; 0 for a whole day
    committed: float
    alert_time: float
    status: BaselineStatus
    finished: float | None  # the first finish
    restated: float | None = None  # the latest finish after the first
    found_missed: float | None = None  # when a deploy found it unfinished after its committed time

    @classmethod
    def of(cls, promise: Promise, status: BaselineStatus) -> "PromiseRecord":
        return cls(
            *promise.identity,
            promise.committed,
            promise.alert_time,
            status,
            promise.first_finish,
            promise.restated,
            promise.found_missed,
        )


_SELECT = select(*(TABLE.c[name] for name in PromiseRecord._fields))


def on_days(connection: Connection, days: Collection[date]) -> dict[tuple[str, date, int], PromiseRecord]:
    records = _where(connection, TABLE.c.day.in_(days))
    return {(record.baseline, record.day, record.cycle): record for record in records}


def save(connection: Connection, records: Iterable[PromiseRecord]) -> None:
    """Store the records. Keep a stored first finish or miss, as the caller may not know of it yet."""
    for record in records:
        stored = _where(connection, _is_same_promise(record))
        merged = _merge(stored[0], record) if stored else record
        connection.execute(delete(TABLE).where(_is_same_promise(record)))
        connection.execute(insert(TABLE).values(merged._asdict()))


def remove(connection: Connection, records: Iterable[PromiseRecord]) -> None:
    """Delete the records, except those that have a finish."""
    for record in records:
        connection.execute(delete(TABLE).where(_is_same_promise(record), TABLE.c.finished.is_(None)))


def forget_after(connection: Connection, now: float) -> None:
    """Delete the finishes and misses that lie in the future. They were stored while the clock was ahead."""
    connection.execute(delete(TABLE).where(or_(TABLE.c.finished > now, TABLE.c.found_missed > now)))
    connection.execute(update(TABLE).where(TABLE.c.restated > now).values(restated=None))


def _merge(stored: PromiseRecord, new: PromiseRecord) -> PromiseRecord:
    if stored.finished is not None:
        finishes = (stored.restated, new.finished, new.restated)
        later = [finish for finish in finishes if finish is not None and finish > stored.finished]
        return stored._replace(restated=max(later, default=None))
    if stored.found_missed is not None and new.found_missed is None:
        return stored
    return new


def _where(connection: Connection, condition: ColumnElement[bool]) -> list[PromiseRecord]:
    found = (PromiseRecord(*row) for row in connection.execute(_SELECT.where(condition)))
    return [record._replace(status=BaselineStatus(record.status)) for record in found]


def _is_same_promise(record: PromiseRecord) -> ColumnElement[bool]:
    return and_(TABLE.c.baseline == record.baseline, TABLE.c.day == record.day, TABLE.c.cycle == record.cycle)
