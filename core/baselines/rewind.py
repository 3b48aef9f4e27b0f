"""Works out how an instance stood at an earlier time."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Protocol

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.requests import Verb
from dawnline.core.dispatch.states import FINISHED, PENDING, Cause, Hold, State


class PastAttempt(Protocol):
    @property
    def state(self) -> State: ...
    @property
    def cause(self) -> Cause: ...
    @property
    def request(self) -> int | None: ...
    @property
    def started(self) -> float: ...
    @property
    def finished(self) -> float | None: ...


class PastOperation(NamedTuple):
    """An operation that changed an instance."""

    at: float
    request: int
    verb: Verb


def rewind(
    instance: Instance,
    attempts: Sequence[PastAttempt],
    operations: Sequence[PastOperation],
    at: float,
    retry_delay: float,
) -> Instance:
    """Return the instance as it stood then. Its attempts and operations are given oldest first."""
    begun = [attempt for attempt in attempts if attempt.started <= at]
    later = attempts[len(begun) :]
    if not later and instance.state in FINISHED and (instance.finished or 0) <= at:
        return instance
    then = Instance(instance.key, instance.node_number, instance.scheduled, instance.day, instance.scheduled)
    then.dry_run = instance.dry_run
    then.attempts = len(begun)
    if any(start <= at < end for start, end in frozen_periods(instance, operations)):
        then.hold = instance.hold or Hold.FREEZE
    since = (-inf, 0)
    if begun:
        last = begun[-1]
        then.started = last.started
        if last.finished is None or last.finished > at:
            then.state = State.RUNNING
            then.hold = None
            return then
        next_cause = later[0].cause if later else instance.cause
        is_retried = next_cause is Cause.RETRY and bool(later or instance.state not in FINISHED)
        if last.state is State.FAILED and is_retried:
            then.cause = Cause.RETRY
            then.due = last.finished + retry_delay
        else:
            then.state = last.state
            then.finished = last.finished
        since = (last.started, last.request or 0)
    for operation in operations:
        if (operation.at, operation.request) > since and operation.at <= at:
            _repeat(operation, then)
    return then


def frozen_periods(instance: Instance, operations: Sequence[PastOperation]) -> list[tuple[float, float]]:
    """Return when the instance was frozen. With no operation that froze it, it was frozen from the start."""
    periods: list[tuple[float, float]] = []
    start: float | None = None
    for operation in operations:
        if operation.verb in (Verb.FREEZE, Verb.PAUSE) and start is None:
            start = operation.at
        elif operation.verb in (Verb.UNFREEZE, Verb.RESUME):
            periods.append((-inf if start is None else start, operation.at))
            start = None
        elif operation.verb is Verb.MARK_SUCCESS and start is not None:
            periods.append((start, operation.at))
            start = None
    if instance.hold:
        periods.append((-inf if start is None else start, inf))
    return periods


def _repeat(operation: PastOperation, instance: Instance) -> None:
    if operation.verb is Verb.RERUN:
        instance.reopen(Cause.RERUN)
        instance.due = instance.scheduled
    elif operation.verb is Verb.MARK_SUCCESS:
        instance.close(State.SUCCEEDED, max(operation.at, instance.finished or 0))
    elif operation.verb is Verb.KILL and instance.state in PENDING:
        instance.close(State.KILLED, operation.at)
