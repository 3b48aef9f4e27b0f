"""Defines the states of an instance, and the reasons that go with them. All are stored by value."""

from collections import Counter
from enum import StrEnum


class State(StrEnum):
    """Says where an instance is in its life."""

    WAITING = "waiting"  # for its time, its parents, an unfreeze or an engine; it takes no slot or lock
    QUEUED = "queued"  # it is ready, and waits only for a slot, a lock or room under max_parallel
    RUNNING = "running"
    KILLING = "killing"  # it was told to stop, and some of its processes are still alive
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # its last attempt exited non-zero or timed out, and no retry is left
    KILLED = "killed"  # stopped by a person, and none of its processes is alive
    LOST = "lost"  # it vanished, and its outcome is unknown


PENDING = frozenset({State.WAITING, State.QUEUED})
ACTIVE = frozenset({State.RUNNING, State.KILLING})
OPEN = PENDING | ACTIVE
UNSUCCESSFUL = frozenset({State.FAILED, State.KILLED, State.LOST})
MARKED_AS_SUCCEEDED = "marked as succeeded"  # how the reason of such an instance begins
FINISHED = UNSUCCESSFUL | {State.SUCCEEDED}

CLOCK_TOLERANCE_SECONDS = 60  # If the clock goes back by less than this, that is an ordinary correction.


class SkipReason(StrEnum):
    """Says why an instance succeeds without doing its work."""

    CALENDAR = "calendar"  # its schedule or calendar leaves the day out; it can never be run
    BEFORE_DEPLOY = "before_deploy"  # it, or a new parent, was scheduled before its node's first deploy
    CATCHUP = "catchup"  # it was missed during downtime, and the node's `catchup` skips it
    CONDITION = "condition"  # its `when` or its `run_if` did not hold; a rerun decides that again


SKIP_REASONS = {
    SkipReason.CALENDAR: "its schedule or calendar leaves this day out",
    SkipReason.BEFORE_DEPLOY: "it falls before the node was deployed",
    SkipReason.CATCHUP: "it was missed during downtime",
    SkipReason.CONDITION: "its condition did not hold",
}


class SkippedState(StrEnum):
    """Holds the one state that is shown but never stored."""

    SKIPPED = "skipped"


SKIPPED = SkippedState.SKIPPED
# People see "skipped" where the store and the JSON say "succeeded" and `dry_run`.
ShownState = State | SkippedState


def shown_state(state: State, dry_run: SkipReason | None) -> ShownState:
    return SKIPPED if dry_run and state is State.SUCCEEDED else state


def stored_counts(counts: Counter[ShownState]) -> Counter[State]:
    """Count skipped instances as succeeded, as the JSON and the metrics do."""
    stored: Counter[State] = Counter()
    for state, number in counts.items():
        stored[state if isinstance(state, State) else State.SUCCEEDED] += number
    return stored


class FreezeReason(StrEnum):
    """Says why an instance is frozen. Resuming a node unfreezes only what pausing it froze."""

    FREEZE = "freeze"
    PAUSE = "pause"


class StopReason(StrEnum):
    """Says why a running attempt is being stopped, which decides the next state of its instance."""

    KILL = "kill"
    TIMEOUT = "timeout"
    MARK_SUCCESS = "mark_success"
    RERUN = "rerun"


class AttemptCause(StrEnum):
    """Says what led to an attempt."""

    SCHEDULE = "schedule"
    RETRY = "retry"
    RERUN = "rerun"
    RUN = "run"
    BACKFILL = "backfill"
    TRIGGER = "trigger"
    IMPORT = "import"  # it ran under another scheduler, and has no log
