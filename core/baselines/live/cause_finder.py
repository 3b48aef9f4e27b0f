"""Finds the causes for some promises of one baseline, from the stored state."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property, partial
from math import inf
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.causes import Cause, causes_against, causes_alone, split_by_calendar
from dawnline.core.baselines.forecast.night_comparison import (
    CauseKind,
    NightComparison,
    Success,
    run_comparisons,
)
from dawnline.core.baselines.forecast.promises import Promise, wall_seconds, wall_time
from dawnline.core.baselines.live.node_ancestors import nodes_in_scope
from dawnline.core.baselines.live.past_days import PastDays, PromiseOutcome
from dawnline.core.baselines.live.slot_causes import trace_slot_waits
from dawnline.core.baselines.live.stored_successes import StoredSuccesses
from dawnline.core.baselines.live.time_spent import TimeSpentReader
from dawnline.core.baselines.live.timings import Timing
from dawnline.core.model.instance_keys import node_number_of, split_key
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, State
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.scheduling.timetable import is_left_out
from dawnline.core.store import pauses
from dawnline.core.store.flow_history import days_skipped_by_condition
from dawnline.core.store.past_durations import recent_runs
from dawnline.core.store.snapshot import Snapshot


class FoundCauses(NamedTuple):
    """Holds the causes for one promise. If there is a usual finish, they add up to the delay against it."""

    usual_finish: float | None
    nights: int  # how many earlier nights it was compared with
    causes: list[Cause]


class _PreparedComparisons(NamedTuple):
    """Holds the comparisons for one promise, before they have run."""

    last: Success
    usual_finish: float | None
    nights: dict[date, NightComparison]


class CauseFinder:
    """Explains the promises that `past` has read. `forecast` has the timings of unfinished instances."""

    def __init__(self, snapshot: Snapshot, past: PastDays, forecast: Mapping[int, Timing]) -> None:
        self.successes = StoredSuccesses(snapshot, past.planned, forecast)
        self._snapshot = snapshot
        self._past = past
        self._skipped_days: dict[int, set[date]] = {}  # by node number

    @cached_property
    def reader(self) -> TimeSpentReader:
        return TimeSpentReader(self._snapshot, self.successes, self._past.members[min(self._past.members)])

    @cached_property
    def _pauses(self) -> PauseSchedule:
        snapshot = self._snapshot
        return pauses.schedule(snapshot.connection, snapshot.catalog.settings, snapshot.now)

    def find(self, outcomes: Sequence[PromiseOutcome]) -> list[FoundCauses]:
        """Return the causes for each promise. There are none if it has no finish, or no stored instances."""
        self.successes.load([key for outcome in outcomes for key in outcome.promise.members])
        prepared = [self._prepare(promise, finished) if finished else None for promise, finished in outcomes]
        if comparisons := [night for each in prepared if each for night in each.nights.values()]:
            run_comparisons(comparisons, self.reader.read)
        found = []
        for (promise, finished), each in zip(outcomes, prepared, strict=True):
            if each is None or finished is None:
                found.append(FoundCauses(None, 0, []))
            elif each.usual_finish is None:
                found.append(FoundCauses(None, 0, causes_alone(each.last, self.reader.read, self._expected)))
            else:
                causes = causes_against(each.nights, each.last.key, finished, each.usual_finish)
                is_skipped = partial(self._is_skipped, promise)
                causes = split_by_calendar(causes, each.nights, is_skipped, self._expected)
                causes = trace_slot_waits(
                    self._snapshot,
                    causes,
                    self.reader.slot_waits,
                    self.successes.attempts,
                    partial(nodes_in_scope, self._snapshot.catalog, promise.baseline),
                )
                self.successes.load([cause.key for cause in causes])
                found.append(FoundCauses(each.usual_finish, len(each.nights), causes))
        return found

    def holder_of(self, promise: Promise) -> Cause | None:
        """Return what holds up an unfinished promise, with the seconds since its committed time."""
        known = self.successes.instances
        unfinished: dict[int, list[int]] = {}  # each unfinished instance, with its unfinished parents
        self.successes.load(promise.members)
        level = {key for key in promise.members if known[key].state is not State.SUCCEEDED}
        while level:
            self.successes.load_with_parents(level)
            for key in level:
                parents = self.successes.parents[key] if known[key].state is State.WAITING else []
                unfinished[key] = [each for each in parents if each in known and self._is_unfinished(each)]
            level = {parent for key in level for parent in unfinished[key]} - unfinished.keys()
        seconds = round(self._snapshot.now - promise.committed)
        holders = [
            Cause(key, seconds, self._wait_kind(key), seconds)
            for key, parents in unfinished.items()
            if not parents or known[key].hold
        ]
        needs_person = (CauseKind.FAILED, CauseKind.PAUSED)
        return min(holders, key=lambda each: (each.kind not in needs_person, each.key), default=None)

    def _is_unfinished(self, key: int) -> bool:
        return self.successes.instances[key].state is not State.SUCCEEDED

    def _wait_kind(self, key: int) -> CauseKind:
        instance = self.successes.instances[key]
        node = self._snapshot.catalog.nodes[instance.node_number]
        if instance.hold:
            return CauseKind.PAUSED
        now = self._snapshot.now
        can_be_held = instance.state in PENDING or (node.polling and instance.state is State.RUNNING)
        if can_be_held and instance.due <= now and self._pauses.holding(node, now):
            return CauseKind.PAUSED
        if node.polling and instance.attempts:
            return CauseKind.CHECK
        if instance.state in ACTIVE:
            return CauseKind.SLOW
        if instance.state is State.QUEUED:
            return CauseKind.SLOT
        if instance.state in UNSUCCESSFUL or instance.due > instance.scheduled:
            return CauseKind.FAILED
        if instance.scheduled > self._snapshot.now:
            return CauseKind.SCHEDULE
        # With a live engine, it can only be waiting for a missing parent.
        return CauseKind.ENGINE if self._snapshot.engine.problem else CauseKind.PERSON

    def _prepare(self, promise: Promise, finished: float) -> _PreparedComparisons | None:
        # A member's own forecast can be a little later than the estimate for the whole promise.
        until = inf if self.successes.forecast else finished
        members = (self.successes.last_success(key, until) for key in promise.members)
        in_order = sorted(filter(None, members), key=lambda success: (success.at, success.key))
        if not in_order:
            return None
        last = in_order[-1]
        usual = self._past.usual_nights(promise)
        if not usual:
            return _PreparedComparisons(last, None, {})
        usually_last = max(usual, key=lambda number: usual[number].average)
        usual_finish = usual[usually_last].average
        if finished < usual_finish:  # An early night is explained by the node that is usually the last.
            last = {node_number_of(each.key): each for each in in_order}.get(usually_last, last)
        finishes = usual.get(node_number_of(last.key), usual[usually_last]).finishes
        self.successes.load([success.key for success in finishes.values()])
        zone = self._snapshot.catalog.settings.timezone
        nights = {}
        for day, success in finishes.items():
            shift = wall_time(promise.day, wall_seconds(day, success.at, zone), zone) - success.at
            nights[day] = NightComparison(last, self.successes.last_success(*success) or success, shift)
        return _PreparedComparisons(last, usual_finish, nights)

    def _is_skipped(self, promise: Promise, key: int, night: date | None) -> bool:
        """Return whether the schedule or a condition skips the node on a night. None is tonight."""
        instance = self.successes.instances[key]
        day = instance.day - (promise.day - (night or promise.day))
        number = instance.node_number
        if number not in self._skipped_days:
            since = self._past.members[min(self._past.members)].scheduled - 2 * 86400
            self._skipped_days[number] = days_skipped_by_condition(self._snapshot.connection, number, since)
        return day in self._skipped_days[number] or is_left_out(self._snapshot.catalog.nodes[number], day)

    def _expected(self, key: int) -> float | None:
        """Return the median of the node's runs before this instance's, or else its `expected` time."""
        number, scheduled = split_key(key)
        attempts = self.successes.attempts.get(key)
        until = attempts[0].started if attempts else scheduled
        if runs := recent_runs(self._snapshot.connection, [number], until, HISTORY_LENGTH).get(number):
            return median(run.seconds for run in runs)
        node = self._snapshot.catalog.nodes[number]
        return node.expected if node.for_each is None else None  # A loop's `expected` is for one item.
