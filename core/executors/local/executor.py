"""Runs attempts as processes on this machine.

Each task runs under a wrapper (wrapper.py), which records its pid and exit code in a claim file (claim.py).
The executor waits on a pidfd: a Linux file descriptor that becomes readable when the wrapper ends.
A wrapper that is a fork of a warm process (warm/) has a channel instead, which is closed when it ends.
"""

import errno
import os
import resource
import select
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dawnline.core.common.clock import Clock
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.folder_copy import FolderCopy
from dawnline.core.common.identity import boot_id, process_start_id
from dawnline.core.executors.local.claim import (
    UNCLAIMED,
    Claim,
    block_claim,
    mark_void,
    read_claim,
    record_stop,
)
from dawnline.core.executors.local.disk_check import DiskCheck
from dawnline.core.executors.local.log_files import make_folder, open_log
from dawnline.core.executors.local.log_writer import LogWriterClient, TaskOutput
from dawnline.core.executors.local.outcomes import outcome_of_exit
from dawnline.core.executors.local.process_killer import ProcessKiller
from dawnline.core.executors.local.process_table import ProcessTable, belongs_to_another_project, is_wrapper
from dawnline.core.executors.local.recovery import AttemptRecovery, true_outcome
from dawnline.core.executors.local.unpacked_folders import UnpackedFolders
from dawnline.core.executors.local.warm.client import WarmProcesses, WrapperChannel
from dawnline.core.executors.local.wrapper import Spawner
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.states import State
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.reserve import DiskReserve
from dawnline.core.tasks.command import Command, command_for
from dawnline.core.tasks.result_file import ResultFile
from dawnline.core.tasks.result_secrets import secret_of_job_in
from dawnline.core.tasks.server_work import ServerWorkRecord

GRACE_SECONDS = 5.0  # between SIGTERM and SIGKILL
_POLL_SECONDS = 0.05  # between the rounds of a kill, and between polls of wrappers that have no pidfd
_LATE_SECONDS = 3.0  # A poll that returns this much later than it should shows that this process was paused.
_OWN_DESCRIPTORS = 64  # open files that are reserved for the database, alerts and the start of a task


@dataclass(slots=True)
class _WatchedAttempt:
    key: int
    log: str  # Paths are text, because Path objects would cost a tenth of the engine's time.
    claim: str
    marker: str  # the random id in its file names, and in the environment of its processes
    job: Job
    adopted: bool = False
    shared: bool = False  # whether the state's group may read its log
    scratch: str | None = None  # the path of the file that passes the job to the task's process
    pid: int | None = None  # the wrapper's pid, once the wrapper has been seen alive
    alive: bool = False  # whether the wrapper is alive
    child: bool = False  # whether this process started the wrapper
    pidfd: int | None = None  # its pidfd, or the descriptor of its channel
    channel: WrapperChannel | None = None  # set while a wrapper from a warm process is being watched
    killer: ProcessKiller | None = None  # set once its processes are being ended
    vanished: bool = False  # The wrapper ended without an exit code, before anyone stopped it.
    stopping: bool = False  # whether the engine has asked to stop it
    recovery: AttemptRecovery | None = None  # set if its processes have ended, but its work elsewhere has not


class LocalExecutor:
    """Starts each attempt under a wrapper, watches that wrapper, and kills the attempt when asked."""

    def __init__(
        self,
        folder: StateFolder,
        clock: Clock,
        grace: float = GRACE_SECONDS,
        *,
        files: Path | None = None,
        read_copy: Callable[[str], FolderCopy] | None = None,
    ) -> None:
        """Logs and claims go to `files` if it is given, and else to the state folder.

        `read_copy` returns the deployed folder that has a digest.
        """
        self._state_folder = str((files or folder.path).resolve())
        self._folders = UnpackedFolders(Path(self._state_folder, "folders"), read_copy) if read_copy else None
        self._clock = clock
        self._grace = grace
        self._spawner = Spawner(folder.root.absolute())
        self._warm_processes = WarmProcesses(folder.root.absolute())
        # The suffix is random, or an engine that loses a claim would rewrite the winner's scratch file.
        self._scratch_suffix = f".{os.urandom(4).hex()}.job"
        self._watched: dict[int, _WatchedAttempt] = {}
        self._by_pidfd: dict[int, _WatchedAttempt] = {}
        self._known_folders: set[str] = set()  # folders that were found to exist since the last wait
        self._poll = select.poll()
        self._ended: list[tuple[int, Outcome]] = []
        self._next_scan = self._last_spawn = 0.0
        self._last_poll = time.monotonic()
        self._was_paused = False
        # This folder is made before any attempt is committed. If it is missing, claims were deleted.
        self._has_all_claims = os.path.isdir(f"{self._state_folder}/claims")
        os.makedirs(f"{self._state_folder}/claims", 0o700, exist_ok=True)
        self._disk_check = DiskCheck()
        self._log_writer = LogWriterClient()
        self._reserve = DiskReserve(Path(self._state_folder))
        # Wrappers beyond this number get no pidfd and are polled. So the limit on open files does not
        # limit the number of tasks.
        soft_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_pidfds = (soft_limit - _OWN_DESCRIPTORS) // 2

    @property
    def is_killing_processes(self) -> bool:
        return any(
            watched.killer or (watched.recovery and watched.recovery.is_cancelling)
            for watched in self._watched.values()
        )

    @property
    def trouble(self) -> str | None:
        return self._disk_check.trouble

    def serves(self, pool: str) -> bool:
        return False

    def start(self, attempt: Attempt, job: Job) -> None:
        self._spawn(self._register(attempt, job), job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool, may_start: bool) -> None:
        watched = self._register(attempt, job)
        watched.adopted = True
        watched.stopping = stopping
        claim = read_claim(watched.claim)
        if attempt.handle != boot_id():
            # Claims are not synced to disk, so after a reboot a missing one proves nothing.
            lost = Outcome(State.LOST, self._clock.now(), reason="the machine restarted while it ran")
            killed = Outcome(State.KILLED, self._clock.now())
            self._report(watched, self._natural_outcome(claim) or (killed if stopping else lost))
            return
        if claim and claim.is_void and not stopping:
            self._report(watched, self._never_began("an earlier engine could not start it"))
            return
        if claim and claim.pid and belongs_to_another_project(claim.pid, watched.claim):
            reason = "it belongs to the project that this one was copied from"
            self._finish(watched, Outcome(State.LOST, self._clock.now(), reason=reason))
            return
        if stopping:
            self._begin_kill(watched)
        is_unclaimed = claim is None and not stopping and self._never_ran(watched)
        if is_unclaimed and may_start:
            self._spawn(watched, job)  # If another wrapper is starting too, only one gets the claim.
        elif is_unclaimed and block_claim(watched.claim):
            self._requeue(watched, "the process that should have started it had stopped")
        else:
            self._reconcile(watched)

    def stop(self, key: int) -> None:
        watched = self._watched.get(key)
        if watched is None:
            return
        watched.stopping = True
        if watched.recovery:
            watched.recovery.request_stop()
        elif not watched.killer:
            self._begin_kill(watched)

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        self._known_folders.clear()
        self._poll.register(doorbell, select.POLLIN)
        deadline = time.monotonic() + seconds
        while True:
            polled = [each for each in self._watched.values() if each.killer or each.pidfd is None]
            pause = 0 if self._ended else max(0, deadline - time.monotonic())
            if polled:
                pause = min(pause, max(0, self._next_scan - time.monotonic()))
            ready = [descriptor for descriptor, _ in self._poll.poll(pause * 1000)]
            self._was_paused = time.monotonic() - self._last_poll > pause + _LATE_SECONDS
            self._last_poll = time.monotonic()
            for descriptor in ready:
                if descriptor != doorbell:
                    self._wrapper_ended(self._by_pidfd[descriptor])
            if polled and time.monotonic() >= self._next_scan:
                self._scan(polled)
            if self._ended or doorbell in ready or time.monotonic() >= deadline:
                ended = self._ended
                self._ended = []
                return ended

    def close(self) -> None:
        if not self._watched:
            self._reserve.remove()
        for watched in self._watched.values():
            self._close_pidfd(watched)
            if watched.child and watched.alive:  # Otherwise it stays a zombie until this process ends.
                threading.Thread(target=_reap, args=(watched.pid,), daemon=True).start()
        self._watched.clear()
        self._warm_processes.close()
        self._log_writer.close()

    def _never_ran(self, watched: _WatchedAttempt) -> bool:
        """Return whether an attempt without a claim surely never ran. The claim may have been deleted."""
        if os.path.exists(watched.log):
            has_output = os.path.getsize(watched.log) > 0
            if has_output or not os.path.isdir(os.path.dirname(watched.claim)):
                return False
        return self._has_all_claims and not ProcessTable().find_wrapper(watched.marker, watched.claim)

    def _register(self, attempt: Attempt, job: Job) -> _WatchedAttempt:
        assert attempt.log
        self._reserve.refill()
        state = attempt.folder or self._state_folder
        log = f"{state}/{attempt.log}"
        # A log's path is logs/DAY/NAME.MARKER.log.
        day = attempt.log.split("/")[1]
        marker = attempt.log.rsplit(".", 2)[1]
        # Claims are kept apart from logs, so deleting logs cannot make an attempt look unclaimed.
        claim = f"{state}/claims/{day}/{marker}"
        watched = _WatchedAttempt(attempt.instance, log, claim, marker, job)
        self._watched[attempt.instance] = watched
        return watched

    def _spawn(self, watched: _WatchedAttempt, job: Job, *, may_fork: bool = True) -> None:
        log = None
        watched.shared = job.settings.state_group is not None
        watched.scratch = watched.claim + self._scratch_suffix
        self._reserve.release_if_full()
        if task_kind(job.node.kind).leaves_report or job.node.runs_on:
            job = replace(job, log=watched.log)
        if job.settings.folders and self._folders:
            job = replace(job, find_folder=self._folders.path_of)
        try:
            log = self._open_log(watched)
            command = command_for(job, Path(watched.scratch))
            with closing(self._log_writer.connect(watched.log, log, job.node.max_log)) as output:
                if may_fork and self._fork(watched, command, output):
                    return
                pid = self._spawner.spawn(job.node.name, command, watched.claim, watched.marker, output)
        except (DawnlineError, OSError, ValueError) as error:
            if not block_claim(watched.claim):
                self._reconcile(watched)
                return
            reason = f"could not start: {_describe_start_error(error)}"
            if log is not None:
                with suppress(OSError):
                    os.write(log, f"dawnline: {reason}\n".encode(errors="replace"))
            self._handle_failed_start(
                watched, reason, may_be_disk=isinstance(error.__cause__ or error, OSError)
            )
        else:
            self._watch(watched, pid, child=True)
            if watched.pidfd is None:
                self._last_spawn = time.monotonic()
                self._next_scan = min(self._next_scan, self._last_spawn)
        finally:
            if log is not None:
                os.close(log)

    def _fork(self, watched: _WatchedAttempt, command: Command, output: TaskOutput) -> bool:
        """Hand the attempt to a warm process, and watch its channel. Return whether that was possible."""
        assert watched.scratch
        if len(self._by_pidfd) >= self._most_pidfds:
            return False
        watched.channel = self._warm_processes.fork(
            watched.job.node.name, command, watched.claim, watched.marker, watched.scratch, output
        )
        if watched.channel is None:
            return False
        watched.alive = True
        watched.pidfd = watched.channel.fileno()
        self._by_pidfd[watched.pidfd] = watched
        self._poll.register(watched.pidfd, select.POLLHUP)
        return True

    def _handle_failed_start(self, watched: _WatchedAttempt, reason: str, *, may_be_disk: bool) -> None:
        """Fail the attempt. But if the disk is the cause, let its instance wait for another attempt."""
        if may_be_disk and (trouble := self._disk_check.check_after_failure(_attempt_folders(watched))):
            self._requeue(watched, trouble)
        else:
            self._report(watched, Outcome(State.FAILED, self._clock.now(), reason=reason))

    def _requeue(self, watched: _WatchedAttempt, why: str) -> None:
        """Report that the attempt never began, so that its instance waits for another attempt."""
        mark_void(watched.claim)  # The next engine reads this mark if the database has no room either.
        self._report(watched, self._never_began(why))

    def _never_began(self, why: str) -> Outcome:
        return Outcome(State.LOST, self._clock.now(), reason=f"it never began: {why}", never_began=True)

    def _open_log(self, watched: _WatchedAttempt) -> int:
        for folder, shared in _attempt_folders(watched):
            if folder not in self._known_folders:
                make_folder(folder, shared=shared)
                self._known_folders.add(folder)
        return open_log(watched.log, shared=watched.shared)

    def _watch(self, watched: _WatchedAttempt, pid: int, *, child: bool) -> None:
        watched.pid = pid
        watched.alive = True
        watched.child = child
        if len(self._by_pidfd) >= self._most_pidfds:
            return
        with suppress(AttributeError, OSError):  # Without a pidfd, `wait` polls.
            watched.pidfd = os.pidfd_open(pid)
            self._by_pidfd[watched.pidfd] = watched
            self._poll.register(watched.pidfd, select.POLLIN)

    def _close_pidfd(self, watched: _WatchedAttempt) -> None:
        if watched.pidfd is not None:
            self._poll.unregister(watched.pidfd)
            del self._by_pidfd[watched.pidfd]
            if watched.channel:
                watched.channel.close()
            else:
                os.close(watched.pidfd)
            watched.pidfd = watched.channel = None

    def _attach_to_wrapper(self, watched: _WatchedAttempt) -> bool:
        """Watch a wrapper that another engine started. Return whether one is alive."""
        claim = read_claim(watched.claim)
        earlier_pid = watched.pid
        if claim and claim.exit_code is not None:
            return False
        pid = (claim and claim.pid) or ProcessTable().find_wrapper(watched.marker, watched.claim)
        if pid is None:
            return False
        # Watch it first, so that another process cannot get the pid after the test below.
        self._watch(watched, pid, child=False)
        if not is_wrapper(pid, watched.claim):
            self._close_pidfd(watched)
            watched.pid = earlier_pid
            watched.alive = False
        return watched.alive

    def _wrapper_ended(self, watched: _WatchedAttempt) -> None:
        if watched.channel:
            watched.pid = watched.channel.read_pid()
            code = watched.channel.read_exit_code()
        else:
            code = _reap(watched.pid) if watched.pid and watched.child else None
        self._close_pidfd(watched)
        watched.alive = False
        may_be_killed = watched.killer and (code or watched.killer.signalled)
        if watched.pid is None and not watched.killer:  # The warm process ended before it could fork.
            self._spawn(watched, watched.job, may_fork=False)
        elif code is None or code < 0 or may_be_killed:  # The exit code does not show how the task ended.
            self._reconcile(watched)
        elif code != UNCLAIMED or _holds_claim(watched):  # A task can exit with UNCLAIMED too.
            # After a pause, only the claim shows when the task really ended.
            recorded = self._natural_outcome(read_claim(watched.claim)) if self._was_paused else None
            self._report(watched, recorded or outcome_of_exit(code, self._clock.now()))
        elif not self._attach_to_wrapper(watched):
            self._claim_failed(watched)

    def _claim_failed(self, watched: _WatchedAttempt) -> None:
        """Handle a wrapper that did not get its claim: the claim existed already, or the disk was full."""
        claim = read_claim(watched.claim)
        if claim and (claim.pid or claim.stopped):
            self._reconcile(watched)
        elif claim and claim.exit_code is None:
            # The wrapper created the claim and could not write in it. There may be room again by now.
            trouble = self._disk_check.check_after_failure(_attempt_folders(watched))
            self._requeue(watched, trouble or f"could not write {watched.claim}; the disk was full")
        else:
            reason = f"could not write {watched.claim}; is the disk full?"
            self._handle_failed_start(watched, reason, may_be_disk=True)

    def _reconcile(self, watched: _WatchedAttempt) -> None:
        """Find out what became of an attempt whose wrapper we are not watching.

        Watch its wrapper if one is alive. Report its exit if it ended by itself. Otherwise kill what is left.
        """
        block_claim(watched.claim)
        if self._attach_to_wrapper(watched):
            return
        claim = read_claim(watched.claim)
        outcome = self._natural_outcome(claim)
        if outcome and not (watched.killer and watched.killer.signalled):
            self._report(watched, outcome)
            return
        if not watched.killer:
            watched.vanished = True
            watched.killer = self._killer_for(watched, claim)
        self._next_scan = 0

    def _begin_kill(self, watched: _WatchedAttempt) -> None:
        if self._natural_outcome(read_claim(watched.claim)):
            return  # Writing in the claim now would change the time at which the task seems to have ended.
        record_stop(watched.claim)
        claim = read_claim(watched.claim)
        if self._natural_outcome(claim):
            return
        if watched.channel:
            watched.pid = watched.channel.read_pid()
            if watched.pid is None:  # It is not forked yet, and now it cannot get the claim. Do not wait.
                self._close_pidfd(watched)
                watched.alive = False
        watched.killer = self._killer_for(watched, claim)
        self._next_scan = 0

    def _killer_for(self, watched: _WatchedAttempt, claim: Claim | None) -> ProcessKiller:
        outputs = {os.path.realpath(watched.log)}
        if claim and claim.pipe:
            outputs.add(f"pipe:[{claim.pipe}]")
        deadline = time.monotonic() + self._grace
        return ProcessKiller(watched.marker, outputs, deadline, watched.pid, claim.pid if claim else None)

    def _scan(self, polled: list[_WatchedAttempt]) -> None:
        """Poll the wrappers that have no pidfd, continue kills and recoveries, and schedule the next scan."""
        began = time.monotonic()
        for watched in polled:
            if watched.alive and watched.pidfd is None and _has_ended(watched):
                self._wrapper_ended(watched)
            elif watched.recovery and watched.recovery.advance():
                self._finish(watched, self._corrected(watched, watched.recovery.outcome))
        dying = [watched for watched in self._watched.values() if watched.killer]
        # Look twice, because a process shows no environment in the instant that it starts a program.
        seemingly_dead = self._advance_kills(dying)
        for watched in self._advance_kills(seemingly_dead):
            self._report(watched, self._outcome_after_kill(watched))
        now = time.monotonic()
        # Scan more often just after a start, so that the end of a short task is noticed soon.
        pause = min(_POLL_SECONDS, (now - self._last_spawn) / 4)
        # A scan reads every process of the machine. On a busy machine, scans must leave time for the engine.
        self._next_scan = now + max(pause, 4 * (now - began))

    def _advance_kills(self, dying: list[_WatchedAttempt]) -> list[_WatchedAttempt]:
        """Signal the processes of these attempts. Return the attempts that have no process left."""
        if not dying:
            return []
        table = ProcessTable()
        markers = {watched.marker for watched in self._watched.values()}
        dead = []
        for watched in dying:
            wrapper = watched.pid if watched.alive else None
            if watched.killer and not watched.killer.advance(table, wrapper, markers):
                dead.append(watched)
        return dead

    def _outcome_after_kill(self, watched: _WatchedAttempt) -> Outcome:
        if watched.vanished:
            return Outcome(State.LOST, self._clock.now(), reason="its process vanished without an exit code")
        claim = read_claim(watched.claim)
        return Outcome(State.KILLED, self._clock.now(), claim.exit_code if claim else None)

    def _natural_outcome(self, claim: Claim | None) -> Outcome | None:
        """Return the outcome of a task that ended by itself, or None if it was stopped or has not ended."""
        if claim is None or claim.exit_code is None or claim.stopped:
            return None
        seconds_ago = max(0, time.time() - claim.written) * self._clock.speed
        return outcome_of_exit(claim.exit_code, self._clock.now() - seconds_ago)

    def _report(self, watched: _WatchedAttempt, outcome: Outcome) -> None:
        """Handle the end of an attempt's processes. Its work may still be running somewhere else."""
        # Only retention deletes this record, because the next engine needs it if this one cannot commit.
        record = None if outcome.state is State.SUCCEEDED else ServerWorkRecord(Path(watched.claim))
        if record is None or not record.path.exists():
            self._finish(watched, outcome)
        elif record.recovery() is None:
            self._finish(watched, self._corrected(watched, outcome))
        else:
            watched.killer = None
            watched.recovery = AttemptRecovery(record, outcome, watched.job, watched.log, self._log_writer)
            if watched.stopping:
                watched.recovery.request_stop()
            self._next_scan = 0

    def _corrected(self, watched: _WatchedAttempt, outcome: Outcome) -> Outcome:
        record = ServerWorkRecord(Path(watched.claim))
        return true_outcome(outcome, record, stopping=watched.stopping, now=self._clock.now())

    def _finish(self, watched: _WatchedAttempt, outcome: Outcome) -> None:
        """Stop watching the attempt, queue its outcome for `wait`, and delete its scratch file."""
        del self._watched[watched.key]
        if outcome.state in (State.KILLED, State.LOST):
            ResultFile(watched.claim).remove()  # It has no results, and the file may hold a secret.
        elif outcome.exit_code is not None:
            outcome = ResultFile(watched.claim).add_to(outcome, partial(secret_of_job_in, watched.job))
        self._ended.append((watched.key, outcome))
        if outcome.state is not State.SUCCEEDED and not outcome.never_began:
            self._reserve.release_if_full()  # This may be the task that filled the disk.
        with suppress(OSError):
            if watched.adopted:
                for scratch in Path(watched.claim).parent.glob(f"{watched.marker}.*.job"):
                    scratch.unlink()
            elif watched.scratch:
                os.unlink(watched.scratch)


def _attempt_folders(watched: _WatchedAttempt) -> tuple[tuple[str, bool], ...]:
    """Return the attempt's two folders, each with whether the state's group may read it.

    Claims are never shared, because the wrapper creates them under the task's umask.
    """
    claim_folder = watched.claim.rpartition("/")[0]
    log_folder = watched.log.rpartition("/")[0]
    return (claim_folder, False), (log_folder, watched.shared)


def _holds_claim(watched: _WatchedAttempt) -> bool:
    claim = read_claim(watched.claim)
    return claim is not None and claim.pid == watched.pid


def _has_ended(watched: _WatchedAttempt) -> bool:
    assert watched.pid
    if not watched.child:
        return not is_wrapper(watched.pid, watched.claim)
    # `is_wrapper` is no use here: a process that has only just started does not show its arguments yet.
    try:
        return os.waitid(os.P_PID, watched.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except (AttributeError, ChildProcessError):
        return process_start_id(watched.pid) is None


def _describe_start_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return "its parameters and its environment together are larger than this machine allows"
    return str(error)


def _reap(pid: int) -> int | None:
    """Return a child's exit code. Return None if the system has reaped it, because SIGCHLD is ignored."""
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:
        return None
