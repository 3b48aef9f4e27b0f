"""Keeps the lease: the right to change instances, which only one process has at a time."""

import os
import socket
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from sqlalchemy import Connection, bindparam, func, select, update

from dawnline.core.common.errors import DawnlineError, RefusedError
from dawnline.core.common.identity import has_ended, process_start_id
from dawnline.core.store.database_clock import NOW
from dawnline.core.store.notifications import NotificationTopic, announce
from dawnline.core.store.prepared import PreparedStatement
from dawnline.core.store.tables import ENGINE

HEARTBEAT_SECONDS = 3.0
STALE_SECONDS = 12.0  # After this long without a heartbeat, another process may take the lease.
_YIELD_REQUEST_SECONDS = 3.0  # how long a full engine's request keeps limited engines away


class Role(StrEnum):
    """The kinds of process that can hold the lease."""

    SERVE = "serve"
    CONSOLE = "console"
    BACKGROUND = "background"  # the engine that a console leaves behind; it has the console's rights
    LIMITED = "limited"  # `run` or `backfill --wait`, for the instances that they asked for
    BRIEF = "brief"  # a command that applies a request or records what has ended, and starts nothing

    @property
    def full(self) -> bool:
        """Whether an engine with this role serves the whole schedule."""
        return self in (Role.SERVE, Role.CONSOLE, Role.BACKGROUND)


class Health(StrEnum):
    """Says whether an engine is serving the schedule."""

    LIVE = "live"
    LIMITED = "limited"  # alive, but the schedule is not being served
    STALLED = "stalled"  # Its process may exist, but its heartbeat is stale.
    NONE = "none"


class LeaseLostError(DawnlineError):
    """Another engine has taken over, so this one may change nothing more."""


@dataclass(frozen=True, slots=True)
class Lease:
    """The `engine` row as it was read. `EngineRow` explains its columns."""

    epoch: int  # It rises with each new holder, so an earlier holder cannot commit.
    role: Role | None
    host: str | None
    pid: int | None
    process_identity: str | None
    heartbeat: float | None
    yield_requested_at: float | None
    reserved: bool | None  # `serve` had the lease last, or wants it, so a console may not take it
    last_scheduled_at: float | None  # when a full engine last ran a tick
    planned_through: date | None  # the last day whose instances are all stored
    change_number: int
    last_structure_change: int
    environment: str | None  # whose state this is; the first deploy with `environments` records it
    now: float = field(compare=False)  # when it was read, by the database's clock
    is_shared: bool

    def health(self) -> Health:
        if self.role is None or self.pid is None or self.heartbeat is None:
            return Health.NONE
        is_on_this_host = self.host == socket.gethostname()
        if is_on_this_host and has_ended(self.pid, self.process_identity, is_ours=not self.is_shared):
            return Health.NONE
        if self.now - self.heartbeat > STALE_SECONDS:
            return Health.STALLED
        return Health.LIVE if self.role.full else Health.LIMITED

    def is_yield_requested(self) -> bool:
        return (
            self.yield_requested_at is not None
            and abs(self.now - self.yield_requested_at) < _YIELD_REQUEST_SECONDS
        )

    def is_open_to(self, role: Role) -> bool:
        """Return whether a process with this role may take the lease now."""
        if role in (Role.CONSOLE, Role.BACKGROUND) and self.reserved:
            return False
        is_free = self.health() in (Health.NONE, Health.STALLED)
        return is_free and (role.full or not self.is_yield_requested())

    def yields_to(self, role: Role) -> bool:
        """Return whether the holder must give way: a command to a full engine, and a console to `serve`."""
        if self.role is None or self.role is Role.SERVE:
            return False
        return role is Role.SERVE or (role.full and not self.role.full and not self.reserved)


# These fields of `Lease` are stored under other names.
_COLUMNS = {
    "process_identity": "birth",
    "yield_requested_at": "wanted",
    "last_scheduled_at": "covered",
    "change_number": "stamp",
    "last_structure_change": "reshaped",
}
_FIELDS = {column: name for name, column in _COLUMNS.items()}
_READ = select(
    *(column.label(_FIELDS.get(column.name, column.name)) for column in ENGINE.c if column.name != "id"),
    NOW.label("now"),
)


def read(connection: Connection) -> Lease:
    row = connection.execute(_READ).one()._asdict()
    row["role"] = row["role"] and Role(row["role"])
    return Lease(**row, is_shared=connection.dialect.name != "sqlite")


def refuse_older_engine(connection: Connection) -> None:
    """Call this before a migration. An engine of an earlier release would apply new requests wrongly."""
    columns = ENGINE.c.role, ENGINE.c.host, ENGINE.c.pid, ENGINE.c.birth, NOW - ENGINE.c.heartbeat
    role, host, pid, identity, heartbeat_age = connection.execute(select(*columns)).one()
    if role is None or heartbeat_age > STALE_SECONDS:
        return
    if host == socket.gethostname() and has_ended(pid, identity, is_ours=connection.dialect.name == "sqlite"):
        return
    raise RefusedError(
        f"an earlier release of Dawnline is running this project's engine (pid {pid} on {host}). "
        "Stop it, and then start this release. Running tasks go on, and the new engine adopts them"
    )


def take(connection: Connection, role: Role) -> Lease | None:
    """Take the lease for this process, or return None if it is not open to the role."""
    if not read(connection).is_open_to(role):
        return None
    set_fields(
        connection,
        epoch=ENGINE.c.epoch + 1,
        role=role,
        host=socket.gethostname(),
        pid=os.getpid(),
        process_identity=process_start_id(os.getpid()),
        heartbeat=NOW,
        yield_requested_at=None,
    )
    if role is Role.SERVE:
        set_fields(connection, reserved=True)
    return read(connection)


def request_yield(connection: Connection, role: Role) -> None:
    """Ask the holder to yield to an engine with this role."""
    set_fields(connection, yield_requested_at=NOW)
    if role is Role.SERVE:
        set_fields(connection, reserved=True)
    announce(connection, NotificationTopic.REQUEST)


_RENEW = PreparedStatement(
    update(ENGINE)
    .where(ENGINE.c.epoch == bindparam("held"))
    .values(
        heartbeat=NOW,
        stamp=bindparam("change_number"),
        covered=func.coalesce(bindparam("last_scheduled_at"), ENGINE.c.covered),
    )
)


def renew(connection: Connection, epoch: int, change_number: int, last_scheduled_at: float | None) -> None:
    """Write the heartbeat. Each commit of an engine does this, so one without the lease commits nothing."""
    values = {"held": epoch, "change_number": change_number, "last_scheduled_at": last_scheduled_at}
    if _RENEW.run(connection, [values]) != 1:
        raise LeaseLostError("another engine has taken over")


def set_fields(connection: Connection, **fields: object) -> None:
    """Store new values for some fields of `Lease`."""
    values = {_COLUMNS.get(name, name): value for name, value in fields.items()}
    connection.execute(update(ENGINE).values(values))


def release(connection: Connection, epoch: int) -> bool:
    """Give up the lease. Return False if another engine has taken it already."""
    statement = update(ENGINE).where(ENGINE.c.epoch == epoch).values(role=None)
    return connection.execute(statement).rowcount == 1


def require(connection: Connection, epoch: int) -> None:
    """Raise LeaseLostError unless the lease is still ours. This is for writes outside the engine's tick."""
    if read(connection).epoch != epoch:
        raise LeaseLostError("another engine has taken over")
