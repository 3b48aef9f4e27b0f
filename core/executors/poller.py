"""Runs the attempts of checks. Between probes one holds no slot, no process and no thread."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from heapq import heappop, heappush
from queue import Empty, SimpleQueue

from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.polls import Finding, Poll, Reading, deadline_of
from dawnline.core.dispatch.states import Cause, State
from dawnline.core.errors import UnreachableError, UsageError
from dawnline.core.executors.log_files import make_folder, open_log
from dawnline.core.project.durations import format_duration
from dawnline.core.project.wall_clock import local_time
from dawnline.core.store import chunks, lease, polls
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.doorbell import ring
from dawnline.core.store.snapshot import Viewer
from dawnline.core.tasks.check.batch import Batch, batch_for
from dawnline.core.tasks.check.targets import check_of, described
from dawnline.core.tasks.job import Job

_log = logging.getLogger("dawnline.core.engine")
_SAVE_SECONDS = 0.5  # so many probes can share one commit
_LOOK_SECONDS = 1.0  # the clock may be set while we wait


@dataclass(slots=True, eq=False)
class _Check:
    job: Job
    log: str
    poll: Poll
    probing: bool = False
    extra: bool = False
    slow: bool = False  # its last probe timed out, so it must not hold up others


Lane = tuple[str | None, float, bool]  # a connection, a time limit, and whether its probes may be slow


class Poller:
    """One thread owns all that is here; the public methods only pass it messages.

    Each lane has a thread for as long as it has probes to run, so a server that hangs delays no other.
    """

    def __init__(self, viewer: Viewer, epoch: int) -> None:
        self._viewer, self._clock, self._epoch = viewer, viewer.clock, epoch
        self.ended: SimpleQueue[tuple[int, int, Outcome]] = SimpleQueue()  # key, attempt, outcome
        self._inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._checks: dict[int, _Check] = {}
        self._timers: list[tuple[float, int]] = []
        self._waiting: dict[Lane, list[_Check]] = {}
        self._busy: dict[Lane, Batch] = {}
        self._unsaved: dict[int, Poll] = {}
        self._unwritten: dict[str, bytes] = {}  # lines of logs
        self._concluded: list[tuple[int, int, Outcome]] = []
        self._next_save = 0.0
        self._thread = threading.Thread(target=self._run, name="poller", daemon=True)

    def start(self, attempt: Attempt, job: Job, poll: Poll | None = None) -> None:
        """`poll` is how far an earlier engine had come."""
        if self._thread.ident is None:
            self._thread.start()
        self._inbox.put(partial(self._take_on, attempt, job, poll))

    def stop(self, key: int) -> None:
        self._inbox.put(partial(self._drop, key))

    def hurry(self, key: int) -> None:
        self._inbox.put(partial(self._hurry, key))

    def close(self) -> None:
        if self._thread.is_alive():
            self._inbox.put(None)
            self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                if not self._take_messages():
                    break
                self._start_due_probes()
                self._save()
            except Exception:  # or every check would show as running, with nothing left to poll it
                _log.exception("checks could not be polled")
        for batch in self._busy.values():
            batch.abort()
        self._next_save = 0
        self._save()

    def _take_messages(self) -> bool:
        """Sleeps until there is something to do. False once it is closed."""
        pauses = [_LOOK_SECONDS if self._checks else 3600]
        if self._timers:
            pauses.append((self._timers[0][0] - self._clock.now()) / self._clock.speed)
        if self._unsaved:
            pauses.append(self._next_save - time.monotonic())
        pause = max(0, min(pauses))
        with suppress(Empty):
            while message := self._inbox.get(timeout=pause):
                message()
                pause = 0
            return False
        return True

    def _take_on(self, attempt: Attempt, job: Job, poll: Poll | None) -> None:
        task, is_new = check_of(job), poll is None
        if poll is None:
            deadline = deadline_of(task, job.scheduled, job.node.timezone, attempt.started)
            poll = Poll(attempt.instance, attempt.number, _described(job), deadline, attempt.started)
            if attempt.cause is Cause.RETRY:
                self._carry_over_failures(poll)
        check = self._checks[poll.instance] = _Check(job, str(attempt.log), poll)
        if is_new:
            until = f"until {local_time(poll.deadline, job.node.timezone):%Y-%m-%d %H:%M:%S}"
            limit = f" or {task.max_checks} probes" * bool(task.max_checks)
            pace = f"every {format_duration(task.every)}, {until}{limit}"
            pace = pace if poll.deadline > attempt.started else "its deadline has passed, so it probes once"
            self._write(check, f"waiting for {poll.waits_for}: {pace}")
        self._note(check)

    def _carry_over_failures(self, poll: Poll) -> None:
        """Count on from the last attempt, or a check with short attempts would never be reported."""
        with suppress(UnreachableError), self._viewer.database.read() as connection:
            before = polls.by_instances(connection, [poll.instance]).get(poll.instance)
            if before and before.failed_probes:
                poll.failed_probes = before.failed_probes
                poll.detail = before.detail

    def _drop(self, key: int) -> None:
        if check := self._checks.pop(key, None):
            self._write(check, "stopped")
            self._unsaved[key] = copy(check.poll)

    def _hurry(self, key: int) -> None:
        if (check := self._checks.get(key)) and not check.probing:
            check.extra = True
            self._enqueue(check)

    def _enqueue(self, check: _Check) -> None:
        task, check.probing = check_of(check.job), True
        lane = task.connection, task.probe_timeout, check.slow or task.sql is not None
        self._waiting.setdefault(lane, []).append(check)

    def _start_due_probes(self) -> None:
        now = self._clock.now()
        while self._timers and self._timers[0][0] <= now:
            due, key = heappop(self._timers)
            if (check := self._checks.get(key)) and check.poll.next_at == due and not check.probing:
                self._enqueue(check)
        for lane in self._waiting.keys() - self._busy.keys():
            if due_now := [each for each in self._waiting.pop(lane) if self._is_live(each)]:
                # With the newest definitions, so that a deploy can mend a connection under a waiting check.
                batch = self._busy[lane] = batch_for(self._refreshed(due_now[0].job))
                threading.Thread(
                    target=self._probe, args=(lane, batch, due_now), name="lane", daemon=True
                ).start()

    def _refreshed(self, job: Job) -> Job:
        with suppress(UnreachableError), self._viewer.look() as look:
            name, live = check_of(job).connection or "", look.catalog.settings
            if (
                name in live.connections
                and live.connections[name].type == job.settings.connections[name].type
            ):
                return replace(job, settings=live)
        return job

    def _probe(self, lane: Lane, batch: Batch, checks: list[_Check]) -> None:
        """On the lane's thread."""
        left = {id(check.job): check for check in checks}
        try:
            for job, reading in batch.probe([check.job for check in checks]):
                self._inbox.put(partial(self._read, left.pop(id(job)), reading, self._clock.now()))
        except Exception as error:
            failed = Reading(Finding.COULD_NOT_TELL, f"the probe failed: {type(error).__name__}")
            while left:
                self._inbox.put(partial(self._read, left.popitem()[1], failed, self._clock.now()))
        self._inbox.put(partial(self._free, lane, list(left.values())))

    def _free(self, lane: Lane, left: list[_Check]) -> None:
        del self._busy[lane]
        self._waiting[lane] = [*left, *self._waiting.get(lane, ())]

    def _read(self, check: _Check, reading: Reading, at: float) -> None:
        if self._is_live(check):
            check.poll.take(reading, check_of(check.job), at, extra=check.extra)
            self._write(
                check, f"{'extra probe' if check.extra else f'probe {check.poll.probes}'}  {check.poll.seen}"
            )
            check.probing, check.extra, check.slow = False, False, reading.timed_out
            self._note(check)

    def _note(self, check: _Check) -> None:
        poll = check.poll
        self._unsaved[poll.instance] = copy(poll)
        if poll.next_at is not None:
            heappush(self._timers, (poll.next_at, poll.instance))
            return
        del self._checks[poll.instance]
        outcome = Outcome(State.SUCCEEDED, poll.probed or self._clock.now())
        if poll.finding is not Finding.READY:
            outcome = replace(outcome, state=State.FAILED, reason=poll.failure)
            self._write(check, poll.failure)
        self._concluded.append((poll.instance, poll.attempt, outcome))

    def _save(self) -> None:
        if self._unsaved and (self._concluded or time.monotonic() >= self._next_save):
            self._next_save = time.monotonic() + _SAVE_SECONDS
            with suppress(UnreachableError):  # the engine will say so, and this is tried again
                with self._viewer.database.write() as connection:
                    if lease.read(connection).epoch == self._epoch:
                        polls.save(connection, self._unsaved.values())
                        for log, lines in self._unwritten.items():
                            chunks.append(connection, log, lines)
                self._unsaved, self._unwritten = {}, {}
        if self._concluded:
            while self._concluded:
                self.ended.put(self._concluded.pop())
            ring(self._viewer.folder.doorbell)

    def _is_live(self, check: _Check) -> bool:
        return self._checks.get(check.poll.instance) is check

    def _write(self, check: _Check, text: str) -> None:
        """A full disk must not stop a check."""
        shared = check.job.settings.state_group is not None
        now = local_time(self._clock.now(), check.job.node.timezone)
        line = f"{now:%H:%M:%S}  {text}\n".encode(errors="backslashreplace")
        if self._viewer.database.is_shared:  # an engine on another machine may go on with it
            self._unwritten[check.log] = self._unwritten.get(check.log, b"") + line
            return
        path = f"{self._viewer.folder.path}/{check.log}"
        with suppress(OSError):
            make_folder(os.path.dirname(path), shared=shared)
            with open(open_log(path, shared=shared), "ab", buffering=0) as log:
                log.write(line)


def _described(job: Job) -> str:
    try:
        return described(job)
    except UsageError as error:  # its probes will say the same
        return f"what cannot be named ({error})"
