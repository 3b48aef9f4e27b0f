"""Runs attempts as processes on this machine."""

import errno
import os
import resource
import select
import signal
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dawnline.core.clock import Clock
from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.states import State
from dawnline.core.errors import DawnlineError
from dawnline.core.executors.census import Census, is_wrapper, serves_another
from dawnline.core.executors.claim import Claim, forestall, note_stop, read_claim, void
from dawnline.core.executors.fitness import Fitness
from dawnline.core.executors.log_files import make_folder, open_log
from dawnline.core.executors.log_writer import LogWriterClient
from dawnline.core.executors.sweep import Sweep
from dawnline.core.executors.wrapper import UNCLAIMED, Spawner
from dawnline.core.identity import birth_of, boot_id
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.reserve import DiskReserve
from dawnline.core.tasks.command import command_for
from dawnline.core.tasks.job import Job
from dawnline.core.tasks.server_work import ServerWorkRecord

GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.05  # between sweeps, and between looks at wrappers where there is no pidfd
_OWN_DESCRIPTORS = 64  # for the database, alerts and the start of a task


@dataclass(slots=True)
class _Watched:
    key: int
    log: str  # not Path objects, which would cost a tenth of the engine's time
    claim: str
    marker: str
    adopted: bool = False
    shared: bool = False  # with the state's group
    scratch: str | None = None
    pid: int | None = None  # the wrapper's, once it has been seen alive
    alive: bool = False
    child: bool = False
    pidfd: int | None = None
    sweep: Sweep | None = None
    vanished: bool = False  # the wrapper went without recording an exit, before anyone stopped it


class LocalExecutor:
    def __init__(
        self, folder: StateFolder, clock: Clock, grace: float = GRACE_SECONDS, *, files: Path | None = None
    ) -> None:
        """Logs and claims go to `files`, if not to the state folder."""
        self._state, self._clock, self._grace = str((files or folder.path).resolve()), clock, grace
        self._spawner = Spawner(folder.root.absolute())
        # Its own, or an engine that loses a claim would rewrite the file that the winner's task is reading.
        self._scratch_suffix = f".{os.urandom(4).hex()}.job"
        self._watched: dict[int, _Watched] = {}
        self._by_pidfd: dict[int, _Watched] = {}
        self._folders: set[str] = set()  # seen to exist since the last wait
        self._poll = select.poll()
        self._ended: list[tuple[int, Outcome]] = []
        self._next_sweep = self._last_spawn = 0.0
        # Made before any attempt is committed, so that its absence shows that claims were deleted.
        self._claims_are_whole = os.path.isdir(f"{self._state}/claims")
        os.makedirs(f"{self._state}/claims", 0o700, exist_ok=True)
        self._fitness = Fitness()
        self._log_writer = LogWriterClient()
        self._reserve = DiskReserve(Path(self._state))
        # Further wrappers are polled, so the limit on open files does not limit the number of tasks.
        soft_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_pidfds = (soft_limit - _OWN_DESCRIPTORS) // 2

    @property
    def is_sweeping(self) -> bool:
        return any(watched.sweep for watched in self._watched.values())

    @property
    def trouble(self) -> str | None:
        return self._fitness.trouble

    def serves(self, pool: str) -> bool:
        return False

    def start(self, attempt: Attempt, job: Job) -> None:
        self._spawn(self._register(attempt), job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool) -> None:
        watched = self._register(attempt)
        watched.adopted = True
        claim = read_claim(watched.claim)
        if attempt.boot != boot_id():
            # Claims are not synced to disk, so after a reboot a missing one proves nothing.
            lost = Outcome(State.LOST, self._clock.now(), reason="the machine restarted while it ran")
            killed = Outcome(State.KILLED, self._clock.now())
            self._report(watched, self._own_result(claim) or (killed if stopping else lost))
            return
        if claim and claim.is_void and not stopping:
            self._report(watched, self._never_began("its files could not be written"))
            return
        if claim and claim.pid and serves_another(claim.pid, watched.claim):
            reason = "it belongs to the project that this one was copied from"
            self._report(watched, Outcome(State.LOST, self._clock.now(), reason=reason))
            return
        if stopping:
            self._begin_sweep(watched)
        if claim is None and not stopping and self._never_ran(watched):
            self._spawn(watched, job)  # should another wrapper be on its way, only one gets the claim
        else:
            self._settle(watched)

    def stop(self, key: int) -> None:
        watched = self._watched.get(key)
        if watched and not watched.sweep:
            self._begin_sweep(watched)

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        self._folders.clear()
        self._poll.register(doorbell, select.POLLIN)
        deadline = time.monotonic() + seconds
        while True:
            slow = [w for w in self._watched.values() if w.sweep or w.pidfd is None]
            pause = 0 if self._ended else max(0, deadline - time.monotonic())
            if slow:
                pause = min(pause, max(0, self._next_sweep - time.monotonic()))
            ready = [descriptor for descriptor, _ in self._poll.poll(pause * 1000)]
            for descriptor in ready:
                if descriptor != doorbell:
                    self._wrapper_ended(self._by_pidfd[descriptor])
            if slow and time.monotonic() >= self._next_sweep:
                self._look_at(slow)
            if self._ended or doorbell in ready or time.monotonic() >= deadline:
                ended, self._ended = self._ended, []
                return ended

    def close(self) -> None:
        if not self._watched:
            self._reserve.remove()
        for watched in self._watched.values():
            self._unwatch(watched)
            if watched.child and watched.alive:  # or it would linger as a zombie for as long as we do
                threading.Thread(target=_reap, args=(watched.pid,), daemon=True).start()
        self._watched.clear()
        self._log_writer.close()

    def _never_ran(self, watched: _Watched) -> bool:
        """Of an attempt with no claim, which somebody may have deleted."""
        if os.path.exists(watched.log) and (
            os.path.getsize(watched.log) or not os.path.isdir(os.path.dirname(watched.claim))
        ):
            return False
        return self._claims_are_whole and not Census().wrapper_with(watched.marker, watched.claim)

    def _register(self, attempt: Attempt) -> _Watched:
        assert attempt.log
        self._reserve.refill()
        state = attempt.folder or self._state
        log = f"{state}/{attempt.log}"
        marker = attempt.log.rsplit(".", 2)[1]
        # Apart from the logs, so that clearing those out cannot make an attempt look unclaimed.
        claim = f"{state}/claims/{attempt.log.split('/')[1]}/{marker}"
        watched = self._watched[attempt.instance] = _Watched(attempt.instance, log, claim, marker)
        return watched

    def _spawn(self, watched: _Watched, job: Job) -> None:
        log, watched.shared = None, job.settings.state_group is not None
        watched.scratch = watched.claim + self._scratch_suffix
        self._reserve.release_if_full()
        if job.node.kind != "shell":
            job = replace(job, log=watched.log)
        try:
            log = self._open_log(watched)
            command = command_for(job, Path(watched.scratch))
            with closing(self._log_writer.connect(watched.log, log, job.node.max_log)) as output:
                pid = self._spawner.spawn(job.node.name, command, watched.claim, watched.marker, output)
        except (DawnlineError, OSError, ValueError) as error:
            if not forestall(watched.claim):
                self._settle(watched)
                return
            reason = f"could not start: {_explained(error)}"
            if log is not None:
                with suppress(OSError):
                    os.write(log, f"dawnline: {reason}\n".encode(errors="replace"))
            self._not_started(watched, reason, by_its_files=isinstance(error.__cause__ or error, OSError))
        else:
            self._watch(watched, pid, child=True)
            if watched.pidfd is None:
                self._last_spawn = time.monotonic()
                self._next_sweep = min(self._next_sweep, self._last_spawn)
        finally:
            if log is not None:
                os.close(log)

    def _not_started(self, watched: _Watched, reason: str, *, by_its_files: bool) -> None:
        """A full disk is no fault of the task's, so its instance waits for another attempt."""
        if by_its_files and (trouble := self._fitness.examine(_folders_of(watched))):
            self._try_later(watched, trouble)
        else:
            self._report(watched, Outcome(State.FAILED, self._clock.now(), reason=reason))

    def _try_later(self, watched: _Watched, why: str) -> None:
        void(watched.claim)  # for the next engine, as the database may have no room either
        self._report(watched, self._never_began(why))

    def _never_began(self, why: str) -> Outcome:
        return Outcome(State.LOST, self._clock.now(), reason=f"it never began: {why}", never_began=True)

    def _open_log(self, watched: _Watched) -> int:
        for folder, shared in _folders_of(watched):
            if folder not in self._folders:
                make_folder(folder, shared=shared)
                self._folders.add(folder)
        return open_log(watched.log, shared=watched.shared)

    def _watch(self, watched: _Watched, pid: int, *, child: bool) -> None:
        watched.pid, watched.alive, watched.child = pid, True, child
        if len(self._by_pidfd) >= self._most_pidfds:
            return
        with suppress(AttributeError, OSError):  # without pidfd, `wait` polls
            watched.pidfd = os.pidfd_open(pid)
            self._by_pidfd[watched.pidfd] = watched
            self._poll.register(watched.pidfd, select.POLLIN)

    def _unwatch(self, watched: _Watched) -> None:
        if watched.pidfd is not None:
            self._poll.unregister(watched.pidfd)
            del self._by_pidfd[watched.pidfd]
            os.close(watched.pidfd)
            watched.pidfd = None

    def _attach(self, watched: _Watched) -> bool:
        """Watch a wrapper that another engine started, if it is alive."""
        claim, earlier = read_claim(watched.claim), watched.pid
        if claim and claim.exit_code is not None:
            return False
        pid = (claim and claim.pid) or Census().wrapper_with(watched.marker, watched.claim)
        if pid is None:
            return False
        self._watch(watched, pid, child=False)  # first, so that the pid cannot change hands after the check
        if not is_wrapper(pid, watched.claim):
            self._unwatch(watched)
            watched.pid, watched.alive = earlier, False
        return watched.alive

    def _wrapper_ended(self, watched: _Watched) -> None:
        assert watched.pid
        self._unwatch(watched)
        watched.alive = False
        code = _reap(watched.pid) if watched.child else None
        if code is None or code < 0 or (watched.sweep and (code or watched.sweep.signalled)):
            self._settle(watched)
        elif code != UNCLAIMED or ((claim := read_claim(watched.claim)) and claim.pid == watched.pid):
            self._report(watched, _exited(code, self._clock.now()))
        elif not self._attach(watched):
            if (claim := read_claim(watched.claim)) and (claim.pid or claim.stopped):
                self._settle(watched)
            elif claim and claim.exit_code is None:
                # The wrapper created the claim and could not write in it. There may be room again by now.
                trouble = self._fitness.examine(_folders_of(watched))
                self._try_later(watched, trouble or f"could not write {watched.claim}; the disk was full")
            else:
                reason = f"could not write {watched.claim}; is the disk full?"
                self._not_started(watched, reason, by_its_files=True)

    def _settle(self, watched: _Watched) -> None:
        """We watch no wrapper. Unless there is one, or the task ended by itself, nothing may be left."""
        forestall(watched.claim)
        if self._attach(watched):
            return
        claim = read_claim(watched.claim)
        result = self._own_result(claim)
        if result and not (watched.sweep and watched.sweep.signalled):
            self._report(watched, result)
            return
        if not watched.sweep:
            watched.vanished = True
            watched.sweep = self._sweep_for(watched, claim)
        self._next_sweep = 0

    def _begin_sweep(self, watched: _Watched) -> None:
        if self._own_result(read_claim(watched.claim)):
            return  # a note now would change the time at which it seems to have ended
        note_stop(watched.claim)
        claim = read_claim(watched.claim)
        if self._own_result(claim) is None:
            watched.sweep = self._sweep_for(watched, claim)
            self._next_sweep = 0

    def _sweep_for(self, watched: _Watched, claim: Claim | None) -> Sweep:
        outputs = {os.path.realpath(watched.log)}
        if claim and claim.pipe:
            outputs.add(f"pipe:[{claim.pipe}]")
        deadline = time.monotonic() + self._grace
        return Sweep(watched.marker, outputs, deadline, watched.pid, claim.pid if claim else None)

    def _look_at(self, slow: list[_Watched]) -> None:
        began = time.monotonic()
        for watched in slow:
            if watched.alive and watched.pidfd is None and _has_ended(watched):
                self._wrapper_ended(watched)
        sweeping = [watched for watched in self._watched.values() if watched.sweep]
        # A second look, since a process shows no environment in the instant that it starts a program.
        for watched in self._advance(self._advance(sweeping)):
            self._report(watched, self._swept(watched))
        now = time.monotonic()
        pause = min(_POLL_SECONDS, (now - self._last_spawn) / 4)  # short tasks are noticed soon
        self._next_sweep = now + max(pause, 4 * (now - began))

    def _advance(self, sweeping: list[_Watched]) -> list[_Watched]:
        """Those of which nothing was found."""
        if not sweeping:
            return []
        census, markers = Census(), {watched.marker for watched in self._watched.values()}
        return [
            watched
            for watched in sweeping
            if watched.sweep
            and not watched.sweep.advance(census, watched.pid if watched.alive else None, markers)
        ]

    def _swept(self, watched: _Watched) -> Outcome:
        if watched.vanished:
            return Outcome(State.LOST, self._clock.now(), reason="its process vanished without an exit code")
        claim = read_claim(watched.claim)
        return Outcome(State.KILLED, self._clock.now(), claim.exit_code if claim else None)

    def _own_result(self, claim: Claim | None) -> Outcome | None:
        if claim is None or claim.exit_code is None or claim.stopped:
            return None
        ago = max(0, time.time() - claim.written) * self._clock.speed
        return _exited(claim.exit_code, self._clock.now() - ago)

    def _report(self, watched: _Watched, outcome: Outcome) -> None:
        del self._watched[watched.key]
        if outcome.state is not State.SUCCEEDED:
            # The record is left for retention: the next engine needs it if this one cannot commit.
            outcome = ServerWorkRecord(Path(watched.claim)).correct(outcome)
        self._ended.append((watched.key, outcome))
        if outcome.state is not State.SUCCEEDED and not outcome.never_began:
            self._reserve.release_if_full()  # this may be the task that filled the disk
        with suppress(OSError):
            if watched.adopted:
                for scratch in Path(watched.claim).parent.glob(f"{watched.marker}.*.job"):
                    scratch.unlink()
            elif watched.scratch:
                os.unlink(watched.scratch)


def _folders_of(watched: _Watched) -> tuple[tuple[str, bool], ...]:
    """Each with whether it is shared. Claims never are: the wrapper creates them under the task's umask."""
    return (watched.claim.rpartition("/")[0], False), (watched.log.rpartition("/")[0], watched.shared)


def _has_ended(watched: _Watched) -> bool:
    assert watched.pid
    if not watched.child:
        return not is_wrapper(watched.pid, watched.claim)
    # Not by its arguments, which a process that has only just been spawned does not show yet.
    try:
        return os.waitid(os.P_PID, watched.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except (AttributeError, ChildProcessError):
        return birth_of(watched.pid) is None


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return "its parameters and its environment together are larger than this machine allows"
    return str(error)


def _reap(pid: int) -> int | None:
    """None if the system has done it, as it does for an engine that was started with SIGCHLD ignored."""
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:
        return None


def _exited(code: int, at: float) -> Outcome:
    reason = None
    if code - 128 in (signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV):
        reason = f"exit code {code}, which usually means {signal.Signals(code - 128).name}"
    return Outcome(State.FAILED if code else State.SUCCEEDED, at, code, reason)
