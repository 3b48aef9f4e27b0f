"""Finds how the baselines finished on earlier days, for the board's history, the usual finish and `sla`.

A *series* is the same promise on every day: a baseline's name, and its hour if it is hourly.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from math import inf
from statistics import fmean, median
from typing import NamedTuple

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.assessment import BaselineStatus, status_at
from dawnline.core.baselines.forecast.finishes import without_skipped_work
from dawnline.core.baselines.forecast.night_comparison import Success
from dawnline.core.baselines.forecast.promises import WHOLE_DAY, Promise, promises_on, wall_seconds, wall_time
from dawnline.core.baselines.live.absent_members import add_absent_members
from dawnline.core.baselines.live.failures_above import with_failures_above
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.common.time_zones import day_of, local_time
from dawnline.core.model.definitions import Settings
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.store import attempts, instances, promise_records
from dawnline.core.store.promise_records import PromiseRecord
from dawnline.core.store.snapshot import Snapshot

_SHOWN_DAYS = 14
# A night is bad if it ended after the median night by this long, and by this many typical distances.
_BAD_NIGHT_SECONDS = 600
_BAD_NIGHT_DISTANCES = 6
_FEWEST_NIGHTS_TO_JUDGE = 5
_SEARCHED_DAYS = 75  # enough to hold ten runs of a weekly node
BY_HAND = (AttemptCause.RUN, AttemptCause.BACKFILL)
# The usual finish ignores an instance that was run by hand on a later day, or that finished days late.
_LATEST_USUAL_FINISH_SECONDS = 3 * 86400


class PastDay(NamedTuple):
    """Holds how a promise ended on one earlier day."""

    day: date
    status: BaselineStatus  # EMPTY if nothing is known of that day
    finished: float | None


class PromiseOutcome(NamedTuple):
    """Holds a promise with its recorded times, and its first finish if it has one."""

    promise: Promise
    finished: float | None


class UsualNights(NamedTuple):
    """Holds how one of a baseline's nodes finished on its last ten days."""

    average: float  # moved to the day of the promise
    finishes: dict[date, Success]  # If the node has several cycles, this is the one that finished last.


class PastDays:
    """Reads the days before `day`, as far as they were known at `at`.

    With `since`, it can also answer for the promises from that day on. With `name`, it reads one baseline.
    """

    def __init__(
        self, snapshot: Snapshot, day: date, at: float, *, since: date | None = None, name: str | None = None
    ) -> None:
        settings = snapshot.catalog.settings
        if name is not None:
            settings = replace(settings, baselines={name: settings.baselines[name]})
        numbers = snapshot.catalog.numbers
        self._at = at
        self._entries = snapshot.catalog.entries
        self._zone = settings.timezone
        self._baselines = settings.baselines
        self._days = list(days_between((since or day) - _SEARCHED_DAYS * DAY, day - DAY))
        self._first_shown = (since or day) - _SHOWN_DAYS * DAY
        names = {node for baseline in settings.baselines.values() for node in baseline.nodes}
        nodes = {numbers[node] for node in names}
        found = instances.matching(snapshot.connection, nodes=nodes, scheduled_within=self._searched_period())
        _keep_first_imported_success(snapshot, found)
        reader = ForecastInputReader(snapshot.connection, snapshot.catalog, snapshot.now)
        self.planned = reader.forecast_input  # It has the instances that imported days lack.
        found += add_absent_members(snapshot, reader, self._absent_nodes(names, numbers, found))
        self.members = {instance.key: instance for instance in found}
        by_day: dict[date, list[Instance]] = {}
        for instance in found:
            by_day.setdefault(instance.day, []).append(instance)
        self._records = promise_records.on_days(snapshot.connection, self._days)
        promises = self._read_promises(settings, numbers, by_day, reader)
        promises = [self._without_skipped_work(promise, reader) for promise in promises]
        promises = with_failures_above(snapshot.connection, snapshot.catalog, promises, self.members)
        self._promises_by_identity = {promise.identity: promise for promise in promises}
        self._promises = {
            (*self._series(each), each.day): each for each in self._promises_by_identity.values()
        }
        self._records_by_series = {
            (*self._series_of(name, cycle), record_day): record
            for (name, record_day, cycle), record in self._records.items()
        }

    def _absent_nodes(
        self, names: set[str], numbers: Mapping[str, int], found: list[Instance]
    ) -> dict[date, list[str]]:
        stored = {(instance.day, instance.node_number) for instance in found}
        shown_days = (day for day in self._days if day >= self._first_shown)
        absent = {day: [name for name in names if (day, numbers[name]) not in stored] for day in shown_days}
        return {day: of_day for day, of_day in absent.items() if of_day}

    def _read_promises(
        self,
        settings: Settings,
        numbers: Mapping[str, int],
        by_day: Mapping[date, list[Instance]],
        reader: ForecastInputReader,
    ) -> list[Promise]:
        """Return the promises of all days. Give the reader what `_without_skipped_work` needs."""
        days = [day for day in self._days if day in by_day]
        promises = [promise for day in days for promise in promises_on(day, settings, numbers, by_day[day])]
        unrecorded = filter(self._is_shown_and_unrecorded, promises)
        reader.add((self.members[key] for each in unrecorded for key in each.members), stop_at_tasks=True)
        return promises

    def _is_shown_and_unrecorded(self, promise: Promise) -> bool:
        return promise.day >= self._first_shown and promise.identity not in self._records

    def _without_skipped_work(self, promise: Promise, reader: ForecastInputReader) -> Promise:
        """Leave out the virtual instances that waited only for skipped ones, on days with no record."""
        if self._is_shown_and_unrecorded(promise):
            return without_skipped_work(promise, reader.forecast_input)
        return promise

    def usual_finish(self, promise: Promise) -> float | None:
        """Average each node's finishing time over its last ten days, and return the latest average."""
        averages = (self._averaged(promise, each).average for each in self._last_finishes(promise).values())
        return max(averages, default=None)

    def usual_nights(self, promise: Promise) -> dict[int, UsualNights]:
        """Return the nights to explain a promise against: each node's last ten, without the bad ones."""
        return {
            number: self._averaged(promise, self._without_bad_nights(finishes))
            for number, finishes in self._last_finishes(promise).items()
        }

    def _without_bad_nights(self, finishes: dict[date, Success]) -> dict[date, Success]:
        if len(finishes) < _FEWEST_NIGHTS_TO_JUDGE:
            return finishes
        seconds = {day: wall_seconds(day, success.at, self._zone) for day, success in finishes.items()}
        middle = median(seconds.values())
        typical_distance = median(abs(each - middle) for each in seconds.values())
        limit = middle + max(_BAD_NIGHT_SECONDS, _BAD_NIGHT_DISTANCES * typical_distance)
        return {day: success for day, success in finishes.items() if seconds[day] <= limit}

    def _averaged(self, promise: Promise, finishes: dict[date, Success]) -> UsualNights:
        seconds = fmean(wall_seconds(day, success.at, self._zone) for day, success in finishes.items())
        return UsualNights(wall_time(promise.day, seconds, self._zone), finishes)

    def _last_finishes(self, promise: Promise) -> dict[int, dict[date, Success]]:
        """Return the last ten finishes before the promise's day, by the number of each node that has any."""
        series = self._series(promise)
        finishes: dict[int, dict[date, Success]] = {}
        for days_ago in range(1, _SEARCHED_DAYS + 1):
            day = promise.day - days_ago * DAY
            if earlier := self._promises.get((*series, day)):
                for number, success in self._usual_successes(earlier).items():
                    if len(finishes.setdefault(number, {})) < HISTORY_LENGTH:
                        finishes[number][day] = success
                if sum(map(len, finishes.values())) == HISTORY_LENGTH * len(promise.baseline.nodes):
                    break
        return finishes

    def _usual_successes(self, promise: Promise) -> dict[int, Success]:
        """Return the last finish of each node whose instances all finished in the ordinary way."""
        recorded_finish = self._first_finish(self._records.get(promise.identity))
        last: dict[int, Success] = {}
        unusual = set()
        for key in promise.members:
            instance = self.members[key]
            number = instance.node_number
            if self._entries[number].name not in promise.baseline.nodes:
                continue  # It is a member only because a cleanup ran before it had succeeded.
            finish = self._known_finish(instance)
            if recorded_finish is not None and (finish is None or finish > recorded_finish):
                finish = recorded_finish  # the node was rerun, or joined the baseline later
            if (
                finish is None
                or (instance.cause in BY_HAND and day_of(finish, self._zone) > instance.day)
                or wall_seconds(promise.day, finish, self._zone) >= _LATEST_USUAL_FINISH_SECONDS
            ):
                unusual.add(number)
            elif number not in last or finish >= last[number].at:
                last[number] = Success(key, finish)
        return {number: success for number, success in last.items() if number not in unusual}

    def outcomes(self, since: date) -> list[PromiseOutcome]:
        """Return the promises from that day on that have work or a recorded result, oldest first."""
        promises = {identity: each for identity, each in self._promises_by_identity.items() if each.members}
        records = {
            identity: record
            for identity, record in self._records.items()
            if identity not in promises or not self._is_imported(promises[identity])
        }
        for identity, record in records.items():
            baseline = self._baselines.get(record.baseline)
            if baseline is None or not baseline.enabled:
                continue
            has_result = record.finished is not None or record.found_missed is not None
            # A promise that has no result yet follows the live definitions until its day is over.
            is_over = record.day < day_of(self._at, self._zone)
            if has_result or (identity in promises and is_over):
                members = promises[identity].members if identity in promises else ()
                times = record.committed, record.alert_time
                promises[identity] = Promise(baseline, record.day, record.cycle, *times, members)
        wanted = [promise for promise in promises.values() if promise.day >= since]
        wanted.sort(key=lambda promise: (promise.day, promise.cycle))
        return [PromiseOutcome(each, self._finish(each, records.get(each.identity))) for each in wanted]

    def _is_imported(self, promise: Promise) -> bool:
        """Return whether another scheduler did all the work. The live definitions judge such a day."""

        def is_imported(member: Instance) -> bool:
            if member.attempts:
                return member.cause is AttemptCause.IMPORT
            # A virtual instance passed with imported parents if its node was not yet deployed.
            return (member.finished or inf) < self._entries[member.node_number].since

        return all(is_imported(self.members[key]) for key in promise.members)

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
        finished = self._finish(earlier, record)
        if finished is None:
            status = BaselineStatus.OVERTIME if promised.committed < self._at else BaselineStatus.UNKNOWN
            return PastDay(day, status, None)
        return PastDay(day, status_at(finished, promised.committed, promised.alert_time), finished)

    def _finish(self, promise: Promise, record: PromiseRecord | None) -> float | None:
        if (recorded := self._first_finish(record)) is not None:
            return recorded
        finishes = [self._known_finish(self.members[key]) for key in promise.members]
        if None in finishes:
            return None
        return max(filter(None, [*finishes, record and record.found_missed]), default=None)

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


def _keep_first_imported_success(snapshot: Snapshot, found: list[Instance]) -> None:
    """Give an imported instance the finish of its first successful row. Later rows are restatements."""
    repeated = {each.key: each for each in found if each.cause is AttemptCause.IMPORT and each.attempts > 1}
    for key, rows in attempts.of_instances(snapshot.connection, repeated).items():
        finishes = [row.finished for row in rows if row.state is State.SUCCEEDED and row.finished]
        if finishes:
            repeated[key].close(State.SUCCEEDED, finishes[0])
