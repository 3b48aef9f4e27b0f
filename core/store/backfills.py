"""Reads and writes backfills, and the earlier states of their instances, which a cancel restores."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, insert, select, update

from dawnline.core.store.tables import BACKFILL, BACKFILL_MEMBER


class BackfillState(StrEnum):
    """The stored states of a backfill."""

    RUNNING = "running"  # It opens each day when that day's turn comes.
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # A day was unsuccessful, so no more days are opened.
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
    parsed = {
        "nodes": json.loads(row.nodes),
        "state": BackfillState(row.state),
        "open_days": [date.fromisoformat(day) for day in json.loads(row.open_days)],
    }
    return StoredBackfill(**row._asdict() | parsed)


def _columns(backfill: StoredBackfill) -> dict[str, object]:
    open_days = json.dumps([day.isoformat() for day in backfill.open_days])
    return asdict(backfill) | {"nodes": json.dumps(backfill.nodes), "open_days": open_days}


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


def latest(connection: Connection, limit: int) -> list[StoredBackfill]:
    """Return the last backfills, newest first."""
    query = select(BACKFILL).order_by(BACKFILL.c.request.desc()).limit(limit)
    return [_backfill(row) for row in connection.execute(query)]


def add_members(connection: Connection, members: Sequence[BackfillMember]) -> None:
    if members:
        connection.execute(insert(BACKFILL_MEMBER), [member._asdict() for member in members])


def members_of(connection: Connection, request: int) -> list[BackfillMember]:
    query = select(*(BACKFILL_MEMBER.c[name] for name in BackfillMember._fields))
    query = query.where(BACKFILL_MEMBER.c.backfill == request)
    return [BackfillMember(*row) for row in connection.execute(query)]


def forget_members(connection: Connection, request: int, days: Collection[date]) -> None:
    of_days = BACKFILL_MEMBER.c.backfill == request, BACKFILL_MEMBER.c.day.in_(days)
    connection.execute(delete(BACKFILL_MEMBER).where(*of_days))
