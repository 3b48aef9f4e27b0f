"""Defines an instance as it is stored, and the changes of state that it can go through."""

import json
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from dawnline.core.common.durations import format_duration
from dawnline.core.model.definitions import Node, RetryReason
from dawnline.core.model.instance_keys import run_of
from dawnline.core.model.states import ACTIVE, AttemptCause, FreezeReason, SkipReason, State, StopReason

COULD_NOT_START = "could not start: "  # It begins the reason of an attempt that failed before its task began.
COULD_NOT_START_AGAIN = "could not start again: "  # the same, if an earlier attempt did begin the task
WARNING = "warning: "  # It begins the reason of an attempt that succeeded with a warning.
# An attempt has a value of this name if it must rebuild its table. No parameter can have such a name.
FULL_REFRESH = "dawnline.full_refresh"


def is_warning(state: State, reason: str | None) -> bool:
    """Return whether an instance or an attempt has succeeded with a warning."""
    return reason is not None and state is State.SUCCEEDED and reason.startswith(WARNING)


@dataclass(frozen=True, slots=True)
class Outcome:
    """Says how an attempt ended."""

    state: State  # KILLED if it was stopped before it ended by itself
    at: float
    exit_code: int | None = None
    reason: str | None = None
    # The task certainly never started, or it is a check that a pause has stopped. Another attempt is safe.
    never_began: bool = False
    # The work may still be running. A pending kill, rerun or mark-success must not be treated as done.
    may_still_run: bool = False
    result: str | None = None  # what the task returned, as `Attempt.result` stores it


@dataclass(slots=True)
class Instance:
    """One node at one scheduled time, or in one triggered run. An item of a loop is an instance too.

    A triggered instance's `scheduled` is the time of the call. An item has the time and day of its loop.
    """

    key: int
    node_number: int
    scheduled: int
    day: date
    due: float  # the scheduled time, unless it was started early or waits to be retried
    state: State = State.WAITING
    hold: FreezeReason | None = None  # why it is frozen
    dry_run: SkipReason | None = None  # why it is skipped
    cause: AttemptCause = AttemptCause.SCHEDULE  # of its next attempt, or of the one that runs
    stop: StopReason | None = None  # why its running attempt is being stopped
    attempts: int = 0
    retries_used: int = 0
    started: float | None = None
    finished: float | None = None
    exit_code: int | None = None
    reason: str | None = None  # why it ended as it did, if the exit code does not say
    values: str | None = None  # its parameter values as JSON, fixed by its first attempt
    backfill: int | None = None  # the backfill that it belongs to
    request: int | None = None  # the last request that changed it
    revision: int = 0  # It rises with each change that makes a preview out of date.
    items: int | None = None  # for a loop: how many items its last attempt has
    items_to_repeat: str | None = None  # for a loop: what its next attempt repeats; see scheduling/loops.py
    position: int | None = None  # for an item: its place in the list; None if it has left the list
    loop: int | None = None  # for an item: the key of its loop
    item: str | None = None  # for an item: its value
    # The parameters of its triggered run as JSON, as the caller gave them. It may also hold FULL_REFRESH.
    given: str | None = None

    @property
    def run(self) -> int | None:
        """The number of the triggered run that it belongs to."""
        return run_of(self.key if self.loop is None else self.loop)

    @property
    def is_running_loop(self) -> bool:
        """Whether it is active only through its items. It then has no process, and takes no slot."""
        return self.items is not None and self.state in ACTIVE

    @property
    def has_run(self) -> bool:
        """Whether it has had an attempt, or has succeeded without being skipped."""
        return self.attempts > 0 or (self.state is State.SUCCEEDED and self.dry_run is None)

    @property
    def has_begun_work(self) -> bool:
        """Whether it has run, other than in attempts that all failed before the task began."""
        could_not_start = self.state is State.FAILED and (self.reason or "").startswith(COULD_NOT_START)
        return self.has_run and not (could_not_start and self.exit_code is None and not self.retries_used)

    @property
    def is_decided(self) -> bool:
        """Whether it has run, or a condition has skipped it. A deploy leaves such an instance as it is."""
        return self.has_run or self.dry_run is SkipReason.CONDITION

    @property
    def has_succeeded_by_itself(self) -> bool:
        """Whether it has succeeded, with or without a warning, and no person has marked it."""
        return self.state is State.SUCCEEDED and (not self.reason or is_warning(self.state, self.reason))

    @property
    def given_params(self) -> dict[str, str]:
        params: dict[str, str] = json.loads(self.given) if self.given else {}
        params.pop(FULL_REFRESH, None)
        return params

    @property
    def wants_full_refresh(self) -> bool:
        """Whether its next attempt is a full refresh. This lasts until the instance finishes."""
        return (
            self.given is not None and FULL_REFRESH in self.given and FULL_REFRESH in json.loads(self.given)
        )

    def set_full_refresh(self, is_wanted: bool) -> None:
        if is_wanted != self.wants_full_refresh:
            given = self.given_params
            if is_wanted:
                given[FULL_REFRESH] = "true"
            self.given = json.dumps(given) if given else None

    def copy(self) -> "Instance":
        return Instance(*_field_values(self))

    def begin(self, now: float) -> None:
        self.state = State.RUNNING
        self.attempts += 1
        self.started = now
        self.finished = self.exit_code = self.reason = self.items = None

    def uncount_attempt(self) -> None:
        """Forget the last attempt, because its task never started."""
        self.attempts -= 1
        if not self.attempts and self.loop is None:
            self.values = None

    def skip(self, now: float, reason: str) -> None:
        """Succeed without running, because a condition does not hold."""
        self.dry_run = SkipReason.CONDITION
        self.exit_code = self.items = None
        self.started = now
        self.close(State.SUCCEEDED, now, reason)

    def succeed_without_running(self, now: float) -> None:
        """Succeed with no process, as skipped instances and virtual nodes do."""
        self.started = now
        self.close(State.SUCCEEDED, now)

    def close(self, state: State, at: float, reason: str | None = None) -> None:
        self.state = state
        self.finished = at
        self.reason = reason
        self.revision += 1
        self.set_full_refresh(False)

    def reopen(self, cause: AttemptCause) -> None:
        self.state = State.WAITING
        self.cause = cause
        self.retries_used = 0
        if self.dry_run is SkipReason.CONDITION:
            self.dry_run = None
        self.started = self.finished = self.exit_code = self.reason = None

    def request_stop(self, why: StopReason, reason: str | None) -> None:
        """Ask for the running attempt to be stopped."""
        assert self.state in ACTIVE
        self.state = State.KILLING
        self.stop = why
        self.reason = reason

    def time_out(self, limit: float) -> None:
        self.request_stop(StopReason.TIMEOUT, f"timed out after {format_duration(limit)}")

    def verdict(self, outcome: Outcome) -> tuple[State, str | None]:
        """Return the state and the reason to record for the running attempt."""
        if outcome.may_still_run and self.stop is StopReason.TIMEOUT:
            return outcome.state, f"{self.reason}; {outcome.reason}"
        if outcome.state is not State.KILLED or outcome.never_began:
            return outcome.state, outcome.reason
        state = State.FAILED if self.stop is StopReason.TIMEOUT else State.KILLED
        return state, self.reason

    def end(self, outcome: Outcome, node: Node) -> None:
        """Apply the outcome of the running attempt: finish, or wait for a retry or a rerun."""
        _, reason = self.verdict(outcome)
        stop = self.stop
        timed_out = stop is StopReason.TIMEOUT and outcome.state is State.KILLED
        self.stop = None
        self.exit_code = outcome.exit_code
        may_retry = stop is not StopReason.KILL and self._has_retry_for(RetryReason.FAILURE, node)
        if outcome.may_still_run:
            self.close(outcome.state, outcome.at, reason)
        elif outcome.never_began and stop is None:
            self.state = State.WAITING
            self.started = None
        elif stop is StopReason.RERUN:
            self.reopen(AttemptCause.RERUN)
        elif stop is StopReason.MARK_SUCCESS:
            self.close(State.SUCCEEDED, outcome.at, self.reason)
        elif timed_out and self._has_retry_for(RetryReason.TIMEOUT, node):
            self._wait_for_retry(node, outcome.at, "timed out")
        elif timed_out:
            self.close(State.FAILED, outcome.at, self.reason)
        elif stop is StopReason.KILL and outcome.state is State.KILLED:
            # Do not raise the revision: a rerun that was previewed during the kill must stay valid.
            self.state = State.KILLED
            self.finished = outcome.at
            self.set_full_refresh(False)
        elif outcome.state is State.FAILED and may_retry:
            self._wait_for_retry(node, outcome.at, "failed")
        else:
            self.close(outcome.state, outcome.at, outcome.reason)

    def retries_after_kill(self, node: Node) -> bool:
        """Return whether it is being killed for a timeout, and will then be retried."""
        return self.stop is StopReason.TIMEOUT and self._has_retry_for(RetryReason.TIMEOUT, node)

    def _has_retry_for(self, reason: RetryReason, node: Node) -> bool:
        # A loop is not retried, because each of its items has had its own retries.
        return self.retries_used < node.retries and reason in node.retry_on and self.items is None

    def _wait_for_retry(self, node: Node, ended: float, how: str) -> None:
        self.state = State.WAITING
        self.cause = AttemptCause.RETRY
        self.due = ended + node.delay_before_retry(self.retries_used)
        self.retries_used += 1
        self.finished = None
        self.reason = f"attempt {self.attempts} {how}; retry {self.retries_used} of {node.retries}"


_field_values = attrgetter(*Instance.__slots__)
