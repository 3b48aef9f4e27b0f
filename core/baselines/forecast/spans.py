"""Divides an instance's time into spans for the key path chart: running, failed, or waiting and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise, takewhile
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.forecast.past_states import (
    PastAttempt,
    PastOperation,
    frozen_periods,
    is_stopped_by_pause,
    retries_among,
)
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause
from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, AttemptCause, State

_SHORTEST_WAIT_SECONDS = 1.0  # a shorter wait is not shown, because the engine needs a moment between tasks


class SpanKind(StrEnum):
    """Says what an instance did, or what it waited for, during a span."""

    RUNNING = "running"  # an attempt that succeeded, still runs, or is forecast
    FAILED = "failed"  # an attempt that failed, was killed or was lost
    PERSON = "person"  # it needed a rerun or another operation
    FROZEN = "frozen"
    PAUSED = "paused"  # a pause or a maintenance window held it
    RETRY = "retry"  # the delay before a retry
    NO_ENGINE = "no_engine"
    QUEUED = "queued"  # it waited for a slot, a lock or room under max_parallel
    CLOCK = "clock"  # its scheduled time had not come
    UNKNOWN = "unknown"  # nothing on record explains the wait, as with imported history


class Span(NamedTuple):
    """Holds one period of an instance's time."""

    kind: SpanKind
    start: float
    end: float


class _Period(NamedTuple):
    """Holds one possible reason for a wait. If `kind` is None, as while parents run, no span is shown."""

    kind: SpanKind | None
    start: float
    end: float


class _Gap(NamedTuple):
    """Holds the time before an attempt, or before the instance ends without one."""

    start: float
    end: float
    before: PastAttempt | None  # the attempt before the gap, if there is one
    after: PastAttempt | None  # the stored attempt after the gap, if there is one


@dataclass(frozen=True, slots=True)
class EngineHistory:
    """Holds what is on record about the engine, to explain waits."""

    now: float
    downtime: Sequence[tuple[float, float]]  # the start and end of each period with no engine
    runs: Sequence[float]  # the times of commands, such as `run`, that start an engine of their own
    deploys: Sequence[float]  # the times of deploys
    applied: Mapping[int, float]  # when each request was applied
    is_present: bool  # False when showing a past time, where queued instances look like waiting ones


@dataclass(frozen=True, slots=True)
class InstanceHistory:
    """Holds what is on record about one instance, and divides its time into spans."""

    node: Node
    instance: Instance
    ending: Instance  # the same instance at its end, whether that is real or forecast
    attempts: Sequence[PastAttempt]  # the attempts that have begun, oldest first
    operations: Sequence[PastOperation]
    parent_finishes: Sequence[float]  # every time at which a parent succeeded, or is forecast to
    engine: EngineHistory
    deployed: float  # when its node was added to the project
    pauses: Sequence[Pause] = ()  # the pauses and windows of its node, each with the time at which it ends

    def spans(self) -> list[Span]:
        """Return the spans in order, from when its parents were done until it finishes."""
        spans: list[Span] = []
        before: PastAttempt | None = None
        for attempt in self.attempts:
            spans += self._waits(before, attempt, attempt.started)
            spans.append(self._span_of(attempt))
            before = attempt
        finish = self.ending.finished or self.engine.now
        if self.ending.attempts > self.instance.attempts and self.ending.started is not None:
            spans += self._waits(before, None, self.ending.started)
            spans.append(Span(SpanKind.RUNNING, self.ending.started, finish))
        elif self.instance.state not in ACTIVE:
            spans += self._waits(before, None, finish)
        return spans

    def _span_of(self, attempt: PastAttempt) -> Span:
        now = self.engine.now
        is_active = attempt is self.attempts[-1] and self.instance.state in ACTIVE
        if attempt.finished is not None and not is_active:
            is_sound = attempt.state is State.SUCCEEDED or is_stopped_by_pause(attempt)
            kind = SpanKind.RUNNING if is_sound else SpanKind.FAILED
            return Span(kind, attempt.started, attempt.finished)
        if self.instance.state is State.KILLING:
            return Span(SpanKind.FAILED, attempt.started, now)
        return Span(SpanKind.RUNNING, attempt.started, self.ending.finished or now)

    def _waits(self, before: PastAttempt | None, after: PastAttempt | None, end: float) -> list[Span]:
        """Return the spans of the wait between two attempts. The wait is over at `end`."""
        due = min(self.instance.scheduled, self.instance.due, end)
        ready = max((finish for finish in self.parent_finishes if finish <= end), default=due)
        start = ready if before is None else before.finished or self.engine.now
        if before is None and due < self.deployed <= end:
            start = max(start, self.deployed)  # it cannot have waited before its node existed
        if end - start < _SHORTEST_WAIT_SECONDS:
            return []
        gap = _Gap(start, end, before, after)
        # Where two periods overlap, the earlier in this list explains the time.
        periods = [
            _Period(SpanKind.CLOCK if before is None else None, -inf, due),
            *self._periods_after_failure(gap),
            _Period(None, -inf, ready),
            *self._frozen_periods(),
            *self._periods_until_asked(gap),
            *self._retry_delay(gap),
            *self._paused_periods(gap),
            *self._downtime(gap),
            _Period(self._other_past_wait(gap), -inf, self.engine.now),
            _Period(SpanKind.QUEUED, -inf, inf),
        ]
        return _divide(start, end, periods)

    def _operations_in(self, gap: _Gap) -> list[PastOperation]:
        since = -inf if gap.before is None else gap.start
        return [each for each in self.operations if since <= each.at <= min(gap.end, self.engine.now)]

    def _asked_at(self, gap: _Gap) -> float:
        """Return when a person asked for the attempt that follows the gap, or `-inf` if nobody did."""
        next_attempt = gap.after or self.instance
        if (
            next_attempt.cause not in (AttemptCause.RERUN, AttemptCause.RUN, AttemptCause.BACKFILL)
            or next_attempt.request is None
        ):
            return -inf
        return self.engine.applied.get(next_attempt.request, -inf)

    def _is_retried(self, gap: _Gap) -> bool:
        """Return whether the gap began as the wait for an automatic retry."""
        if gap.after is None and self.instance.retries_after_kill(self.node):
            return True
        if gap.before is None or gap.before.state is not State.FAILED:
            return False
        verbs = [
            each.verb
            for each in self._operations_in(gap)
            if each.verb in (OperationType.KILL, OperationType.RERUN)
        ]
        if verbs:
            return verbs[0] is OperationType.KILL  # only an instance that still waits can be killed
        if gap.after:
            return gap.after.cause is AttemptCause.RETRY
        return self.instance.cause is AttemptCause.RETRY and self.instance.state in PENDING

    def _periods_after_failure(self, gap: _Gap) -> Iterator[_Period]:
        """Yield the periods in which the instance had ended, and so needed a person to go on."""
        kind: SpanKind | None = SpanKind.PERSON
        ended = None
        if gap.before is not None and not (self._is_retried(gap) or is_stopped_by_pause(gap.before)):
            ended = gap.start
            if gap.before.state is State.SUCCEEDED:
                kind = None
        for operation in self._operations_in(gap):
            if operation.verb is OperationType.KILL:
                ended = operation.at
                kind = SpanKind.PERSON
            elif operation.verb in (OperationType.RERUN, OperationType.MARK_SUCCESS) and ended is not None:
                yield _Period(kind, ended, operation.at)
                ended = None
        if ended is not None:
            is_still_ended = gap.after is None and self.instance.state in UNSUCCESSFUL
            yield _Period(kind, ended, self.engine.now if is_still_ended else self._asked_at(gap))

    def _frozen_periods(self) -> Iterator[_Period]:
        for start, end in frozen_periods(self.instance, self.operations):
            yield _Period(SpanKind.FROZEN, start, min(end, self.engine.now))

    def _periods_until_asked(self, gap: _Gap) -> Iterator[_Period]:
        """Yield the time until a person started the instance by hand, or unlinked it from a parent."""
        if gap.before is None and (gap.after or self.instance).cause is not AttemptCause.RERUN:
            yield _Period(SpanKind.PERSON, -inf, self._asked_at(gap))
        for operation in self._operations_in(gap):
            if operation.verb is OperationType.UNLINK:
                yield _Period(SpanKind.PERSON, -inf, operation.at)

    def _retry_delay(self, gap: _Gap) -> Iterator[_Period]:
        if self._is_retried(gap):
            is_pending = (
                gap.after is None and self.instance.cause is AttemptCause.RETRY and not self.instance.stop
            )
            earlier = list(takewhile(lambda attempt: attempt is not gap.after, self.attempts))
            delay = self.node.delay_before_retry(retries_among(earlier))
            due = self.instance.due if is_pending else gap.start + delay
            kills = (each.at for each in self._operations_in(gap) if each.verb is OperationType.KILL)
            yield _Period(SpanKind.RETRY, gap.start, min([due, *kills]))

    def _paused_periods(self, gap: _Gap) -> Iterator[_Period]:
        """Yield the pauses. If an attempt began in a window, that window did not exist at the time."""
        if self.ending.dry_run or (gap.after or self.instance).cause is AttemptCause.IMPORT:
            return
        for pause in self.pauses:
            assert pause.until is not None
            if not (pause.window and gap.after and pause.began <= gap.end < pause.until):
                yield _Period(SpanKind.PAUSED, pause.began, pause.until)

    def _downtime(self, gap: _Gap) -> Iterator[_Period]:
        """Yield the periods in which no engine was alive to start the instance."""
        if (gap.after or self.instance).cause is AttemptCause.IMPORT:
            return
        is_dispatched = gap.after is not None or self.instance.state is State.QUEUED
        for began, ended in self.engine.downtime:
            if gap.end < ended or (is_dispatched and ended >= self.engine.now):
                # The instance started or was queued during the downtime, so a command's engine was alive.
                runs = (run for run in self.engine.runs if began <= run <= gap.end)
                yield _Period(SpanKind.NO_ENGINE, began, max(runs, default=ended))
            else:
                yield _Period(SpanKind.NO_ENGINE, began, ended)

    def _other_past_wait(self, gap: _Gap) -> SpanKind:
        """Return the kind of a past wait that no other period explains."""
        can_queue = (self.node.takes_slot or self.node.max_parallel) and not self.instance.dry_run
        is_imported = (gap.after or self.instance).cause is AttemptCause.IMPORT
        is_waiting = gap.after is None and self.engine.is_present and self.instance.state is State.WAITING
        # If the wait ended at a deploy, that deploy may have removed a parent or changed the schedule.
        is_released = any(0 <= gap.end - deploy < _SHORTEST_WAIT_SECONDS for deploy in self.engine.deploys)
        if is_imported or is_waiting or is_released or not can_queue:
            return SpanKind.UNKNOWN
        return SpanKind.QUEUED


def _divide(start: float, end: float, periods: Sequence[_Period]) -> list[Span]:
    """Give each moment from start to end to the first period that covers it."""
    boundaries = {edge for period in periods for edge in (period.start, period.end) if start < edge < end}
    spans: list[Span] = []
    for left, right in pairwise(sorted({start, end, *boundaries})):
        kind = next(period.kind for period in periods if period.start <= left and right <= period.end)
        if kind is None:
            continue
        if spans and spans[-1].kind is kind and spans[-1].end == left:
            spans[-1] = spans[-1]._replace(end=right)
        else:
            spans.append(Span(kind, left, right))
    return [span for span in spans if span.end - span.start >= _SHORTEST_WAIT_SECONDS]
