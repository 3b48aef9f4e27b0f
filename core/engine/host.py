"""Gives an engine a place to run: for good, or for as long as a command needs one."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from dawnline.core.baselines.monitor.monitor import BaselineMonitor
from dawnline.core.common.clock import Clock
from dawnline.core.common.errors import UnreachableError
from dawnline.core.engine.engine import Engine
from dawnline.core.executors.router import ExecutorRouter, worker_for
from dawnline.core.store import lease
from dawnline.core.store.database import Database, StateGoneError
from dawnline.core.store.doorbell import ring
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Lease, LeaseLostError, Role
from dawnline.core.store.snapshot import Store

if TYPE_CHECKING:
    from dawnline.core.executors.celery.worker import Worker

_log = logging.getLogger(__name__)
_STAND_BY_SECONDS = 0.25
_RETRY_SECONDS = 2.0


def take_lease(role: Role, folder: StateFolder, database: Database) -> Lease | None:
    """Return None if another engine has it. One that must give way to this role is then asked to."""
    with database.read() as connection:
        held = lease.read(connection)
    if held.is_open_to(role):
        with database.write() as connection:
            return lease.take(connection, role)
    if held.yields_to(role):
        with database.write() as connection:
            lease.want(connection, role)
        ring(folder.doorbell)
    return None


@contextmanager
def engine_as(
    role: Role, folder: StateFolder, database: Database, clock: Clock, serves: Collection[int] = ()
) -> Iterator[Engine | None]:
    """None if the lease is taken."""
    if (held := take_lease(role, folder, database)) is None:
        yield None
        return
    store = Store(folder, database, clock)
    with worker_for(store) as keeper, _leading(store, held, keeper, serves) as (engine, _):
        yield engine


@contextmanager
def _leading(
    store: Store, held: Lease, keeper: "Worker | None", serves: Collection[int] = ()
) -> Iterator[tuple[Engine, ExecutorRouter]]:
    assert held.role
    executor = ExecutorRouter(store, held.epoch, keeper, probing=held.role is not Role.BRIEF)
    engine = Engine(store.folder, store.database, held, executor, store.clock, serves)
    with engine, BaselineMonitor(store, held.role, held.epoch):
        yield engine, executor


class EngineHost:
    """Keeps a full engine going: stands by while another leads, and starts afresh after trouble."""

    def __init__(self, role: Role, folder: StateFolder, database: Database, clock: Clock) -> None:
        self._role, self._store = role, Store(folder, database, clock)
        self._keeper: Worker | None = None
        self._unreleased: int | None = None  # the epoch of a lease that trouble may have left in our name
        self._resources = ExitStack()
        self._stopping = False  # a plain flag, as signal handlers set it
        self.leading = False
        self.trouble: str | None = None

    def run(self) -> None:
        with self._resources:
            self._keep_going()

    def _keep_going(self) -> None:
        announced = False
        while not self._stopping:
            pause = _STAND_BY_SECONDS
            try:
                if self._lead():
                    announced = False
                elif not announced:
                    announced = True
                    _log.info("standing by: another engine has the lease")
                self.trouble = None
            except LeaseLostError as error:
                _log.warning("%s", error)
            except Exception as error:  # the night must not end with one bad tick
                if isinstance(error, StateGoneError) and self._role is not Role.CONSOLE:
                    raise
                self._report(error)
                pause = _RETRY_SECONDS
            self._sleep(pause)

    def stop(self) -> None:
        """Running attempts go on, and the next engine adopts them."""
        self._stopping = True
        ring(self._store.folder.doorbell)

    def _lead(self) -> bool:
        store = self._store
        self._keeper = self._keeper or self._resources.enter_context(worker_for(store))
        if self._unreleased is not None:
            with store.database.write() as connection:
                lease.release(connection, self._unreleased)
        held = take_lease(self._role, store.folder, store.database)
        self._unreleased = held.epoch if held else None
        if held is None:
            return False
        with _leading(store, held, self._keeper) as (engine, executor):
            self.leading, self.trouble = True, None
            _log.info("engine started")
            try:
                while not (self._stopping or engine.yielded):
                    self.trouble = executor.trouble
                    engine.step()
            except UnreachableError as error:
                if not isinstance(error, StateGoneError):
                    self._report(error)  # now, as giving up the lease may wait for the same lock
                raise
            finally:
                self.leading = False
            _log.info("engine stopped; running tasks go on")
            if self._role is Role.BACKGROUND:  # it has yielded to `serve`, or was told to stop
                self._stopping = True
            return True

    def _report(self, error: Exception) -> None:
        expected = isinstance(error, UnreachableError | OSError)
        trouble = str(error) if expected else f"the engine failed: {error!r}"
        if trouble != self.trouble:
            _log.error("%s; trying again", trouble, exc_info=not expected)
        self.trouble = trouble

    def _sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._stopping and time.monotonic() < deadline:
            time.sleep(_STAND_BY_SECONDS)
