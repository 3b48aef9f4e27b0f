"""Computes the state that an instance had at an earlier time, to show a forecast as it was then."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple, Protocol

from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.polls import STOPPED_BY_PAUSE
from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import FINISHED, PENDING, AttemptCause, FreezeReason, SkipReason, State
from dawnline.core.scheduling.loops import UNSUCCESSFUL_ITEMS


class PastAttempt(Protocol):
    """Lists the fields of an attempt that are needed to rewind its instance."""

    @property
    def state(self) -> State: ...
    @property
    def cause(self) -> AttemptCause: ...
    @property
    def request(self) -> int | None: ...
    @property
    def started(self) -> float: ...
    @property
    def finished(self) -> float | None: ...
    @property
    def reason(self) -> str | None: ...


def is_stopped_by_pause(attempt: PastAttempt) -> bool:
    """Return whether a pause ended the attempt. Then its instance went back to waiting."""
    return (attempt.reason or "").startswith(STOPPED_BY_PAUSE)


class PastOperation(NamedTuple):
    """Records an operation that changed an instance."""

    at: float
    request: int
    verb: OperationType


def rewind(
    instance: Instance,
    attempts: Sequence[PastAttempt],
    operations: Sequence[PastOperation],
    at: float,
    node: Node,
) -> Instance:
    """Return the instance as it was at `at`. Its attempts and operations are given oldest first."""
    begun = [attempt for attempt in attempts if attempt.started <= at]
    later = attempts[len(begun) :]
    if not later and instance.state in FINISHED and (instance.finished or 0) <= at:
        return instance
    rewound = Instance(
        instance.key, instance.node_number, instance.scheduled, instance.day, instance.scheduled
    )
    if instance.dry_run is not SkipReason.CONDITION:  # A condition was decided only later.
        rewound.dry_run = instance.dry_run
    rewound.given = instance.given
    rewound.loop = instance.loop
    rewound.item = instance.item
    rewound.position = instance.position
    if begun and instance.items is not None:
        rewound.items = instance.items
        rewound.items_to_repeat = UNSUCCESSFUL_ITEMS
    rewound.attempts = len(begun)
    rewound.retries_used = retries_among(begun)
    if any(start <= at < end for start, end in frozen_periods(instance, operations)):
        rewound.hold = instance.hold or FreezeReason.FREEZE
    last_start = (-inf, 0)  # the time and the request number of the last attempt that had begun
    if begun:
        last = begun[-1]
        rewound.started = last.started
        if last.finished is None or last.finished > at:
            rewound.state = State.RUNNING
            rewound.hold = None
            return rewound
        next_cause = later[0].cause if later else instance.cause
        is_retried = next_cause is AttemptCause.RETRY and bool(later or instance.state not in FINISHED)
        if last.state is State.FAILED and is_retried:
            rewound.cause = AttemptCause.RETRY
            rewound.due = last.finished + node.delay_before_retry(rewound.retries_used)
            rewound.retries_used += 1
        elif not is_stopped_by_pause(last):
            rewound.state = last.state
            rewound.finished = last.finished
        last_start = (last.started, last.request or 0)
    # Replay the operations that came after the last attempt began. The request number decides a tie.
    for operation in operations:
        if (operation.at, operation.request) > last_start and operation.at <= at:
            _replay(operation, rewound)
    return rewound


def rewind_item(
    item: Instance,
    attempts: Sequence[PastAttempt],
    operations: Sequence[PastOperation],
    at: float,
    node: Node,
    loop_attempt: PastAttempt,
) -> Instance:
    """Return the item as it was at `at`. `loop_attempt` is the last attempt that its loop had begun."""
    rewound = rewind(item, attempts, operations, at, node)
    starts = [attempt.started for attempt in attempts if attempt.started >= loop_attempt.started]
    if rewound.state in FINISHED and starts and at < starts[0] <= (loop_attempt.finished or inf):
        rewound = rewound.copy()
        rewound.reopen(loop_attempt.cause)  # That attempt of the loop had opened it again.
    return rewound


def retries_among(attempts: Sequence[PastAttempt]) -> int:
    """Return how many retries had been used when the last of these attempts began."""
    used = 0
    for before, attempt in pairwise(attempts):
        if attempt.cause is not AttemptCause.RETRY:
            used = 0
        elif before.state is State.FAILED:
            used += 1
    return used


def frozen_periods(instance: Instance, operations: Sequence[PastOperation]) -> list[tuple[float, float]]:
    """Return the start and end of each period in which the instance was frozen.

    If no operation began a period, the instance was created frozen, and the period starts at `-inf`.
    """
    periods: list[tuple[float, float]] = []
    start: float | None = None
    for operation in operations:
        if operation.verb in (OperationType.FREEZE, OperationType.PAUSE) and start is None:
            start = operation.at
        elif operation.verb in (OperationType.UNFREEZE, OperationType.RESUME):
            periods.append((-inf if start is None else start, operation.at))
            start = None
        elif operation.verb is OperationType.MARK_SUCCESS and start is not None:
            periods.append((start, operation.at))
            start = None
    if instance.hold:
        periods.append((-inf if start is None else start, inf))
    return periods


def _replay(operation: PastOperation, instance: Instance) -> None:
    if operation.verb is OperationType.RERUN:
        instance.reopen(AttemptCause.RERUN)
        instance.due = instance.scheduled
    elif operation.verb is OperationType.MARK_SUCCESS:
        instance.close(State.SUCCEEDED, max(operation.at, instance.finished or 0))
    elif operation.verb is OperationType.KILL and instance.state in PENDING:
        instance.close(State.KILLED, operation.at)
