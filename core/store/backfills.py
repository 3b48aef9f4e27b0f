"""Reads and writes backfills, and the earlier states of their instances, which a cancel restores."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, insert, select, update

from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.store.database import batches
from dawnline.core.store.tables import BACKFILL, BACKFILL_MEMBER

_LISTS_OF_DAYS = ("open_days", "stopped_days", "days_to_resume")


class BackfillState(StrEnum):
    """The stored states of a backfill."""

    RUNNING = "running"  # It opens each day when that day's turn comes.
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # A day was unsuccessful, and no more days are opened unless it is resumed.
    CANCELLED = "cancelled"


@dataclass(slots=True)
class StoredBackfill:
    """A backfill and its progress. It is known by the number of its request."""

    request: int
    first: date
    last: date
    parallel: int
    reverse: bool
    nodes: list[int]  # their numbers
    state: BackfillState
    days_opened: int
    open_days: list[date]  # the days whose turn has come, and that have not succeeded yet
    fresh_params: bool | None = None
    keep_going: bool | None = None
    slots: int | None = None
    # The next two are parts of `open_days`. Their days do not count towards `parallel`.
    stopped_days: list[date] = field(default_factory=list)  # After a failure, nothing more of them can run.
    days_to_resume: list[date] = field(default_factory=list)  # After a resume, they wait for their turn.
    is_resumed: bool | None = None

    @property
    def active_days(self) -> list[date]:
        """The open days that count towards `parallel`."""
        inactive = {*self.stopped_days, *self.days_to_resume}
        return [day for day in self.open_days if day not in inactive]

    @property
    def days_to_come(self) -> list[date]:
        """The days that wait for their turn, in order."""
        return self.days_to_resume + self.days[self.days_opened :]

    @property
    def days(self) -> list[date]:
        """All its days, in the order in which they are opened."""
        days = [self.first + timedelta(days=n) for n in range((self.last - self.first).days + 1)]
        return days[::-1] if self.reverse else days


class BackfillMember(NamedTuple):
    """An instance that a backfill has created or reset."""

    backfill: int
    day: date
    instance: int
    attempts: int  # how many attempts it had before the backfill
    before: str | None  # its earlier state as JSON; None if the backfill created it


def _backfill(row: Row[Any]) -> StoredBackfill:
    values = row._asdict()
    values.update(nodes=json.loads(row.nodes), state=BackfillState(row.state))
    for name in _LISTS_OF_DAYS:
        values[name] = _days(values[name])
    return StoredBackfill(**values)


def _days(text: str | None) -> list[date]:
    return [date.fromisoformat(day) for day in json.loads(text or "[]")]


def _columns(backfill: StoredBackfill) -> dict[str, object]:
    columns = {each.name: getattr(backfill, each.name) for each in fields(backfill)}
    for name in _LISTS_OF_DAYS:
        columns[name] = json.dumps([day.isoformat() for day in columns[name]])
    return columns | {"nodes": json.dumps(backfill.nodes)}


def add(connection: Connection, backfill: StoredBackfill) -> None:
    connection.execute(insert(BACKFILL).values(_columns(backfill)))


def save(connection: Connection, backfill: StoredBackfill) -> None:
    connection.execute(
        update(BACKFILL).where(BACKFILL.c.request == backfill.request).values(_columns(backfill))
    )


def read(connection: Connection, request: int) -> StoredBackfill | None:
    row = connection.execute(select(BACKFILL).where(BACKFILL.c.request == request)).first()
    return _backfill(row) if row else None


def running(connection: Connection) -> list[StoredBackfill]:
    query = select(BACKFILL).where(BACKFILL.c.state == BackfillState.RUNNING).order_by(BACKFILL.c.request)
    return [_backfill(row) for row in connection.execute(query)]


def running_or_failed(connection: Connection) -> list[StoredBackfill]:
    query = select(BACKFILL).where(BACKFILL.c.state.in_([BackfillState.RUNNING, BackfillState.FAILED]))
    return [_backfill(row) for row in connection.execute(query)]


def limits(connection: Connection) -> dict[int, BackfillLimit]:
    """Return the limits by backfill. A failed or cancelled one keeps its slots, as its tasks may go on."""
    query = select(BACKFILL.c.request, BACKFILL.c.slots, BACKFILL.c.days_to_resume).where(
        BACKFILL.c.state != BackfillState.SUCCEEDED, BACKFILL.c.slots.is_not(None) | BACKFILL.c.is_resumed
    )
    return {
        request: BackfillLimit(slots, frozenset(_days(days)))
        for request, slots, days in connection.execute(query)
    }


def latest(connection: Connection, limit: int) -> list[StoredBackfill]:
    """Return the last backfills, newest first."""
    query = select(BACKFILL).order_by(BACKFILL.c.request.desc()).limit(limit)
    return [_backfill(row) for row in connection.execute(query)]


def add_members(connection: Connection, members: Sequence[BackfillMember]) -> None:
    if members:
        connection.execute(insert(BACKFILL_MEMBER), [member._asdict() for member in members])


def replace_members(connection: Connection, members: Sequence[BackfillMember]) -> None:
    """Store members of one day of a backfill, in place of any that are stored for the same instances."""
    for batch in batches(members):
        of_day = BACKFILL_MEMBER.c.backfill == batch[0].backfill, BACKFILL_MEMBER.c.day == batch[0].day
        keys = [member.instance for member in batch]
        connection.execute(delete(BACKFILL_MEMBER).where(*of_day, BACKFILL_MEMBER.c.instance.in_(keys)))
    add_members(connection, members)


def members_of(connection: Connection, request: int) -> list[BackfillMember]:
    query = select(*(BACKFILL_MEMBER.c[name] for name in BackfillMember._fields))
    query = query.where(BACKFILL_MEMBER.c.backfill == request)
    return [BackfillMember(*row) for row in connection.execute(query)]


def forget_members(connection: Connection, request: int, days: Collection[date]) -> None:
    of_days = BACKFILL_MEMBER.c.backfill == request, BACKFILL_MEMBER.c.day.in_(days)
    connection.execute(delete(BACKFILL_MEMBER).where(*of_days))
