"""Reads an instance's log from start to end. When following, it goes on with later attempts."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.states import ACTIVE, OPEN
from dawnline.core.workspace.logs import Log
from dawnline.core.workspace.views import AttemptView, InstanceView
from dawnline.core.workspace.workspace import Workspace

_CHUNK_BYTES = 1 << 20
_POLL_SECONDS = 0.1
_RECONCILE_SECONDS = 1.0
_LOG_CREATION_SECONDS = 5  # An attempt is committed before its log is created.


class LogStream:
    """The output of `dawnline logs`. Creating one raises an error if there is no log to show."""

    def __init__(self, workspace: Workspace, view: InstanceView, number: int | None, *, follow: bool) -> None:
        self._workspace = workspace
        self._view = view
        self._follow = follow
        self._is_one_attempt = number is not None
        self._next_reconcile = time.monotonic() + _RECONCILE_SECONDS
        self.number = number or view.attempts or 1  # the attempt that is being read
        attempts = workspace.instances.attempts(view.key)
        if number and attempts and number > len(attempts):
            raise UsageError(
                f"{view.id} has had {count(len(attempts), 'attempt')}, so there is no attempt {number}"
            )
        if not attempts and (view.dry_run or not task_kind(view.kind).does_work):
            raise RefusedError(f"{view.id} has no log: it is {'skipped' if view.dry_run else 'virtual'}")
        if not attempts and not (follow and view.state in OPEN):
            raise RefusedError(f"{view.id} has no log: it has not started")
        if attempts:
            attempt = attempts[self.number - 1]
            if attempt.log is None:
                raise RefusedError(f"{view.id} has no log: its run was imported")
            just_begun = (
                attempt.state in ACTIVE and workspace.clock.now() - attempt.started < _LOG_CREATION_SECONDS
            )
            if not (just_begun or attempt.mirror or os.access(attempt.log, os.R_OK)):
                raise RefusedError(f"the log of {view.id} is gone, or cannot be read: {attempt.log}")

    def chunks(self, tail: int | None, notify: Callable[[str], None]) -> Iterator[bytes]:
        """Yield the log's bytes, or only its last `tail` lines. `notify` gets remarks for the user."""
        while attempt := self._await_attempt(notify):
            yield from self._read_attempt(attempt, tail)
            if self._is_one_attempt or not self._follow or not self._has_later_attempt():
                return
            self.number += 1
            tail = None
            notify(f"--- attempt {self.number}")

    def _await_attempt(self, notify: Callable[[str], None]) -> AttemptView | None:
        """Wait until the attempt to read has started. Return None if it never will."""
        has_notified = False
        while (attempt := self._attempt()) is None and self._has_later_attempt(self.number - 1):
            if not has_notified:
                has_notified = True
                problem = self._workspace.overview().engine.problem
                write_problem = f", but {problem}" if problem else ""
                notify(f"Waiting for {self._view.id} to start{write_problem}.")
            self._pause()
        return attempt

    def _read_attempt(self, attempt: AttemptView, tail: int | None) -> Iterator[bytes]:
        assert attempt.log
        attempt.fetch()
        offset = 0 if tail is None else _start_of_tail(attempt.log, tail)
        while True:
            latest = self._attempt()  # This comes before the read, so that the last output is not missed.
            attempt.fetch()
            if os.access(attempt.log, os.R_OK):
                with attempt.log.open("rb") as file:
                    is_truncated = offset > os.fstat(file.fileno()).st_size
                    file.seek(0 if is_truncated else offset)
                    while chunk := file.read(_CHUNK_BYTES):
                        yield chunk + file.readline(_CHUNK_BYTES)
                    offset = file.tell()
            if not (self._follow and latest and latest.state in ACTIVE):
                return
            self._pause()

    def _attempt(self) -> AttemptView | None:
        attempts = self._workspace.instances.attempts(self._view.key)
        return next((attempt for attempt in attempts if attempt.number == self.number), None)

    def _has_later_attempt(self, after: int | None = None) -> bool:
        """Return whether the instance has, or may get, an attempt later than `after` or the current one."""
        after = self.number if after is None else after
        views = self._workspace.instances.get([self._view.key])
        return any(view.state in OPEN or view.attempts > after for view in views)

    def _pause(self) -> None:
        """Sleep briefly. Now and then, record ended attempts, in case no engine is alive to do that."""
        time.sleep(_POLL_SECONDS)
        if time.monotonic() >= self._next_reconcile:
            self._workspace.reconcile()
            self._next_reconcile = time.monotonic() + _RECONCILE_SECONDS


def _start_of_tail(path: Path, lines: int) -> int:
    """Return the offset at which the last `lines` lines begin."""
    with closing(Log(path)) as log:
        log.poll()
        offset = log.size
        for _ in range(lines):
            if (line := log.line_before(offset)) is None:
                break
            offset = line.start
        return offset
