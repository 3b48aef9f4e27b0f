"""Runs the attempts of checks. Between two probes, a check holds no slot, no process and no thread."""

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
from typing import NamedTuple

from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import UnreachableError, UsageError
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.executors.local.log_files import make_folder, open_log
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.polls import STOPPED_BY_PAUSE, Poll, ProbeOutcome, ProbeStatus, deadline_of
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.store import attempts, lease, log_chunks, polls
from dawnline.core.store.doorbell import ring
from dawnline.core.store.snapshot import Store
from dawnline.core.tasks.check.batch import ProbeBatch, batch_for
from dawnline.core.tasks.check.targets import check_of, describe_target, has_unsafe_data

_log = logging.getLogger("dawnline.core.engine")
_SAVE_SECONDS = 0.5  # The results of all probes within this period are saved in one commit.
_LONGEST_SLEEP_SECONDS = 1.0  # Sleep briefly, because the system's clock may be changed meanwhile.
_IDLE_SLEEP_SECONDS = 3600


@dataclass(slots=True, eq=False)
class _RunningCheck:
    job: Job
    log: str
    poll: Poll
    is_probing: bool = False
    is_extra_probe: bool = False  # A person asked for this probe.
    is_slow: bool = False  # Its last probe timed out, so it must not delay other checks.


class _ProbeGroup(NamedTuple):
    """Identifies the checks that can be probed in one batch."""

    connection: str | None
    time_limit: float
    may_be_slow: bool


class CheckPoller:
    """Probes each check on time, until it passes or gives up.

    One thread owns all the state here, and the public methods only send it messages. Each group of
    checks has its own thread while it has probes to run, so a server that hangs delays no other server.
    """

    def __init__(self, store: Store, epoch: int) -> None:
        self._store = store
        self._clock = store.clock
        self._epoch = epoch
        # The checks that have ended, each as (instance key, attempt number, outcome).
        self.ended: SimpleQueue[tuple[int, int, Outcome]] = SimpleQueue()
        self._inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()  # None ends the thread
        self._checks: dict[int, _RunningCheck] = {}
        self._timers: list[tuple[float, int]] = []  # a heap of due times and keys
        self._waiting: dict[_ProbeGroup, list[_RunningCheck]] = {}
        self._batches: dict[_ProbeGroup, ProbeBatch] = {}  # the batches that are running
        self._unsaved_polls: dict[int, Poll] = {}
        self._unsaved_logs: dict[str, bytes] = {}
        self._unreported: list[tuple[int, int, Outcome]] = []  # These go to `ended` after the next save.
        self._next_save = 0.0
        self._thread = threading.Thread(target=self._run, name="poller", daemon=True)

    def start(self, attempt: Attempt, job: Job, poll: Poll | None = None) -> None:
        """Begin to poll. Pass `poll` to continue from where an earlier engine stopped."""
        if self._thread.ident is None:
            self._thread.start()
        self._inbox.put(partial(self._add, attempt, job, poll))

    def stop(self, key: int) -> None:
        self._inbox.put(partial(self._remove, key))

    def hurry(self, key: int) -> None:
        """Make an extra probe now."""
        self._inbox.put(partial(self._queue_extra_probe, key))

    def close(self) -> None:
        if self._thread.is_alive():
            self._inbox.put(None)
            self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                if not self._handle_messages():
                    break
                self._start_due_probes()
                self._save()
            except Exception:  # If this thread ended, every check would show as running for ever.
                _log.exception("checks could not be polled")
        for batch in self._batches.values():
            batch.abort()
        self._next_save = 0
        self._save()

    def _handle_messages(self) -> bool:
        """Sleep until there is something to do, and handle all messages. Return False after `close`."""
        pauses = [_LONGEST_SLEEP_SECONDS if self._checks else _IDLE_SLEEP_SECONDS]
        if self._timers:
            pauses.append((self._timers[0][0] - self._clock.now()) / self._clock.speed)
        if self._unsaved_polls:
            pauses.append(self._next_save - time.monotonic())
        pause = max(0, min(pauses))
        with suppress(Empty):
            while message := self._inbox.get(timeout=pause):
                message()
                pause = 0
            return False
        return True

    def _add(self, attempt: Attempt, job: Job, poll: Poll | None) -> None:
        check = _RunningCheck(job, str(attempt.log), poll or self._new_poll(attempt, job))
        self._checks[check.poll.instance] = check
        if poll is None:
            self._write_log(
                check, f"waiting for {check.poll.waits_for}: {_describe_plan(check, attempt.started)}"
            )
        self._schedule_or_end(check)

    def _new_poll(self, attempt: Attempt, job: Job) -> Poll:
        try:
            waits_for = describe_target(job)
        except UsageError as error:  # Its probes will report the same error.
            waits_for = f"an object whose name cannot be filled in ({error})"
        deadline = deadline_of(check_of(job), job.scheduled, job.node.timezone, attempt.started)
        if check_of(job).sql and has_unsafe_data(job):
            deadline = attempt.started  # The first probe reports the cause, and ends the attempt.
        poll = Poll(attempt.instance, attempt.number, waits_for, deadline, attempt.started)
        if attempt.cause is AttemptCause.RETRY:
            self._carry_over_failures(poll)
        if attempt.number > 1:
            self._continue_after_pause(poll, attempt)
        return poll

    def _continue_after_pause(self, poll: Poll, attempt: Attempt) -> None:
        """Keep the limits of an attempt that a pause stopped. Otherwise a daily window would reset them."""
        with suppress(UnreachableError), self._store.database.read() as connection:
            previous = polls.by_instances(connection, [poll.instance]).get(poll.instance)
            if previous is None or previous.attempt != attempt.number - 1:
                return
            for earlier in attempts.of_instance(connection, poll.instance):
                is_same_try = earlier.number == previous.attempt and earlier.request == attempt.request
                if is_same_try and earlier.finished and (earlier.reason or "").startswith(STOPPED_BY_PAUSE):
                    poll.continue_after_pause(previous, attempt.started - earlier.finished)

    def _carry_over_failures(self, poll: Poll) -> None:
        """Continue the previous attempt's count of failed probes.

        Otherwise a check with short attempts never has enough failed probes to be reported.
        """
        with suppress(UnreachableError), self._store.database.read() as connection:
            previous = polls.by_instances(connection, [poll.instance]).get(poll.instance)
            if previous and previous.failed_probes:
                poll.failed_probes = previous.failed_probes
                poll.detail = previous.detail

    def _remove(self, key: int) -> None:
        if check := self._checks.pop(key, None):
            self._write_log(check, "stopped")
            self._unsaved_polls[key] = copy(check.poll)

    def _queue_extra_probe(self, key: int) -> None:
        check = self._checks.get(key)
        if check and not check.is_probing:
            check.is_extra_probe = True
            self._queue_probe(check)

    def _queue_probe(self, check: _RunningCheck) -> None:
        check.is_probing = True
        task = check_of(check.job)
        group = _ProbeGroup(task.connection, task.probe_timeout, check.is_slow or task.sql is not None)
        self._waiting.setdefault(group, []).append(check)

    def _start_due_probes(self) -> None:
        now = self._clock.now()
        while self._timers and self._timers[0][0] <= now:
            due, key = heappop(self._timers)
            check = self._checks.get(key)
            if check and check.poll.next_at == due and not check.is_probing:
                self._queue_probe(check)
        for group in self._waiting.keys() - self._batches.keys():
            checks = [check for check in self._waiting.pop(group) if self._is_running(check)]
            if checks:
                batch = batch_for(self._with_live_settings(checks[0].job))
                self._batches[group] = batch
                threading.Thread(
                    target=self._run_batch, args=(group, batch, checks), name="probe batch", daemon=True
                ).start()

    def _with_live_settings(self, job: Job) -> Job:
        """Use the live version's connection, so that a deploy can fix it while a check waits."""
        with suppress(UnreachableError), self._store.snapshot() as snapshot:
            live = snapshot.catalog.settings
            connection = live.connections.get(check_of(job).connection or "")
            if connection and connection.type == job.settings.connections[connection.name].type:
                return replace(job, settings=live)
        return job

    def _run_batch(self, group: _ProbeGroup, batch: ProbeBatch, checks: list[_RunningCheck]) -> None:
        """Probe the checks, and send the outcomes as messages. This runs on the group's own thread."""
        not_probed = {id(check.job): check for check in checks}
        try:
            for job, outcome in batch.probe([check.job for check in checks]):
                self._inbox.put(
                    partial(self._record_probe, not_probed.pop(id(job)), outcome, self._clock.now())
                )
        except Exception as error:
            failed = ProbeOutcome(ProbeStatus.COULD_NOT_TELL, f"the probe failed: {type(error).__name__}")
            for check in not_probed.values():
                self._inbox.put(partial(self._record_probe, check, failed, self._clock.now()))
            not_probed.clear()
        self._inbox.put(partial(self._end_batch, group, list(not_probed.values())))

    def _end_batch(self, group: _ProbeGroup, not_probed: list[_RunningCheck]) -> None:
        del self._batches[group]
        self._waiting[group] = [*not_probed, *self._waiting.get(group, ())]

    def _record_probe(self, check: _RunningCheck, outcome: ProbeOutcome, at: float) -> None:
        if not self._is_running(check):
            return
        check.poll.take(outcome, check_of(check.job), at, extra=check.is_extra_probe)
        label = "extra probe" if check.is_extra_probe else f"probe {check.poll.probes}"
        self._write_log(check, f"{label}  {check.poll.seen}")
        check.is_probing = False
        check.is_extra_probe = False
        check.is_slow = outcome.timed_out
        self._schedule_or_end(check)

    def _schedule_or_end(self, check: _RunningCheck) -> None:
        """Set a timer for the next probe, or end the attempt if there will be none."""
        poll = check.poll
        self._unsaved_polls[poll.instance] = copy(poll)
        if poll.next_at is not None:
            heappush(self._timers, (poll.next_at, poll.instance))
            return
        del self._checks[poll.instance]
        outcome = Outcome(State.SUCCEEDED, poll.probed or self._clock.now())
        if poll.finding is not ProbeStatus.READY:
            outcome = replace(outcome, state=State.FAILED, reason=poll.failure)
            self._write_log(check, poll.failure)
        self._unreported.append((poll.instance, poll.attempt, outcome))

    def _save(self) -> None:
        """Store the polls if it is time, and then tell the engine which attempts have ended."""
        if self._unsaved_polls and (self._unreported or time.monotonic() >= self._next_save):
            self._next_save = time.monotonic() + _SAVE_SECONDS
            with suppress(UnreachableError):  # The engine reports this, and the save is tried again.
                with self._store.database.write() as connection:
                    if lease.read(connection).epoch == self._epoch:
                        polls.save(connection, self._unsaved_polls.values())
                        for log, lines in self._unsaved_logs.items():
                            log_chunks.append(connection, log, lines)
                self._unsaved_polls = {}
                self._unsaved_logs = {}
        if self._unreported:
            while self._unreported:
                self.ended.put(self._unreported.pop())
            ring(self._store.folder.doorbell)

    def _is_running(self, check: _RunningCheck) -> bool:
        return self._checks.get(check.poll.instance) is check

    def _write_log(self, check: _RunningCheck, text: str) -> None:
        """Add a line to the check's log. Errors are ignored, because a full disk must not stop a check."""
        now = local_time(self._clock.now(), check.job.node.timezone)
        line = f"{now:%H:%M:%S}  {text}\n".encode(errors="backslashreplace")
        if self._store.database.is_shared:  # An engine on another machine may continue this log.
            self._unsaved_logs[check.log] = self._unsaved_logs.get(check.log, b"") + line
            return
        shared = check.job.settings.state_group is not None
        path = f"{self._store.folder.path}/{check.log}"
        with suppress(OSError):
            make_folder(os.path.dirname(path), shared=shared)
            with open(open_log(path, shared=shared), "ab", buffering=0) as log:
                log.write(line)


def _describe_plan(check: _RunningCheck, started: float) -> str:
    """Say how often a new attempt will probe, and when it will give up."""
    if check.poll.deadline <= started:
        return "its deadline has passed, so it probes once"
    task = check_of(check.job)
    deadline = local_time(check.poll.deadline, check.job.node.timezone)
    plan = f"every {format_duration(task.every)}, until {deadline:%Y-%m-%d %H:%M:%S}"
    return f"{plan} or {count(task.max_checks, 'probe')}" if task.max_checks else plan
