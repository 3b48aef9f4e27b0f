"""Follows a task on its host, and brings back its output, its results and its exit code."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.task_host import HostedEnd, HostedOutput, HostedTask, HostError, NotStartedError
from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.hosted.outages import OutageFile
from dawnline.core.tasks.result_file import ResultFile
from dawnline.core.tasks.server_work import ServerWorkRecord, WorkEnd

_FIRST_PAUSE_SECONDS = 0.25  # between two tries to reach the host
_LONGEST_PAUSE_SECONDS = 5
_STOP_CHECK_SECONDS = 0.2
_REASON_LENGTH = 250  # With this, the progress always fits in the record's handle.
_INTERRUPTIONS = (signal.SIGTERM, signal.SIGALRM)


class _StopRequested(BaseException):
    """Interrupts a recovery that is following its task, because the task must now be killed."""


class TaskWatcher:
    """Watches the task of one attempt. It stores its progress in the record, so another can take over."""

    def __init__(self, connection: Connection, record: ServerWorkRecord, log: str | None) -> None:
        """Raise DawnlineError if the connection's settings cannot be used."""
        self._name = connection.name
        self._record = record
        self._outages = OutageFile(log)
        self._pause = _FIRST_PAUSE_SECONDS
        progress = json.loads(record.handle() or "{}")
        self.offset: int = progress.get("offset", 0)
        self._was_seen: bool = progress.get("was_seen", False)  # whether the task has surely started
        self._end = WorkEnd(*progress["end"]) if progress.get("end") else None
        stored = connection.settings
        secrets = Secrets(Path.cwd(), os.environ)
        self._hidden = secrets_in(stored.values(), os.environ) | secrets.values_by_reference(stored.values())
        settings = {key: secrets.reveal(text) for key, text in stored.items()}
        try:
            self._host = CONNECTORS[connection.type].open_host(settings, Path.cwd(), record.path.stem)
        except DawnlineError as error:
            raise DawnlineError(self._masked(error)) from None

    def prepare(self, task: HostedTask) -> None:
        try:
            self._host.prepare(task)
        except HostError as error:
            raise NotStartedError(self._masked(error)) from None

    def run(self, task: HostedTask) -> WorkEnd:
        """Start the task, and follow it to its end. Raise NotStartedError if it surely did not start."""
        try:
            end = self._host.run(task, self)
        except NotStartedError as error:
            raise NotStartedError(self._masked(error)) from None
        except HostError as error:
            self._report_outage(error)
            end = self._until_answered(self._host.follow)
        return self._finish(self._keep(end))

    def resume(self) -> None:
        """Go on from where an earlier watcher has died."""
        self._finish(self._end or self._keep(self._follow_or_kill()))

    def write(self, data: bytes) -> None:
        """Copy output to the log. See HostedOutput."""
        self._was_seen = True
        with _uninterrupted():  # Otherwise the next watcher could copy these bytes again.
            with suppress(OSError):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            self.offset += len(data)
            self._store_progress()

    def confirm(self) -> None:
        """Note that the host has answered. A container's output arrives even while its daemon is down."""
        self._pause = _FIRST_PAUSE_SECONDS
        self._outages.end()
        if not self._was_seen:
            self._was_seen = True
            self._store_progress()

    def _follow_or_kill(self) -> HostedEnd:
        with suppress(_StopRequested), self._until_stop_is_requested():
            return self._until_answered(self._host.follow)
        self._pause = _FIRST_PAUSE_SECONDS
        return self._until_answered(self._host.kill)

    @contextmanager
    def _until_stop_is_requested(self) -> Iterator[None]:
        def check(*_: object) -> None:
            if self._record.is_stop_requested():
                raise _StopRequested
            signal.setitimer(signal.ITIMER_REAL, _STOP_CHECK_SECONDS)

        signal.signal(signal.SIGALRM, check)
        try:
            check()
            yield
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)

    def _until_answered(self, ask: Callable[[HostedOutput], HostedEnd]) -> HostedEnd:
        while True:
            try:
                return ask(self)
            except HostError as error:
                self._report_outage(error)
            time.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    def _report_outage(self, error: HostError) -> None:
        self._outages.begin(self._name, self._masked(error), time.time())

    def _keep(self, end: HostedEnd) -> WorkEnd:
        """Store how the task has ended, so that nothing on the host is needed any more."""
        self._outages.end()
        reason = f"on {self._name}, {self._masked(end.reason)}"[:_REASON_LENGTH] if end.reason else ""
        self._end = WorkEnd(end.exit_code, reason, may_still_run=end.is_unknown and self._was_seen)
        if end.exit_code is not None and end.results:
            try:
                ResultFile(self._record.path).replace_content(end.results)
            except OSError as error:
                self._end = WorkEnd(
                    reason=f"it has ended, but its results cannot be stored: {error.strerror}"
                )
        self._store_progress()
        return self._end

    def _finish(self, end: WorkEnd) -> WorkEnd:
        # This comes first, because no recovery would do it after `finish`.
        with suppress(HostError):
            self._host.remove()
        self._record.finish(end)
        return end

    def _store_progress(self) -> None:
        progress = {"offset": self.offset, "was_seen": self._was_seen, "end": self._end}
        self._record.update_handle(json.dumps(progress, ensure_ascii=False))

    def _masked(self, cause: object) -> str:
        return Mask(self._hidden)(str(cause))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTIONS)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
