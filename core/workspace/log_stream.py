"""Reads an instance's log from start to end. When following, it goes on with later attempts."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, SKIPPED, AttemptCause, State
from dawnline.core.workspace.logs import Log
from dawnline.core.workspace.views import AttemptView, InstanceView
from dawnline.core.workspace.workspace import Workspace

_CHUNK_BYTES = 1 << 20
_POLL_SECONDS = 0.1
_LOOP_POLL_SECONDS = 0.3  # Each poll reads all the items.
_RECONCILE_SECONDS = 1.0
_LOG_CREATION_SECONDS = 5  # An attempt is committed before its log is created.


def open_log_stream(
    workspace: Workspace, view: InstanceView, number: int | None, *, follow: bool
) -> "LogStream | LoopLogStream":
    """Return the output of `dawnline logs`. Raise an error if there is no log to show."""
    if workspace.instances.is_loop(view):
        attempts = workspace.instances.attempts(view.key)
        # An attempt from before the node became a loop has a log of its own.
        has_own_log = any(each.log for each in attempts if each.number == (number or view.attempts))
        has_items = view.items is not None or (follow and view.state in OPEN)
        if has_items and not has_own_log:
            return LoopLogStream(workspace, view, number, follow=follow)
    return LogStream(workspace, view, number, follow=follow)


class _LogReader:
    """Reads the logs of attempts. When following, it reads each until its attempt ends."""

    def __init__(self, workspace: Workspace, *, follow: bool) -> None:
        self._workspace = workspace
        self._follow = follow
        self._next_reconcile = time.monotonic() + _RECONCILE_SECONDS

    def read(self, attempt: AttemptView, tail: int | None) -> Iterator[bytes]:
        assert attempt.log
        attempt.fetch()
        offset = 0 if tail is None else _start_of_tail(attempt.log, tail)
        while True:
            # This comes before the read, so that the last output is not missed.
            may_grow = self._follow and attempt.state in ACTIVE and self._is_still_active(attempt)
            attempt.fetch()
            if os.access(attempt.log, os.R_OK):
                with attempt.log.open("rb") as file:
                    is_truncated = offset > os.fstat(file.fileno()).st_size
                    file.seek(0 if is_truncated else offset)
                    while chunk := file.read(_CHUNK_BYTES):
                        yield chunk + file.readline(_CHUNK_BYTES)
                    offset = file.tell()
            if not may_grow:
                return
            self.pause()

    def is_gone(self, attempt: AttemptView) -> bool:
        assert attempt.log
        age = self._workspace.clock.now() - attempt.started
        just_begun = attempt.state in ACTIVE and age < _LOG_CREATION_SECONDS
        return not (just_begun or attempt.mirror or os.access(attempt.log, os.R_OK))

    def pause(self, seconds: float = _POLL_SECONDS) -> None:
        """Sleep briefly. Now and then, record ended attempts, in case no engine is alive to do that."""
        time.sleep(seconds)
        if time.monotonic() >= self._next_reconcile:
            self._workspace.reconcile()
            self._next_reconcile = time.monotonic() + _RECONCILE_SECONDS

    def waiting_note(self, subject: str) -> str:
        problem = self._workspace.overview().engine.problem
        return f"Waiting for {subject} to start{f', but {problem}' if problem else ''}."

    def _is_still_active(self, attempt: AttemptView) -> bool:
        attempts = self._workspace.instances.attempts(attempt.instance)
        return any(each.number == attempt.number and each.state in ACTIVE for each in attempts)


class LogStream:
    """Reads the log of an instance that has a task of its own, or of one item."""

    def __init__(self, workspace: Workspace, view: InstanceView, number: int | None, *, follow: bool) -> None:
        self._workspace = workspace
        self._view = view
        self._follow = follow
        self._is_one_attempt = number is not None
        self._reader = _LogReader(workspace, follow=follow)
        self.number = number or view.attempts or 1  # the attempt that is being read
        attempts = workspace.instances.attempts(view.key)
        if number and attempts and number > len(attempts):
            raise UsageError(
                f"{view.id} has had {count(len(attempts), 'attempt')}, so there is no attempt {number}"
            )
        if not attempts and view.dry_run:
            raise RefusedError(f"{view.id} has no log: it is skipped, because {view.skip_reason}")
        if not attempts and not task_kind(view.kind).does_work:
            raise RefusedError(f"{view.id} has no log: it is virtual")
        may_start = follow and view.state in OPEN
        if not attempts and not may_start:
            raise RefusedError(f"{view.id} has no log: it has not started")
        if attempts:
            attempt = attempts[self.number - 1]
            if attempt.log is None and (self._is_one_attempt or not may_start):
                raise RefusedError(f"{view.id} has no log: {_why_no_log(attempt)}")
            if attempt.log and self._reader.is_gone(attempt):
                raise RefusedError(f"the log of {view.id} is gone, or cannot be read: {attempt.log}")

    def chunks(self, tail: int | None, notify: Callable[[str], None]) -> Iterator[bytes]:
        """Yield the log's bytes, or only its last `tail` lines. `notify` gets remarks for the user."""
        if self._view.shown_state is SKIPPED and not self._is_one_attempt:
            notify(f"{self._view.id} was skipped the last time. This is the log of an earlier attempt.")
        while attempt := self._await_attempt(notify):
            if attempt.log:
                yield from self._reader.read(attempt, tail)
            else:
                notify(f"Attempt {attempt.number} has no log: {_why_no_log(attempt)}")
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
                notify(self._reader.waiting_note(self._view.id))
            self._reader.pause()
        if attempt is None:
            _notify_if_skipped(self._workspace, self._view, notify)
        return attempt

    def _attempt(self) -> AttemptView | None:
        attempts = self._workspace.instances.attempts(self._view.key)
        return next((attempt for attempt in attempts if attempt.number == self.number), None)

    def _has_later_attempt(self, after: int | None = None) -> bool:
        """Return whether the instance has, or may get, an attempt later than `after` or the current one."""
        after = self.number if after is None else after
        views = self._workspace.instances.get([self._view.key])
        return any(view.state in OPEN or view.attempts > after for view in views)


class LoopLogStream:
    """Reads the last log of each item of a loop, one after the other, each below a heading.

    When following, it goes on with the attempts that start later, until the loop ends.
    """

    def __init__(self, workspace: Workspace, loop: InstanceView, number: int | None, *, follow: bool) -> None:
        if number is not None:
            raise UsageError(f"{loop.id} is a loop, and each item has its own attempts; give --item too")
        if loop.items == 0 and not (follow and loop.state in OPEN):
            raise RefusedError(f"{loop.id} has no log: its list was empty")
        self._workspace = workspace
        self._loop = loop
        self._follow = follow
        self._reader = _LogReader(workspace, follow=follow)
        self._last_shown: dict[int, int] = {}  # the number of the last attempt shown, by the item's key
        self._at_line_start = True
        self.number = loop.attempts or 1

    def chunks(self, tail: int | None, notify: Callable[[str], None]) -> Iterator[bytes]:
        """Yield the headings and the logs. `tail` applies to each log that exists already."""
        instances = self._workspace.instances
        if self._follow and self._loop.state in PENDING:
            notify(self._reader.waiting_note(self._loop.id))
        while True:
            # This comes before the items are read, so that the last attempts are not missed.
            is_open = any(view.state in OPEN for view in instances.get([self._loop.key]))
            items = instances.items(self._loop.key)
            for chunk in self._new_logs(items, tail):
                self._at_line_start = chunk.endswith(b"\n")
                yield chunk
            if not (self._follow and is_open):
                break
            tail = None
            self._reader.pause(_LOOP_POLL_SECONDS)
        if unstarted := sum(not item.attempts for item in items):
            notify(f"Items that have not started have no log: {unstarted:,} of {len(items):,}.")
        if not items and not _notify_if_skipped(self._workspace, self._loop, notify):
            notify(with_environment(f"{self._loop.id} has ended without items; `dawnline show` says why."))

    def _new_logs(self, items: list[InstanceView], tail: int | None) -> Iterator[bytes]:
        with_new_log = [item for item in items if item.attempts > self._last_shown.get(item.key, 0)]
        attempts = self._workspace.instances.attempts_of([item.key for item in with_new_log])
        for item in with_new_log:
            first = self._last_shown.get(item.key, item.attempts - 1)
            for attempt in attempts.get(item.key, [])[first:]:
                self._last_shown[item.key] = attempt.number
                yield self._heading(item, attempt)
                if attempt.log is None:
                    continue  # The heading says why.
                if self._reader.is_gone(attempt):
                    yield b"(The log is gone, or cannot be read.)\n"
                else:
                    yield from self._reader.read(attempt, tail)

    def _heading(self, item: InstanceView, attempt: AttemptView) -> bytes:
        facts = [item.id]
        if attempt.number > 1:
            facts.append(f"attempt {attempt.number}")
        if attempt.state is not State.SUCCEEDED:
            facts.append(attempt.state)
        if attempt.reason or attempt.exit_code:
            facts.append(attempt.reason or f"exit code {attempt.exit_code}")
        line_break = "" if self._at_line_start else "\n"
        return f"{line_break}==> {literal_text(', '.join(facts))} <==\n".encode()


def _why_no_log(attempt: AttemptView) -> str:
    if attempt.cause is AttemptCause.IMPORT:
        return "its run was imported"
    return attempt.reason or "only its items have logs"


def _notify_if_skipped(workspace: Workspace, view: InstanceView, notify: Callable[[str], None]) -> bool:
    """Say so if the instance was skipped while it was being followed. Return whether it was."""
    skipped = [each for each in workspace.instances.get([view.key]) if each.shown_state is SKIPPED]
    for each in skipped:
        notify(f"{each.id} was skipped: {each.skip_reason}.")
    return bool(skipped)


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
