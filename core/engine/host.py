"""Takes the lease and runs an engine, until it is stopped or for as long as a command needs it."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from dawnline.core.baselines.monitor.monitor import BaselineMonitor
from dawnline.core.common.clock import Clock
from dawnline.core.common.errors import UnreachableError
from dawnline.core.engine.engine import Engine
from dawnline.core.executors.context import ExecutorContext, own_worker_for
from dawnline.core.executors.router import ExecutorRouter
from dawnline.core.store import lease
from dawnline.core.store.database import Database, StateGoneError
from dawnline.core.store.doorbell import ring
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Lease, LeaseLostError, Role
from dawnline.core.store.snapshot import Store

if TYPE_CHECKING:
    from dawnline.core.executors.shared.worker import Worker

_log = logging.getLogger(__name__)
_STAND_BY_SECONDS = 0.25
_RETRY_SECONDS = 2.0


def take_lease(role: Role, folder: StateFolder, database: Database) -> Lease | None:
    """Take the lease, or return None if another engine has it. Ask an engine with a lower role to yield."""
    with database.read() as connection:
        held = lease.read(connection)
    if held.is_open_to(role):
        with database.write() as connection:
            return lease.take(connection, role)
    if held.yields_to(role):
        with database.write() as connection:
            lease.request_yield(connection, role)
        ring(folder.doorbell)
    return None


@contextmanager
def engine_with_role(
    role: Role, folder: StateFolder, database: Database, clock: Clock, serves: Collection[int] = ()
) -> Iterator[Engine | None]:
    """Provide an engine with this role, or None if another engine has the lease."""
    held = take_lease(role, folder, database)
    if held is None:
        yield None
        return
    store = Store(folder, database, clock)
    with own_worker_for(store) as own_worker, _running_engine(store, held, own_worker, serves) as (engine, _):
        yield engine


@contextmanager
def _running_engine(
    store: Store, held: Lease, own_worker: "Worker | None", serves: Collection[int] = ()
) -> Iterator[tuple[Engine, ExecutorRouter]]:
    assert held.role
    context = ExecutorContext(store, held.epoch, own_worker)
    executor = ExecutorRouter(context, probing=held.role is not Role.BRIEF)
    engine = Engine(store.folder, store.database, held, executor, store.clock, serves)
    with engine, BaselineMonitor(store, held.role, held.epoch):
        yield engine, executor


class EngineHost:
    """Keeps a full engine running. It waits while another engine has the lease, and restarts on an error."""

    def __init__(self, role: Role, folder: StateFolder, database: Database, clock: Clock) -> None:
        self._role = role
        self._store = Store(folder, database, clock)
        self._own_worker: Worker | None = None
        self._unreleased_epoch: int | None = None  # An error may have left this lease in our name.
        self._resources = ExitStack()
        self._stopping = False  # This is a plain flag, because signal handlers set it.
        self.has_lease = False  # whether its engine has the lease and is running
        self.trouble: str | None = None  # the current problem of the engine or its executor, for people

    def run(self) -> None:
        with self._resources:
            self._run_until_stopped()

    def _run_until_stopped(self) -> None:
        has_logged_standby = False
        while not self._stopping:
            pause = _STAND_BY_SECONDS
            try:
                if self._run_one_engine():
                    has_logged_standby = False
                elif not has_logged_standby:
                    has_logged_standby = True
                    _log.info("standing by: another engine has the lease")
                self.trouble = None
            except LeaseLostError as error:
                _log.warning("%s", error)
            except Exception as error:  # One bad tick must not stop the schedule.
                if isinstance(error, StateGoneError) and self._role is not Role.CONSOLE:
                    raise
                self._note_trouble(error)
                pause = _RETRY_SECONDS
            self._sleep(pause)

    def stop(self) -> None:
        """Ask the engine to stop. Running attempts go on, and the next engine adopts them."""
        self._stopping = True
        ring(self._store.folder.doorbell)

    def _run_one_engine(self) -> bool:
        """Run an engine until it stops or yields. Return False at once if another engine has the lease."""
        store = self._store
        self._own_worker = self._own_worker or self._resources.enter_context(own_worker_for(store))
        if self._unreleased_epoch is not None:
            with store.database.write() as connection:
                lease.release(connection, self._unreleased_epoch)
        held = take_lease(self._role, store.folder, store.database)
        self._unreleased_epoch = held.epoch if held else None
        if held is None:
            return False
        with _running_engine(store, held, self._own_worker) as (engine, executor):
            self.has_lease = True
            self.trouble = None
            _log.info("engine started")
            try:
                while not (self._stopping or engine.yielded):
                    self.trouble = executor.trouble
                    engine.step()
            except UnreachableError as error:
                if not isinstance(error, StateGoneError):
                    self._note_trouble(error)  # Do this now, because releasing the lease may wait long.
                raise
            finally:
                self.has_lease = False
            _log.info("engine stopped; running tasks go on")
            if self._role is Role.BACKGROUND:  # This engine has yielded to `serve`, or was told to stop.
                self._stopping = True
            return True

    def _note_trouble(self, error: Exception) -> None:
        is_expected = isinstance(error, UnreachableError | OSError)
        trouble = str(error) if is_expected else f"the engine failed: {error!r}"
        if trouble != self.trouble:
            _log.error("%s; trying again", trouble, exc_info=not is_expected)
        self.trouble = trouble

    def _sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._stopping and time.monotonic() < deadline:
            time.sleep(_STAND_BY_SECONDS)
