"""Replays a baseline's past nights: it finds how each one ended, and forecasts it as `--at` would have."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import NamedTuple

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.assessment import BaselineForecast
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promise_scope import scope_of
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.baselines.live.node_ancestors import nodes_in_scope
from dawnline.core.baselines.live.past_days import BY_HAND, PastDays, PromiseOutcome
from dawnline.core.baselines.live.past_runs import read_past_runs
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Baseline
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.core.model.timed_run import TimedRun
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import promise_records
from dawnline.core.store.past_durations import recent_runs
from dawnline.core.store.snapshot import Snapshot, Store

_LONGEST_NIGHT_SECONDS = 86400  # Work that is scheduled longer before the committed time is another night's.


class PastNight(NamedTuple):
    """Holds a promise whose result is known."""

    promise: Promise
    start: float  # the scheduled time of its first task
    finish: float | None  # None if it was missed and has never finished

    @property
    def is_missed(self) -> bool:
        return self.finish is None or self.finish > self.promise.committed


class Replay(Forecaster):
    """Forecasts past nights. It reads the past runs once, and learns from them once for each night."""

    def __init__(self, store: Store, snapshot: Snapshot, baseline: Baseline) -> None:
        super().__init__(store)
        self._snapshot = snapshot
        self._baseline = baseline
        self._zone = snapshot.catalog.settings.timezone
        self._runs = read_past_runs(snapshot.connection, snapshot.catalog.entries, snapshot.now)
        # A forecast learns from this many runs of each node.
        self._run_counts = {number: len(runs) for number, runs in self._runs.items()}
        self._night: PastNight | None = None
        self._durations_of_night = Durations(DurationModel({}, {}, 0))

    def last_day_with_runs(self) -> date | None:
        """Return the last day on which a node of the baseline, or an ancestor, has succeeded."""
        catalog = self._snapshot.catalog
        entries = [catalog.entries[catalog.numbers[name]] for name in nodes_in_scope(catalog, self._baseline)]
        days = (
            day_of(self._runs[entry.number][-1].scheduled, entry.timezone)
            for entry in entries
            if self._runs.get(entry.number)
        )
        return max(days, default=None)

    def nights_between(self, first_day: date, last_day: date) -> Iterator[PastNight]:
        """Yield the promises that were kept or missed. A day that was run by hand later has none."""
        snapshot = self._snapshot
        past = PastDays(snapshot, last_day + DAY, snapshot.now, since=first_day, name=self._baseline.name)
        outcomes = (each for each in past.outcomes(first_day) if each.promise.members)
        for day, of_day in groupby(outcomes, lambda each: each.promise.day):
            reader = ForecastInputReader(snapshot.connection, snapshot.catalog, snapshot.now)
            reader.add_days([day], day)
            records = promise_records.on_days(snapshot.connection, [day])
            for outcome in of_day:
                is_recorded = outcome.promise.identity in records
                if night := self._night_of(outcome, reader.forecast_input, is_recorded):
                    yield night

    def read_runs_from(self, start: float) -> None:
        """Read enough runs of each node to forecast any time from `start` on."""
        snapshot = self._snapshot
        numbers = list(self._runs)
        limit = max(self._run_counts.values(), default=0) + int((snapshot.now - start) // 86400) + 2
        while numbers:
            self._runs.update(recent_runs(snapshot.connection, numbers, snapshot.now, limit))
            # A node that runs many times a day needs a higher limit.
            numbers = [
                number
                for number in numbers
                if len(self._runs[number]) > limit // 2
                and len(self._known_runs(number, start)) < self._run_counts[number]
            ]
            limit *= 4

    def forecast(self, night: PastNight, at: float) -> BaselineForecast | None:
        """Return the night's forecast at a time. It knows only the runs that had ended by then."""
        snapshot = self._snapshot
        if night is not self._night:
            self._night = night
            runs = {number: self._known_runs(number, night.start) for number in self._runs}
            self._durations_of_night = Durations(DurationModel(snapshot.catalog.nodes, runs, night.start))
        forecasts = self.assess(snapshot, [night.promise.day], at=at).promise_forecasts
        return next((each for each in forecasts if each.promise.identity == night.promise.identity), None)

    def _durations_for(self, snapshot: Snapshot, at: float | None) -> Durations:
        return self._durations_of_night

    def _known_runs(self, number: int, at: float) -> list[TimedRun]:
        return [run for run in self._runs[number] if run.finished <= at][-self._run_counts[number] :]

    def _night_of(self, outcome: PromiseOutcome, state: ForecastInput, is_recorded: bool) -> PastNight | None:
        promise = outcome.promise
        scope = map(state.instance_or_missing, scope_of(state, promise.members))
        earliest = promise.committed - _LONGEST_NIGHT_SECONDS
        tasks = [each for each in scope if not state.has_no_work(each)]
        tasks = [each for each in tasks if each.day == promise.day or each.scheduled > earliest]
        if not tasks or (not is_recorded and any(map(self._was_run_by_hand_later, tasks))):
            return None
        start = max(promise.cycle, min(each.scheduled for each in tasks))
        if outcome.finished is not None:
            return PastNight(promise, start, outcome.finished)
        # With no record and no failure, the day's history is only incomplete, as before a node was added.
        is_really_unfinished = is_recorded or any(each.state in UNSUCCESSFUL for each in tasks)
        is_missed = is_really_unfinished and promise.committed < self._snapshot.now
        return PastNight(promise, start, None) if is_missed else None

    def _was_run_by_hand_later(self, instance: Instance) -> bool:
        started = instance.started
        return (
            instance.cause in BY_HAND and started is not None and day_of(started, self._zone) > instance.day
        )
