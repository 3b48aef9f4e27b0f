"""Consistent looks at the stored state."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from dawnline.core.clock import Clock
from dawnline.core.store import lease
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.database import Database
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Health, Lease, Role


@dataclass(frozen=True, slots=True)
class EngineView:
    health: Health
    role: Role | None  # None with no engine, as are the rest
    host: str | None
    pid: int | None
    heartbeat_age: float | None
    lag: float | None = None  # since a full engine last ticked, if one ever has
    reserved: bool = False  # for `serve`, so a console starts an engine only when it is asked to

    @property
    def problem(self) -> str | None:
        """Why the schedule is not being served."""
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
    connection: Connection
    catalog: Catalog
    lease: Lease
    now: float

    @property
    def engine(self) -> EngineView:
        held, health = self.lease, self.lease.health()
        lag = None if held.covered is None else max(0, self.now - held.covered)
        if health is Health.NONE or held.heartbeat is None:
            return EngineView(health, None, None, None, None, lag, bool(held.reserved))
        age = max(0, held.now - held.heartbeat)
        role = Role.SERVE if held.role is Role.BACKGROUND else held.role  # its command is `serve`
        return EngineView(health, role, held.host, held.pid, age, lag, bool(held.reserved))


class Viewer:
    """Any thread may use it."""

    def __init__(self, folder: StateFolder, database: Database, clock: Clock) -> None:
        self.folder, self.database, self.clock = folder, database, clock
        self._catalog: tuple[int, Catalog] | None = None

    @contextmanager
    def look(self) -> Iterator[Snapshot]:
        with self.database.read() as connection:
            held = lease.read(connection)
            yield Snapshot(connection, self.catalog(connection, held), held, self.clock.now())

    def catalog(self, connection: Connection, held: Lease | None = None) -> Catalog:
        reshaped, cached = (held or lease.read(connection)).reshaped, self._catalog
        if cached is None or cached[0] != reshaped:
            cached = self._catalog = reshaped, Catalog(connection)
        return cached[1]
