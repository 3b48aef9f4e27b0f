"""How baselines went on earlier days."""

from datetime import date
from statistics import fmean
from typing import NamedTuple

from dawnline.core.baselines.durations import HISTORY
from dawnline.core.baselines.finishes import without_skipped_work
from dawnline.core.baselines.promises import WHOLE_DAY, Promise, promises_on, wall_seconds, wall_time
from dawnline.core.baselines.standing import Status, status_at
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import Cause, State
from dawnline.core.forecasting.scenes import SceneReader
from dawnline.core.planning.horizon import DAY, days_between
from dawnline.core.project.wall_clock import day_of, local_time
from dawnline.core.store import instances, records
from dawnline.core.store.records import Record
from dawnline.core.store.snapshot import Snapshot

SHOWN_DAYS = 14
_SEARCHED_DAYS = 75  # enough to hold ten runs of a weekly node
# What was run by hand on a later day, or finished days late, says nothing of the usual.
_BY_HAND, _SAME_RUN_SECONDS = (Cause.RUN, Cause.BACKFILL), 3 * 86400


class PastDay(NamedTuple):
    day: date
    status: Status  # EMPTY if nothing is known of it
    finished: float | None


class Past:
    """The days before `day`, as far as they were known at `at`."""

    def __init__(self, look: Snapshot, day: date, at: float) -> None:
        catalog, self._at = look.catalog, at
        settings, numbers = catalog.settings, catalog.numbers
        self._zone, self._days = settings.timezone, list(days_between(day - _SEARCHED_DAYS * DAY, day - DAY))
        nodes = {numbers[name] for baseline in settings.baselines.values() for name in baseline.nodes}
        found = instances.matching(look.connection, nodes=nodes, scheduled_within=self._span())
        self._instances = {instance.key: instance for instance in found}
        by_day: dict[date, list[Instance]] = {}
        for instance in found:
            by_day.setdefault(instance.day, []).append(instance)
        self._records = records.on_days(look.connection, self._days)
        self._promises = {
            (*self._series(promise), each_day): promise
            for each_day in self._days
            if each_day in by_day
            for promise in promises_on(each_day, settings, numbers, by_day[each_day])
        }
        self._cycles = {
            (*self._series_of(name, cycle), its_day): record
            for (name, its_day, cycle), record in self._records.items()
        }
        self._leave_out_skipped_work(look)

    def _leave_out_skipped_work(self, look: Snapshot) -> None:
        """A shown day with no record may have had nothing but skipped instances behind a virtual node."""
        reader = SceneReader(look.connection, look.catalog, look.now)
        unrecorded = {
            series: promise
            for series, promise in self._promises.items()
            if promise.day >= self._days[-SHOWN_DAYS] and promise.identity not in self._records
        }
        members = (self._instances[key] for promise in unrecorded.values() for key in promise.members)
        reader.add(members, behind_virtual_only=True)
        for series, promise in unrecorded.items():
            self._promises[series] = without_skipped_work(promise, reader.scene)

    def usual_finish(self, promise: Promise) -> float | None:
        """Each node's average finishing time over its last ten days, then the latest of those."""
        finishes: dict[int, list[float]] = {}
        for earlier in filter(
            None, (self._promises.get((*self._series(promise), day)) for day in self._days)
        ):
            of_day: dict[int, list[float | None]] = {}
            for instance in map(self._instances.__getitem__, earlier.members):
                finish = self._finish(instance)
                first = self._first_finish(self._records.get(earlier.identity))
                if first is not None and (finish is None or finish > first):
                    finish = first  # it was rerun, or it is not the node that was promised then
                caught_up = (
                    instance.cause in _BY_HAND and finish and day_of(finish, self._zone) > instance.day
                )
                of_day.setdefault(instance.node_number, []).append(None if caught_up else finish)
            for number, ends in of_day.items():
                if None not in ends:
                    seconds = wall_seconds(earlier.day, max(filter(None, ends)), self._zone)
                    finishes.setdefault(number, []).extend([seconds] * (seconds < _SAME_RUN_SECONDS))
        means = [fmean(its[-HISTORY:]) for its in finishes.values() if its]
        return wall_time(promise.day, max(means), self._zone) if means else None

    def days(self, promise: Promise) -> list[PastDay]:
        """Oldest first. A day's record stands, whatever has been rerun or redefined since."""
        return [self._day(promise, day) for day in self._days[-SHOWN_DAYS:]]

    def _day(self, promise: Promise, day: date) -> PastDay:
        earlier = self._promises.get((*self._series(promise), day))
        record = self._cycles.get((*self._series(promise), day))
        if record and self._first_finish(record) is not None:
            return PastDay(day, record.status, record.finished)
        if earlier is None or not earlier.members:
            return PastDay(day, Status.EMPTY, None)
        committed, alert_time = (record or earlier).committed, (record or earlier).alert_time
        ends = [self._finish(self._instances[key]) for key in earlier.members]
        if None in ends:
            return PastDay(day, Status.OVERTIME if committed < self._at else Status.UNKNOWN, None)
        finished = max(filter(None, [*ends, record and record.found_missed]))
        return PastDay(day, status_at(finished, committed, alert_time), finished)

    def _finish(self, instance: Instance) -> float | None:
        known = instance.state is State.SUCCEEDED and (instance.finished or 0) <= self._at
        return instance.finished if known else None

    def _first_finish(self, record: Record | None) -> float | None:
        if record is None or record.finished is None or record.finished > self._at:
            return None
        return record.finished

    def _series(self, promise: Promise) -> tuple[str, int | None]:
        return self._series_of(promise.baseline.name, promise.cycle)

    def _series_of(self, name: str, cycle: int) -> tuple[str, int | None]:
        return name, None if cycle == WHOLE_DAY else local_time(cycle, self._zone).hour

    def _span(self) -> tuple[float, float]:
        return wall_time(self._days[0] - DAY, 0, self._zone), wall_time(
            self._days[-1] + 2 * DAY, 0, self._zone
        )
