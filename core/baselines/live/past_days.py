"""Finds how the baselines finished on earlier days, for the history and the usual finish on the board.

A *series* is the same promise on every day: a baseline's name, and its hour if it is hourly.
"""

from datetime import date
from statistics import fmean
from typing import NamedTuple

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.assessment import BaselineStatus, status_at
from dawnline.core.baselines.forecast.finishes import without_skipped_work
from dawnline.core.baselines.forecast.promises import WHOLE_DAY, Promise, promises_on, wall_seconds, wall_time
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.common.time_zones import day_of, local_time
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.store import instances, promise_records
from dawnline.core.store.promise_records import PromiseRecord
from dawnline.core.store.snapshot import Snapshot

_SHOWN_DAYS = 14
_SEARCHED_DAYS = 75  # enough to hold ten runs of a weekly node
# The usual finish ignores an instance that was run by hand on a later day, or that finished days late.
_BY_HAND = (AttemptCause.RUN, AttemptCause.BACKFILL)
_LATEST_USUAL_FINISH_SECONDS = 3 * 86400


class PastDay(NamedTuple):
    """Holds how a promise ended on one earlier day."""

    day: date
    status: BaselineStatus  # EMPTY if nothing is known of that day
    finished: float | None


class PastDays:
    """Reads the days before `day`, as far as they were known at `at`."""

    def __init__(self, snapshot: Snapshot, day: date, at: float) -> None:
        settings = snapshot.catalog.settings
        numbers = snapshot.catalog.numbers
        self._at = at
        self._zone = settings.timezone
        self._days = list(days_between(day - _SEARCHED_DAYS * DAY, day - DAY))
        nodes = {numbers[name] for baseline in settings.baselines.values() for name in baseline.nodes}
        found = instances.matching(snapshot.connection, nodes=nodes, scheduled_within=self._searched_period())
        self._instances = {instance.key: instance for instance in found}
        by_day: dict[date, list[Instance]] = {}
        for instance in found:
            by_day.setdefault(instance.day, []).append(instance)
        self._records = promise_records.on_days(snapshot.connection, self._days)
        self._promises = {
            (*self._series(promise), each_day): promise
            for each_day in self._days
            if each_day in by_day
            for promise in promises_on(each_day, settings, numbers, by_day[each_day])
        }
        self._records_by_series = {
            (*self._series_of(name, cycle), record_day): record
            for (name, record_day, cycle), record in self._records.items()
        }
        self._leave_out_skipped_work(snapshot)

    def _leave_out_skipped_work(self, snapshot: Snapshot) -> None:
        """Leave out the virtual instances that waited only for skipped ones, on days with no record."""
        reader = ForecastInputReader(snapshot.connection, snapshot.catalog, snapshot.now)
        unrecorded = {
            series: promise
            for series, promise in self._promises.items()
            if promise.day >= self._days[-_SHOWN_DAYS] and promise.identity not in self._records
        }
        members = (self._instances[key] for promise in unrecorded.values() for key in promise.members)
        reader.add(members, stop_at_tasks=True)
        for series, promise in unrecorded.items():
            self._promises[series] = without_skipped_work(promise, reader.forecast_input)

    def usual_finish(self, promise: Promise) -> float | None:
        """Average each node's finishing time over its last ten days, and return the latest average."""
        finishes: dict[int, list[float]] = {}
        for day in self._days:
            earlier = self._promises.get((*self._series(promise), day))
            if earlier is None:
                continue
            finishes_of_day: dict[int, list[float | None]] = {}
            for key in earlier.members:
                instance = self._instances[key]
                finish = self._known_finish(instance)
                recorded_finish = self._first_finish(self._records.get(earlier.identity))
                if recorded_finish is not None and (finish is None or finish > recorded_finish):
                    finish = recorded_finish  # the node was rerun, or joined the baseline later
                was_run_by_hand_later = (
                    instance.cause in _BY_HAND and finish and day_of(finish, self._zone) > instance.day
                )
                finishes_of_day.setdefault(instance.node_number, []).append(
                    None if was_run_by_hand_later else finish
                )
            for number, cycle_finishes in finishes_of_day.items():
                if None not in cycle_finishes:
                    seconds = wall_seconds(earlier.day, max(filter(None, cycle_finishes)), self._zone)
                    if seconds < _LATEST_USUAL_FINISH_SECONDS:
                        finishes.setdefault(number, []).append(seconds)
        means = [fmean(node_finishes[-HISTORY_LENGTH:]) for node_finishes in finishes.values()]
        return wall_time(promise.day, max(means), self._zone) if means else None

    def days(self, promise: Promise) -> list[PastDay]:
        """Return how the promise ended on each shown day, oldest first. A recorded finish never changes."""
        return [self._past_day(promise, day) for day in self._days[-_SHOWN_DAYS:]]

    def _past_day(self, promise: Promise, day: date) -> PastDay:
        earlier = self._promises.get((*self._series(promise), day))
        record = self._records_by_series.get((*self._series(promise), day))
        if record and self._first_finish(record) is not None:
            return PastDay(day, record.status, record.finished)
        if earlier is None or not earlier.members:
            return PastDay(day, BaselineStatus.EMPTY, None)
        promised = record or earlier
        finishes = [self._known_finish(self._instances[key]) for key in earlier.members]
        if None in finishes:
            status = BaselineStatus.OVERTIME if promised.committed < self._at else BaselineStatus.UNKNOWN
            return PastDay(day, status, None)
        finished = max(filter(None, [*finishes, record and record.found_missed]))
        return PastDay(day, status_at(finished, promised.committed, promised.alert_time), finished)

    def _known_finish(self, instance: Instance) -> float | None:
        known = instance.state is State.SUCCEEDED and (instance.finished or 0) <= self._at
        return instance.finished if known else None

    def _first_finish(self, record: PromiseRecord | None) -> float | None:
        if record is None or record.finished is None or record.finished > self._at:
            return None
        return record.finished

    def _series(self, promise: Promise) -> tuple[str, int | None]:
        return self._series_of(promise.baseline.name, promise.cycle)

    def _series_of(self, name: str, cycle: int) -> tuple[str, int | None]:
        return name, None if cycle == WHOLE_DAY else local_time(cycle, self._zone).hour

    def _searched_period(self) -> tuple[float, float]:
        start = wall_time(self._days[0] - DAY, 0, self._zone)
        end = wall_time(self._days[-1] + 2 * DAY, 0, self._zone)
        return start, end
