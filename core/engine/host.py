"""Gives an engine a place to run: for good, or for as long as a command needs one."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from dawnline.core.clock import Clock
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.watch.watch import Watch
from dawnline.core.errors import UnreachableError
from dawnline.core.executors.switchboard import Switchboard, keeper_for
from dawnline.core.store import lease
from dawnline.core.store.database import Database, StateGoneError
from dawnline.core.store.doorbell import ring
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Lease, LeaseLostError, Role
from dawnline.core.store.snapshot import Viewer

if TYPE_CHECKING:
    from dawnline.core.executors.remote.keeper import Keeper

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
    viewer = Viewer(folder, database, clock)
    with keeper_for(viewer) as keeper, _leading(viewer, held, keeper, serves) as (engine, _):
        yield engine


@contextmanager
def _leading(
    viewer: Viewer, held: Lease, keeper: "Keeper | None", serves: Collection[int] = ()
) -> Iterator[tuple[Engine, Switchboard]]:
    assert held.role
    executor = Switchboard(viewer, held.epoch, keeper, probing=held.role is not Role.BRIEF)
    engine = Engine(viewer.folder, viewer.database, held, executor, viewer.clock, serves)
    with engine, Watch(viewer, held.role, held.epoch):
        yield engine, executor


class Host:
    """Keeps a full engine going: stands by while another leads, and starts afresh after trouble."""

    def __init__(self, role: Role, folder: StateFolder, database: Database, clock: Clock) -> None:
        self._role, self._viewer = role, Viewer(folder, database, clock)
        self._keeper: Keeper | None = None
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
        ring(self._viewer.folder.doorbell)

    def _lead(self) -> bool:
        viewer = self._viewer
        self._keeper = self._keeper or self._resources.enter_context(keeper_for(viewer))
        if self._unreleased is not None:
            with viewer.database.write() as connection:
                lease.release(connection, self._unreleased)
        held = take_lease(self._role, viewer.folder, viewer.database)
        self._unreleased = held.epoch if held else None
        if held is None:
            return False
        with _leading(viewer, held, self._keeper) as (engine, executor):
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
