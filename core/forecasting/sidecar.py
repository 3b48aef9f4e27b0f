"""Runs forecasts in a process of their own once they are large, so that they never hold up a thread here."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from dawnline.core.clock import ManualClock
from dawnline.core.errors import DawnlineError, UnreachableError
from dawnline.core.forecasting.forecaster import Forecaster
from dawnline.core.store import instances
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.location import open_database, shared_setting
from dawnline.core.store.snapshot import Viewer
from dawnline.core.store.sqlite import SqliteDatabase

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
LARGE = 300  # instances on a day; a forecast of fewer takes some milliseconds


class Sidecar:
    """With `alone`, this process has no other thread to spare, and does all the work itself."""

    def __init__(self, viewer: Viewer, *, alone: bool = False) -> None:
        self._viewer, self._forecaster, self._alone = viewer, Forecaster(viewer), alone
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    @property
    def is_apart(self) -> bool:
        return self._process is not None

    def call(
        self,
        work: Callable[Concatenate[Forecaster, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """`work` is a function at the top of its module, and its arguments and result can be pickled."""
        with self._turn:
            if self._process is None and (self._alone or not self._is_large()):
                return work(self._forecaster, *arguments, **options)
            command = [sys.executable, "-P", "-m", __name__, str(self._viewer.folder.root)]
            pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
            # Not a session of its own: Linux may share cores by session, and would then ignore its niceness.
            process = self._process = self._process or subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=nothing, process_group=0
            )
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump((self._viewer.clock.now(), work, arguments, options), process.stdin)
                process.stdin.flush()
                answer: Result | DawnlineError = pickle.load(process.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
                self.close()
                raise UnreachableError("the process that forecasts has ended") from error
        if isinstance(answer, DawnlineError):
            raise answer
        return answer

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _is_large(self) -> bool:
        with self._viewer.look() as look:
            if not look.catalog.settings.baselines:
                return False
            return len(look.catalog.entries) > LARGE or instances.more_open_than(look.connection, 2 * LARGE)


def _serve(folder: StateFolder) -> None:
    """Until its input ends, as it does when its parent dies."""
    os.nice(10)
    clock = ManualClock(0)
    shared = shared_setting(folder)
    database = open_database(folder, shared) if shared else SqliteDatabase(folder.database)  # creates none
    forecaster = Forecaster(Viewer(folder, database, clock))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        clock.at, work, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            answer = work(forecaster, *arguments, **options)
        except DawnlineError as error:
            answer = error
        except Exception as error:
            answer = UnreachableError(f"the forecast failed: {error!r}")
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(StateFolder(Path(sys.argv[1])))
