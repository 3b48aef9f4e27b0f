"""An instance's log from start to end, across attempts while it is followed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from dawnline.core.dispatch.states import ACTIVE, OPEN
from dawnline.core.errors import RefusedError, UsageError
from dawnline.core.wording import count
from dawnline.core.workspace.logs import Log
from dawnline.core.workspace.views import AttemptView, InstanceView
from dawnline.core.workspace.workspace import Workspace

_CHUNK = 1 << 20
_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 1.0
_BEGINNING_SECONDS = 5  # an attempt is committed before its log is created


class LogStream:
    def __init__(self, workspace: Workspace, view: InstanceView, number: int | None, *, follow: bool) -> None:
        self._workspace, self._view, self._follow, self._pinned = workspace, view, follow, number is not None
        self._next_settle = time.monotonic() + _SETTLE_SECONDS
        self.number = number or view.attempts or 1
        attempts = workspace.instances.attempts(view.key)
        if number and attempts and number > len(attempts):
            raise UsageError(
                f"{view.id} has had {count(len(attempts), 'attempt')}, so there is no attempt {number}"
            )
        if not attempts and (view.dry_run or view.kind == "virtual"):
            raise RefusedError(f"{view.id} has no log: it is {'skipped' if view.dry_run else 'virtual'}")
        if not attempts and not (follow and view.state in OPEN):
            raise RefusedError(f"{view.id} has no log: it has not started")
        if attempts:
            attempt = attempts[self.number - 1]
            if attempt.log is None:
                raise RefusedError(f"{view.id} has no log: its run was imported")
            just_begun = (
                attempt.state in ACTIVE and workspace.clock.now() - attempt.started < _BEGINNING_SECONDS
            )
            if not (just_begun or attempt.mirror or os.access(attempt.log, os.R_OK)):
                raise RefusedError(f"the log of {view.id} is gone, or cannot be read: {attempt.log}")

    def chunks(self, tail: int | None, tell: Callable[[str], None]) -> Iterator[bytes]:
        """`tell` is given remarks that are no part of the log."""
        while attempt := self._await_attempt(tell):
            yield from self._of_attempt(attempt, tail)
            if self._pinned or not self._follow or not self._more_to_come():
                return
            self.number, tail = self.number + 1, None
            tell(f"--- attempt {self.number}")

    def _await_attempt(self, tell: Callable[[str], None]) -> AttemptView | None:
        told = False
        while (attempt := self._attempt()) is None and self._more_to_come(self.number - 1):
            if not told:
                told = True
                problem = self._workspace.overview().engine.problem
                tell(f"Waiting for {self._view.id} to start{f', but {problem}' if problem else ''}.")
            self._pause()
        return attempt

    def _of_attempt(self, attempt: AttemptView, tail: int | None) -> Iterator[bytes]:
        assert attempt.log
        attempt.fetch()
        offset = 0 if tail is None else _start_of_tail(attempt.log, tail)
        while True:
            latest = self._attempt()  # before reading, so that nothing written at its end is missed
            attempt.fetch()
            if os.access(attempt.log, os.R_OK):
                with attempt.log.open("rb") as file:
                    file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
                    while chunk := file.read(_CHUNK):
                        yield chunk + file.readline(_CHUNK)
                    offset = file.tell()
            if not (self._follow and latest and latest.state in ACTIVE):
                return
            self._pause()

    def _attempt(self) -> AttemptView | None:
        return next(
            (a for a in self._workspace.instances.attempts(self._view.key) if a.number == self.number), None
        )

    def _more_to_come(self, after: int | None = None) -> bool:
        after = self.number if after is None else after
        views = self._workspace.instances.get([self._view.key])
        return any(view.state in OPEN or view.attempts > after for view in views)

    def _pause(self) -> None:
        time.sleep(_POLL_SECONDS)
        if time.monotonic() >= self._next_settle:
            self._workspace.settle()
            self._next_settle = time.monotonic() + _SETTLE_SECONDS


def _start_of_tail(path: Path, lines: int) -> int:
    with closing(Log(path)) as log:
        log.poll()
        offset = log.size
        for _ in range(lines):
            if (line := log.line_before(offset)) is None:
                break
            offset = line.start
        return offset
