"""Runs large forecasts in a child process, so that they do not slow the threads of this one."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Concatenate, ParamSpec, TypeVar

from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.common.child_process import ChildEndedError, ChildProcess, ParentProcess
from dawnline.core.common.clock import ManualClock
from dawnline.core.common.errors import DawnlineError, UnreachableError
from dawnline.core.store import instances
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.location import open_database, shared_setting
from dawnline.core.store.snapshot import Store
from dawnline.core.store.sqlite import SqliteDatabase

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
LARGE_PROJECT_NODES = 300  # a project is large above this many nodes, or above twice as many open instances


class ForecastProcess:
    """Calls functions with a forecaster: here for a small project, and in a child process for a large one.

    `alone` says that this process has no other thread that a forecast could slow. Then no child is used.
    """

    def __init__(self, store: Store, *, in_process: bool = False) -> None:
        self._store = store
        self._forecaster = Forecaster(store)
        self._alone = in_process
        self._process: ChildProcess | None = None
        self._lock = threading.Lock()

    @property
    def has_child(self) -> bool:
        return self._process is not None

    def call(
        self,
        work: Callable[Concatenate[Forecaster, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """Call `work(forecaster, ...)`. It must be a module-level function, as the call may be pickled."""
        with self._lock:
            process = self._process
            if process is None:
                if self._alone or not self._is_large():
                    return work(self._forecaster, *arguments, **options)
                # Linux may share CPU time by session, so `nice` works only if the child stays in ours.
                process = ChildProcess(f"{__name__}:serve", own_session=False)
                self._process = process
                process.send(self._folder_for_child())
            try:
                process.send((self._store.clock.now(), work, arguments, options))
                answer: Result | DawnlineError = process.receive()
            except ChildEndedError as error:
                self.close()
                raise UnreachableError("the forecast process has ended") from error
        if isinstance(answer, DawnlineError):
            raise answer
        return answer

    def close(self) -> None:
        """End the child process, if there is one. A later call starts another."""
        process = self._process
        self._process = None
        if process:
            process.close()

    def _folder_for_child(self) -> StateFolder:
        """Return the folder with the environment's present name, which a deploy may have given it."""
        folder = self._store.folder
        with self._store.snapshot() as snapshot:
            owner = snapshot.lease.environment
        if folder.is_first and owner not in (None, folder.environment, folder.renamed_from):
            return replace(folder, environment=owner, renamed_from=folder.environment)
        return folder

    def _is_large(self) -> bool:
        with self._store.snapshot() as snapshot:
            if not snapshot.catalog.settings.baselines:
                return False
            return len(snapshot.catalog.entries) > LARGE_PROJECT_NODES or instances.more_open_than(
                snapshot.connection, 2 * LARGE_PROJECT_NODES
            )


def serve(parent: ParentProcess) -> None:
    """Answer calls in the child process, until the parent disconnects or dies."""
    os.nice(10)
    folder: StateFolder = parent.receive()
    clock = ManualClock(0)
    shared = shared_setting(folder)
    # Unlike `open_database`, `SqliteDatabase` does not create a missing database.
    database = open_database(folder, shared) if shared else SqliteDatabase(folder.database)
    forecaster = Forecaster(Store(folder, database, clock))
    for now, work, arguments, options in parent:
        clock.at = now
        try:
            answer = work(forecaster, *arguments, **options)
        except DawnlineError as error:
            answer = error
        except Exception as error:
            answer = UnreachableError(f"the forecast failed: {error!r}")
        parent.send(answer)
