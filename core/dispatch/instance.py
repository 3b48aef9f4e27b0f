"""An instance as it is stored, and the changes of state that it can go through."""

from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from dawnline.core.dispatch.states import ACTIVE, Cause, DryRun, Hold, State, Stop
from dawnline.core.project.definitions import Node
from dawnline.core.project.durations import format_duration

_NODE_BITS = 24


def instance_key(node_number: int, scheduled: int) -> int:
    """The number of the one instance that a node can have at an instant.

    An edge can so name a parent that is not stored, and keys sort by scheduled time.
    """
    return (scheduled << _NODE_BITS) | node_number


def split_key(key: int) -> tuple[int, int]:
    """The node's number and the scheduled instant."""
    return key & ((1 << _NODE_BITS) - 1), key >> _NODE_BITS


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an attempt ended."""

    state: State  # KILLED if it was stopped before it ended by itself
    at: float
    exit_code: int | None = None
    reason: str | None = None
    never_began: bool = False  # for certain, so its instance may wait for another
    may_live: bool = False  # nobody has seen it end, so nothing may follow from a request to stop it


@dataclass(slots=True)
class Instance:
    key: int
    node_number: int
    scheduled: int
    day: date
    due: float  # the scheduled time, unless it was started early or waits to be retried
    state: State = State.WAITING
    hold: Hold | None = None
    dry_run: DryRun | None = None
    cause: Cause = Cause.SCHEDULE  # of its next attempt, or of the one that runs
    stop: Stop | None = None
    attempts: int = 0
    retries_used: int = 0
    started: float | None = None
    finished: float | None = None
    exit_code: int | None = None
    reason: str | None = None  # why it ended as it did, where the exit code does not say
    values: str | None = None  # its parameter values as JSON, fixed by its first attempt
    backfill: int | None = None
    request: int | None = None  # the last one that changed it
    revision: int = 0  # rises whenever a preview of it would go stale

    @property
    def has_run(self) -> bool:
        """Whether it has really started, or stands as really done."""
        return self.attempts > 0 or (self.state is State.SUCCEEDED and self.dry_run is None)

    def copy(self) -> "Instance":
        return Instance(*_values(self))

    def begin(self, now: float) -> None:
        self.state = State.RUNNING
        self.attempts += 1
        self.started = now
        self.finished = self.exit_code = self.reason = None

    def pass_through(self, now: float) -> None:
        """Succeed with no process, as dry runs and virtual nodes do."""
        self.started = now
        self.close(State.SUCCEEDED, now)

    def close(self, state: State, at: float, reason: str | None = None) -> None:
        self.state, self.finished, self.reason = state, at, reason
        self.revision += 1

    def reopen(self, cause: Cause) -> None:
        self.state, self.cause, self.retries_used = State.WAITING, cause, 0
        self.started = self.finished = self.exit_code = self.reason = None

    def halt(self, why: Stop, reason: str | None) -> None:
        """Ask for the running attempt to be stopped."""
        assert self.state in ACTIVE
        self.state, self.stop, self.reason = State.KILLING, why, reason

    def time_out(self, limit: float) -> None:
        self.halt(Stop.TIMEOUT, f"timed out after {format_duration(limit)}")

    def verdict(self, outcome: Outcome) -> tuple[State, str | None]:
        """What the running attempt is recorded as, and why."""
        if outcome.may_live and self.stop is Stop.TIMEOUT:
            return outcome.state, f"{self.reason}; {outcome.reason}"
        if outcome.state is not State.KILLED:
            return outcome.state, outcome.reason
        return State.FAILED if self.stop is Stop.TIMEOUT else State.KILLED, self.reason

    def end(self, outcome: Outcome, node: Node) -> None:
        """Take the outcome of the running attempt."""
        _, reason = self.verdict(outcome)
        stop, self.stop = self.stop, None
        self.exit_code = outcome.exit_code
        if outcome.may_live:
            self.close(outcome.state, outcome.at, reason)
        elif outcome.never_began and stop is None:
            self.state, self.started = State.WAITING, None
        elif stop is Stop.RERUN:
            self.reopen(Cause.RERUN)
        elif stop is Stop.MARK_SUCCESS:
            self.close(State.SUCCEEDED, outcome.at, self.reason)
        elif stop is Stop.TIMEOUT and outcome.state is State.KILLED:
            self.close(State.FAILED, outcome.at, self.reason)
        elif stop is Stop.KILL and outcome.state is State.KILLED:
            # No new revision: a rerun previewed while it was dying still means what it said.
            self.state, self.finished = State.KILLED, outcome.at
        elif outcome.state is State.FAILED and stop is not Stop.KILL and self.retries_used < node.retries:
            self.state, self.cause = State.WAITING, Cause.RETRY
            self.retries_used += 1
            self.finished, self.due = None, outcome.at + node.retry_delay
            self.reason = f"attempt {self.attempts} failed; retry {self.retries_used} of {node.retries}"
        else:
            self.close(outcome.state, outcome.at, outcome.reason)


_values = attrgetter(*Instance.__slots__)
