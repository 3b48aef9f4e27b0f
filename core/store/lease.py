"""The right to change instance state, which one process has at a time."""

import os
import socket
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from sqlalchemy import Connection, bindparam, func, select, update

from dawnline.core.errors import DawnlineError, RefusedError
from dawnline.core.identity import birth_of, has_ended
from dawnline.core.store.news import Topic, announce
from dawnline.core.store.prepared import Prepared
from dawnline.core.store.real_time import NOW
from dawnline.core.store.tables import ENGINE

HEARTBEAT_SECONDS = 3.0
STALE_SECONDS = 12.0
_WANTED_SECONDS = 3.0  # how long a full engine's claim keeps limited ones away


class Role(StrEnum):
    SERVE = "serve"
    CONSOLE = "console"
    BACKGROUND = "background"  # the engine that a console leaves behind; it has the console's rights
    LIMITED = "limited"  # `run` or `backfill --wait`, for the instances that they asked for
    BRIEF = "brief"  # a command that applies a request or records what has ended, and starts nothing

    @property
    def full(self) -> bool:
        return self in (Role.SERVE, Role.CONSOLE, Role.BACKGROUND)


class Health(StrEnum):
    LIVE = "live"
    LIMITED = "limited"  # alive, but the schedule is not being served
    STALLED = "stalled"  # its process may exist, but its heartbeat is stale
    NONE = "none"


class LeaseLostError(DawnlineError):
    """Another engine has taken over, so this one may change nothing more."""


@dataclass(frozen=True, slots=True)
class Lease:
    """The `engine` row as read; its columns are explained there."""

    epoch: int
    role: Role | None
    host: str | None
    pid: int | None
    birth: str | None
    heartbeat: float | None
    wanted: float | None
    reserved: bool | None
    covered: float | None
    planned_through: date | None
    stamp: int
    reshaped: int
    now: float = field(compare=False)  # when it was read, by the database's clock
    is_shared: bool

    def health(self) -> Health:
        if self.role is None or self.pid is None or self.heartbeat is None:
            return Health.NONE
        if self.host == socket.gethostname() and has_ended(self.pid, self.birth, is_ours=not self.is_shared):
            return Health.NONE
        if self.now - self.heartbeat > STALE_SECONDS:
            return Health.STALLED
        return Health.LIVE if self.role.full else Health.LIMITED

    def is_wanted(self) -> bool:
        return self.wanted is not None and abs(self.now - self.wanted) < _WANTED_SECONDS

    def is_open_to(self, role: Role) -> bool:
        if role in (Role.CONSOLE, Role.BACKGROUND) and self.reserved:
            return False
        return self.health() in (Health.NONE, Health.STALLED) and (role.full or not self.is_wanted())

    def yields_to(self, role: Role) -> bool:
        """Return whether the holder must give way: a command to a full engine, and a console to `serve`."""
        if self.role is None or self.role is Role.SERVE:
            return False
        return role is Role.SERVE or (role.full and not self.role.full and not self.reserved)


_READ = select(ENGINE, NOW.label("now"))


def read(connection: Connection) -> Lease:
    row = connection.execute(_READ).one()._asdict()
    del row["id"]
    return Lease(
        **{**row, "role": row["role"] and Role(row["role"])}, is_shared=connection.dialect.name != "sqlite"
    )


def refuse_older_engine(connection: Connection) -> None:
    """Call this before a migration. An engine of an earlier release would apply new requests wrongly."""
    columns = ENGINE.c.role, ENGINE.c.host, ENGINE.c.pid, ENGINE.c.birth, NOW - ENGINE.c.heartbeat
    role, host, pid, birth, silence = connection.execute(select(*columns)).one()
    if role is None or silence > STALE_SECONDS:
        return
    if host == socket.gethostname() and has_ended(pid, birth, is_ours=connection.dialect.name == "sqlite"):
        return
    raise RefusedError(
        f"an earlier release of Dawnline is running this project's engine (pid {pid} on {host}). "
        "Stop it, and then start this release. Running tasks go on, and the new engine adopts them"
    )


def take(connection: Connection, role: Role) -> Lease | None:
    if not read(connection).is_open_to(role):
        return None
    pid = os.getpid()
    holder = {"role": role, "host": socket.gethostname(), "pid": pid, "birth": birth_of(pid)}
    connection.execute(update(ENGINE).values(epoch=ENGINE.c.epoch + 1, heartbeat=NOW, wanted=None, **holder))
    if role is Role.SERVE:
        note(connection, reserved=True)
    return read(connection)


def want(connection: Connection, role: Role) -> None:
    """Ask the holder to yield to an engine with this role."""
    note(connection, wanted=NOW)
    if role is Role.SERVE:
        note(connection, reserved=True)
    announce(connection, Topic.REQUEST)


_RENEW = Prepared(
    update(ENGINE)
    .where(ENGINE.c.epoch == bindparam("held"))
    .values(
        heartbeat=NOW,
        stamp=bindparam("new_stamp"),
        covered=func.coalesce(bindparam("covers"), ENGINE.c.covered),
    )
)


def renew(connection: Connection, epoch: int, stamp: int, covered: float | None) -> None:
    """Part of every commit of the engine, so one that has lost the lease commits nothing."""
    values = {"held": epoch, "new_stamp": stamp, "covers": covered}
    if _RENEW.run(connection, [values]) != 1:
        raise LeaseLostError("another engine has taken over")


def note(connection: Connection, **columns: object) -> None:
    connection.execute(update(ENGINE).values(**columns))


def release(connection: Connection, epoch: int) -> bool:
    statement = update(ENGINE).where(ENGINE.c.epoch == epoch).values(role=None)
    return connection.execute(statement).rowcount == 1


def require(connection: Connection, epoch: int) -> None:
    """For a write beside the engine's own commits."""
    if read(connection).epoch != epoch:
        raise LeaseLostError("another engine has taken over")
