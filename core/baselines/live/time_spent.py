"""Reads what an instance did from when it was ready until it succeeded, in the kinds of the causes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from math import inf

from dawnline.core.baselines.forecast.held_times import WEEK_SECONDS, HeldNodes
from dawnline.core.baselines.forecast.night_comparison import CauseKind, Success, TimeSpent
from dawnline.core.baselines.forecast.past_states import is_stopped_by_pause, rewind
from dawnline.core.baselines.forecast.spans import EngineHistory, InstanceHistory, Span, SpanKind
from dawnline.core.baselines.live.past_pauses import held_between
from dawnline.core.baselines.live.slot_waits import SlotWaitFinder
from dawnline.core.baselines.live.stored_successes import StoredSuccesses
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import split_key
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.timetable import is_left_out
from dawnline.core.store import downtime, past_operations
from dawnline.core.store.catalog import read_project
from dawnline.core.store.snapshot import Snapshot

_KINDS = {
    SpanKind.RUNNING: CauseKind.SLOW,
    SpanKind.FAILED: CauseKind.FAILED,
    SpanKind.RETRY: CauseKind.FAILED,
    SpanKind.PERSON: CauseKind.PERSON,
    SpanKind.FROZEN: CauseKind.PAUSED,
    SpanKind.PAUSED: CauseKind.PAUSED,
    SpanKind.NO_ENGINE: CauseKind.ENGINE,
    SpanKind.QUEUED: CauseKind.SLOT,
    SpanKind.CLOCK: CauseKind.ENGINE,
    SpanKind.UNKNOWN: CauseKind.ENGINE,
}
# These judge imported rows, which do not say why an instance waited.
_STARTUP_SECONDS = 10  # A scheduler may need this long to start a task, and its clocks may differ as much.
_LONGEST_RETRY_SECONDS = 600  # An attempt that follows a failure within this time counts as a retry.

Part = tuple[CauseKind, float]  # a kind, and its seconds


class TimeSpentReader:
    """Reads instances that are scheduled no earlier than `oldest`, and their ancestors."""

    def __init__(self, snapshot: Snapshot, successes: StoredSuccesses, oldest: Instance) -> None:
        self.slot_waits: dict[int, Span] = {}  # the longest wait of each instance that may be for a slot
        self._snapshot = snapshot
        self._successes = successes
        self._oldest = oldest
        self._wait_finder = SlotWaitFinder(snapshot)
        self._requests = past_operations.requests_affecting(snapshot.connection, [oldest])
        self._spent: dict[Success, TimeSpent] = {}

    def read(self, wanted: Collection[Success]) -> dict[Success, TimeSpent]:
        new = [success for success in wanted if success not in self._spent]
        self._successes.load_with_parents({success.key for success in new})
        for success in new:
            self._spent[success] = self._time_spent(success)
        return self._spent

    @cached_property
    def _engine(self) -> EngineHistory:
        snapshot = self._snapshot
        requests = self._requests
        periods = downtime.since(snapshot.connection, self._oldest.scheduled - 2 * 86400)
        if snapshot.engine.problem:
            periods.append((snapshot.lease.last_scheduled_at or 0, snapshot.now))
        deploys = [requests.applied[number] for number in requests.deploys]
        return EngineHistory(
            snapshot.now, periods, requests.runs, deploys, requests.applied, is_present=False
        )

    @cached_property
    def _held(self) -> HeldNodes:
        now = self._snapshot.now
        last_finish = max((timing.finish for timing in self._successes.forecast.values()), default=now)
        return held_between(self._snapshot, self._oldest.scheduled - WEEK_SECONDS, max(now, last_finish), now)

    def _time_spent(self, success: Success) -> TimeSpent:
        key = success.key
        instance = self._successes.instances[key]
        node = self._snapshot.catalog.nodes[instance.node_number]
        begun = [each for each in self._successes.attempts.get(key, ()) if each.started <= success.at]
        is_imported = bool(begun) and begun[0].cause is AttemptCause.IMPORT
        timing = self._successes.forecast.get(key)
        first_start = begun[0].started if begun else timing.start if timing else success.at
        parents_until = min(success.at, first_start + _STARTUP_SECONDS) if is_imported else first_start
        found = (self._successes.last_success(each, parents_until) for each in self._successes.parents[key])
        parents = [parent for parent in found if parent]
        ready = min(instance.scheduled, instance.due, first_start)
        last_parent = max(parents, key=lambda parent: (parent.at, parent.key), default=None)
        if last_parent and last_parent.at > ready:
            ready = last_parent.at
        else:
            last_parent = None
        is_forecast = timing is not None and timing.finish == success.at
        all_spans = timing.spans if timing and is_forecast else self._spans(instance, node, success, parents)
        clipped = [span._replace(start=max(span.start, ready)) for span in all_spans]
        spans = [span for span in clipped if span.start < span.end <= success.at]
        stopped = {each.finished for each in begun if is_stopped_by_pause(each)}
        seconds: dict[CauseKind, float] = defaultdict(float)
        for before, span in zip([None, *spans], spans, strict=False):
            if span.kind is SpanKind.RUNNING and span is not spans[-1] and span.end not in stopped:
                seconds[CauseKind.PERSON] += span.end - span.start  # Someone reran it after this success.
            elif span.kind is SpanKind.UNKNOWN and is_imported:
                for kind, length in self._imported_wait(key, node, before, span):
                    seconds[kind] += length
            else:
                is_marked = not (begun or is_forecast or instance.dry_run or node.task is None)
                for kind, length in self._recorded_span(key, node, span, is_imported, is_marked):
                    seconds[kind] += length
        # The spans leave out waits below a second, and the time in which a person had a parent run again.
        rest = success.at - ready - sum(seconds.values())
        seconds[CauseKind.PERSON if rest > len(spans) + 2 else CauseKind.SLOW] += rest
        if is_imported and seconds.get(CauseKind.ENGINE) and self._lacks_parent(key):
            ready += seconds.pop(CauseKind.ENGINE)  # It probably waited for that parent.
            last_parent = None
        return TimeSpent(key, ready, dict(seconds), parents, last_parent)

    def _spans(self, instance: Instance, node: Node, success: Success, parents: list[Success]) -> list[Span]:
        """Return the instance's spans as they were at this success."""
        attempts = self._successes.attempts.get(instance.key, [])
        operations = self._requests.operations_on(instance)
        then = rewind(instance, attempts, operations, success.at, node).copy()
        then.close(State.SUCCEEDED, success.at)
        parent_finishes = [parent.at for parent in parents]
        if then.attempts > 1:  # A parent may have run again between two attempts.
            parent_finishes += [time for each in parents for time in self._successes.success_times(each.key)]
        begun = attempts[: then.attempts]
        pauses = self._held.of(node).pauses
        history = InstanceHistory(
            node, then, then, begun, operations, parent_finishes, self._engine, -inf, pauses
        )
        return history.spans()

    def _recorded_span(
        self, key: int, node: Node, span: Span, is_imported: bool, is_marked: bool
    ) -> Iterator[Part]:
        seconds = span.end - span.start
        kind = _KINDS[span.kind]
        ended_at_deploy = any(0 <= span.end - deploy < 1 for deploy in self._engine.deploys)
        if span.kind in (SpanKind.QUEUED, SpanKind.UNKNOWN) and is_marked:
            kind = CauseKind.PERSON
        elif span.kind is SpanKind.UNKNOWN and ended_at_deploy and self._has_gained_slots(key, node, span):
            kind = CauseKind.SLOT
        elif span.kind is SpanKind.UNKNOWN and ended_at_deploy:
            kind = CauseKind.PERSON  # The deploy removed a parent, or changed the schedule.
        elif kind is CauseKind.SLOT:
            self._remember_slot_wait(key, span)
        elif node.polling and kind in (CauseKind.SLOW, CauseKind.FAILED):
            kind = CauseKind.CHECK
            # If a check passed as soon as an engine was back, it had only been waiting for the engine.
            first_chance = node.polling.every + (node.polling.unchanged_for or 0)
            for began, ended in () if is_imported else self._engine.downtime:
                if span.start < ended <= span.end <= ended + first_chance:
                    unprobed = min(seconds, ended - max(began, span.start))
                    seconds -= unprobed
                    yield CauseKind.ENGINE, unprobed
        if span.kind is SpanKind.RUNNING and not is_imported:
            paused = min(seconds, self._paused_while_running(node, span))
            if paused:
                seconds -= paused
                yield CauseKind.PAUSED, paused
        yield kind, seconds

    def _paused_while_running(self, node: Node, span: Span) -> float:
        """Return for how long a pause held a loop's items, or a check that passed as soon as it was over."""
        if not node.polling and node.for_each is None:
            return 0
        seconds = 0.0
        counted_until = span.start
        for pause in self._held.of(node).between(span.start, span.end):
            assert pause.until is not None
            first_chance = node.polling.every + (node.polling.unchanged_for or 0) if node.polling else inf
            if counted_until < pause.until <= span.end <= pause.until + first_chance:
                seconds += pause.until - max(pause.began, counted_until)
                counted_until = pause.until
        return seconds

    def _has_gained_slots(self, key: int, node: Node, span: Span) -> bool:
        """Return whether the deploy that ended this wait made the node's pool larger."""
        for attempt in self._successes.attempts.get(key, ()):
            if attempt.started == span.end and node.takes_slot:
                before = read_project(self._snapshot.connection, attempt.version - 1)
                after = read_project(self._snapshot.connection, attempt.version)
                if before and after:
                    return after.settings.pools.get(node.pool, 0) > before.settings.pools.get(node.pool, inf)
        return False

    def _imported_wait(self, key: int, node: Node, before: Span | None, span: Span) -> Iterator[Part]:
        """Divide a wait under another scheduler, as far as the rows allow."""
        seconds = span.end - span.start
        if node.polling:
            yield CauseKind.CHECK, seconds
        elif before is None and seconds <= _STARTUP_SECONDS:
            yield CauseKind.SLOW, seconds
        elif before is None:
            wait = self._wait_finder.find(key, span.start, span.end)
            without_room = wait.seconds if wait else 0
            self._remember_slot_wait(key, span)
            yield CauseKind.SLOT, without_room
            yield CauseKind.ENGINE, seconds - without_room
        elif before.kind is not SpanKind.FAILED:
            yield CauseKind.PERSON, seconds
        else:
            earlier = [each for each in self._successes.attempts.get(key, ()) if each.started < before.start]
            delay = node.delay_before_retry(len(earlier)) if node.retries else 0
            if seconds <= delay + _LONGEST_RETRY_SECONDS:
                yield CauseKind.FAILED, seconds
                return
            yield CauseKind.FAILED, delay
            wait = self._wait_finder.find(key, span.start + delay, span.end)
            had_no_room = wait is not None and wait.seconds >= seconds - delay - _STARTUP_SECONDS
            self._remember_slot_wait(key, span)
            yield CauseKind.SLOT if had_no_room else CauseKind.PERSON, seconds - delay

    def _remember_slot_wait(self, key: int, span: Span) -> None:
        known = self.slot_waits.get(key, span)
        self.slot_waits[key] = max(known, span, key=lambda each: each.end - each.start)

    def _lacks_parent(self, key: int) -> bool:
        """Return whether the imported rows leave out a parent that had work to do."""
        for parent in self._successes.parents[key]:
            if parent not in self._successes.instances:
                number, scheduled = split_key(parent)
                node = self._snapshot.catalog.nodes[number]
                day = day_of(scheduled, node.timezone)
                if day == self._successes.instances[key].day and not is_left_out(node, day):
                    return True
        return False
