"""Gives readers a consistent snapshot of the stored state."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from dawnline.core.common.clock import Clock
from dawnline.core.common.folder_copy import FolderCopy
from dawnline.core.store import folder_copies, lease
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.database import Database
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Health, Lease, Role
from dawnline.core.store.missed_days import MissedDays


@dataclass(frozen=True, slots=True)
class EngineStatus:
    """Describes the engine that holds the lease, for people."""

    health: Health
    role: Role | None  # This and the next three are None if there is no engine.
    host: str | None
    pid: int | None
    heartbeat_age: float | None
    lag: float | None = None  # the seconds since a full engine last ticked, if one ever has
    reserved: bool = False  # The lease is kept for `serve`, so a console starts no engine unasked.

    @property
    def problem(self) -> str | None:
        """The reason why the schedule is not being served, or None."""
        match self.health:
            case Health.LIVE:
                return None
            case Health.NONE:
                return "no engine is alive"
            case Health.STALLED:
                return f"the engine (pid {self.pid} on {self.host}) is stalled"
            case Health.LIMITED:
                return f"the engine (pid {self.pid} on {self.host}) serves only the command that started it"


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The state at one moment. It is valid only inside `Store.snapshot`."""

    connection: Connection
    catalog: Catalog
    lease: Lease
    now: float

    @property
    def missed_days(self) -> MissedDays | None:
        return MissedDays.of(self.catalog, self.lease, self.now)

    @property
    def engine(self) -> EngineStatus:
        held = self.lease
        health = held.health()
        lag = None if held.last_scheduled_at is None else max(0, self.now - held.last_scheduled_at)
        if health is Health.NONE or held.heartbeat is None:
            return EngineStatus(health, None, None, None, None, lag, bool(held.reserved))
        age = max(0, held.now - held.heartbeat)
        # A background engine runs as the command `serve`, so it is shown as that.
        role = Role.SERVE if held.role is Role.BACKGROUND else held.role
        return EngineStatus(health, role, held.host, held.pid, age, lag, bool(held.reserved))


class Store:
    """A project's state folder, database and clock. Any thread may use it."""

    def __init__(self, folder: StateFolder, database: Database, clock: Clock) -> None:
        self.folder = folder
        self.database = database
        self.clock = clock
        self._catalog: tuple[int, Catalog] | None = None  # cached with its `last_structure_change`

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Begin a read transaction, and provide the state as that transaction sees it."""
        with self.database.read() as connection:
            held = lease.read(connection)
            yield Snapshot(connection, self.catalog(connection, held), held, self.clock.now())

    def read_folder_copy(self, digest: str) -> FolderCopy:
        with self.database.read() as connection:
            return folder_copies.read(connection, digest)

    def catalog(self, connection: Connection, held: Lease | None = None) -> Catalog:
        """Return the catalog. It is read again only if nodes may have changed."""
        last_structure_change = (held or lease.read(connection)).last_structure_change
        cached = self._catalog
        if cached is not None:
            cached_change, catalog = cached
            if cached_change == last_structure_change:
                return catalog
        catalog = Catalog(connection)
        self._catalog = last_structure_change, catalog
        return catalog
