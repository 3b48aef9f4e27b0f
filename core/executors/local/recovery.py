"""Settles an attempt whose own processes have ended, while its work may be running somewhere else.

See `tasks/server_work.py`. A recovery process outlives the engine, as a task does. It holds a lock on the
attempt's record, so only one runs at a time, and the next engine can wait for it.
"""

import fcntl
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace

from dawnline.core.common.errors import DawnlineError
from dawnline.core.executors.local.log_files import open_log
from dawnline.core.executors.local.log_writer import LogWriterClient
from dawnline.core.executors.local.outcomes import outcome_of_exit
from dawnline.core.executors.local.wrapper import MARKER
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.states import State
from dawnline.core.tasks.command import environment_for
from dawnline.core.tasks.server_work import ServerWorkRecord, WorkEnd

_COMMAND = (sys.executable, "-P", "-u", "-m", "dawnline.core.executors.local.recovery_process")
_MOST_QUICK_ENDS = 3  # After so many processes in a row have ended at once and without an answer, give up.
_QUICK_SECONDS = 60
_AWAITED_SECONDS = 20  # A command that acts as the engine for a moment waits this long for a cancellation.


class AttemptRecovery:
    """Runs an attempt's recovery process, and starts it again if it dies."""

    def __init__(
        self, record: ServerWorkRecord, outcome: Outcome, job: Job, log: str, log_writer: LogWriterClient
    ) -> None:
        """`outcome` says how the attempt's own processes ended."""
        self.outcome = outcome
        self._record = record
        self._job = job
        self._log = log
        self._log_writer = log_writer
        recovery = record.recovery()
        self._resumes = bool(recovery and recovery.resumes)
        self._began = self._last_start = time.monotonic()
        self._quick_ends = 0

    @property
    def is_cancelling(self) -> bool:
        """Whether it should have an answer soon, so that it is worth waiting for."""
        return not self._resumes and time.monotonic() - self._began < _AWAITED_SECONDS

    def request_stop(self) -> None:
        self._record.request_stop()

    def advance(self) -> bool:
        """Start a recovery process if one is needed and none is alive. Return whether recovery is over."""
        try:
            with self._record.path.open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if time.monotonic() - self._last_start > _QUICK_SECONDS:
                    self._quick_ends = 0
                if self._record.end() or self._quick_ends >= _MOST_QUICK_ENDS:
                    return True
                self._quick_ends += 1
                self._start_process(lock.fileno())
        except BlockingIOError:
            return False
        except OSError:
            return True
        return False

    def _start_process(self, lock: int) -> None:
        self._last_start = time.monotonic()
        environment = dict(os.environ)
        with suppress(DawnlineError):  # If the recovery needs a variable that is missing, it says so.
            environment |= environment_for(self._job, self._record.path)
        environment.pop(MARKER, None)  # No kill may take it for a process of an attempt.
        log = self._open_log()
        try:
            with closing(self._log_writer.connect(self._log, log, self._job.node.max_log)) as output:
                process = subprocess.Popen(
                    (*_COMMAND, self._record.path, str(lock)),
                    stdin=output.writer.fileno(),
                    stdout=output.writing_end,
                    stderr=output.writing_end,
                    pass_fds=(lock,),
                    cwd=self._job.root,
                    env=environment,
                    start_new_session=True,
                )
        finally:
            os.close(log)
        threading.Thread(target=process.wait, name="recovery", daemon=True).start()

    def _open_log(self) -> int:
        try:
            return open_log(self._log, shared=self._job.settings.state_group is not None)
        except OSError:  # The work must be stopped even if its log's folder was deleted.
            return os.open(os.devnull, os.O_WRONLY)


def true_outcome(outcome: Outcome, record: ServerWorkRecord, *, stopping: bool, now: float) -> Outcome:
    """Correct the outcome of an attempt's own processes by what its record says of its work."""
    end = record.end() or WorkEnd(reason=record.reason(), may_still_run=True)
    if end.exit_code is not None:
        ended = outcome_of_exit(end.exit_code, now)
        return replace(ended, reason=end.reason) if end.exit_code and end.reason else ended
    if stopping and not end.may_still_run:
        return Outcome(State.KILLED, now, outcome.exit_code)
    recovery = record.recovery()
    if recovery and recovery.resumes:  # The process here only watched the work, so its own end says nothing.
        outcome = replace(outcome, at=now, exit_code=None, reason=None)
    reason = "; ".join(filter(None, (outcome.reason, end.reason)))
    return Outcome(State.LOST, outcome.at, outcome.exit_code, reason, may_still_run=end.may_still_run)
