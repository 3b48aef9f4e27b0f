"""The states of an instance, and the words that go with them. All are stored by value."""

from collections import Counter
from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"  # for its time, its parents, a thaw or an engine; holds nothing
    QUEUED = "queued"  # only a slot, a lock or room under max_parallel is missing
    RUNNING = "running"
    KILLING = "killing"  # told to stop, and something of it is still alive
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # its last attempt exited non-zero or timed out, and no retry is left
    KILLED = "killed"  # stopped by a person, and nothing of it is alive
    LOST = "lost"  # it vanished, and its outcome is unknown


PENDING = frozenset({State.WAITING, State.QUEUED})
ACTIVE = frozenset({State.RUNNING, State.KILLING})
OPEN = PENDING | ACTIVE
UNSUCCESSFUL = frozenset({State.FAILED, State.KILLED, State.LOST})
FINISHED = UNSUCCESSFUL | {State.SUCCEEDED}

CLOCK_TOLERANCE_SECONDS = 60  # a smaller step back is an ordinary correction of the clock


class DryRun(StrEnum):
    """Why an instance succeeds without doing its work."""

    CALENDAR = "calendar"  # its schedule or calendar leaves the day out; nothing makes it real
    BEFORE_DEPLOY = "before_deploy"  # it, or a new parent of it, falls before the node's first deploy
    CATCHUP = "catchup"  # missed during downtime, and the node's `catchup` passes over it


class Skip(StrEnum):
    SKIPPED = "skipped"


SKIPPED = Skip.SKIPPED
ShownState = State | Skip  # people see "skipped" where the store and the JSON say "succeeded" and `dry_run`


def shown_state(state: State, dry_run: DryRun | None) -> ShownState:
    return SKIPPED if dry_run and state is State.SUCCEEDED else state


def stored_counts(counts: Counter[ShownState]) -> Counter[State]:
    """Count skipped instances as succeeded, as the JSON and the metrics do."""
    stored: Counter[State] = Counter()
    for state, number in counts.items():
        stored[state if isinstance(state, State) else State.SUCCEEDED] += number
    return stored


class Hold(StrEnum):
    """Why an instance is frozen. Resuming a node thaws only what pausing it froze."""

    FREEZE = "freeze"
    PAUSE = "pause"


class Stop(StrEnum):
    """Why a running attempt is being stopped, which decides what its instance becomes."""

    KILL = "kill"
    TIMEOUT = "timeout"
    MARK_SUCCESS = "mark_success"
    RERUN = "rerun"


class Cause(StrEnum):
    """What led to an attempt."""

    SCHEDULE = "schedule"
    RETRY = "retry"
    RERUN = "rerun"
    RUN = "run"
    BACKFILL = "backfill"
    IMPORT = "import"  # it ran under another scheduler, and has no log
