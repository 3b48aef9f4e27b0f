"""Forecasts the baselines from the stored state, for the monitor, the board and the key path."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain
from math import inf

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.assessment import Assessment, assess
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promise_scope import scope_of
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.baselines.forecast.what_if import parse_what_if
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.baselines.live.past_runs import read_past_runs
from dawnline.core.baselines.live.recorded_promises import recorded_promises
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.common.time_zones import day_of
from dawnline.core.interfaces.executor import EXECUTORS
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause
from dawnline.core.model.states import ACTIVE, OPEN, State
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store import workers
from dawnline.core.store.snapshot import Snapshot, Store

# Reading the history takes as long as the rest of a forecast, so a large history is not read every time.
_HISTORY_REUSE_FACTOR = 200  # a history that took 1 second to read is reused for 200 seconds
_QUICK_READ_SECONDS = 0.05  # a history that is read faster than this is always read again
_ACTIVE_OR_QUEUED = ACTIVE | {State.QUEUED}


class Forecaster:
    """Reads the stored state and the history of durations, and forecasts the baselines."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._durations = Durations(DurationModel({}, {}, 0))
        self._durations_structure = -1  # the lease's `last_structure_change` when the durations were read
        self._durations_expire = 0.0  # on the monotonic clock

    @collector_paused()
    def assess(
        self,
        snapshot: Snapshot,
        days: Collection[date],
        *,
        at: float | None = None,
        what_if: Sequence[str] = (),
        served: bool = True,
        pessimistic: bool = False,
        new_pause: Pause | None = None,
    ) -> Assessment:
        """Forecast the promises of these days. With `at`, use only what was known at that time.

        `new_pause` is assumed to be made now, in place of any pause of the same target.
        """
        catalog = snapshot.catalog
        assumed = parse_what_if(what_if, catalog.numbers, catalog.settings.pools)
        durations = self._durations_for(snapshot, at)
        if assumed.durations:
            durations = replace(durations, assumed=assumed.durations)
        reader = ForecastInputReader(snapshot.connection, catalog, snapshot.now, at)
        forecast_input = reader.forecast_input
        if new_pause:
            others = [
                each for each in forecast_input.pauses.pauses if not each.target.is_same(new_pause.target)
            ]
            forecast_input.pauses = PauseSchedule(catalog.settings, [*others, new_pause])
        last_day = max(days)
        reader.add_days(days, last_day)
        reader.add_flow()
        if at is None:
            forecast_input.unserved = _unserved_pools(snapshot, forecast_input)
        today = day_of(snapshot.now, catalog.settings.timezone)

        def promises_of(days: Collection[date]) -> list[Promise]:
            return recorded_promises(
                snapshot.connection, catalog, forecast_input, days, today, inf if at is None else at
            )

        promises = promises_of(days)
        if what_if:
            members = (key for promise in promises for key in promise.members)
            assumed.apply_to(forecast_input, scope_of(forecast_input, members))

        def assess_input() -> Assessment:
            instances = forecast_input.instances.values()
            open_days = {each.day for each in instances if each.state in OPEN and each.backfill is None}
            rivals = promises_of(open_days - set(days))
            return assess(
                forecast_input, promises, durations, rivals=rivals, served=served, pessimistic=pessimistic
            )

        assessment = assess_input()
        # Later days compete for slots only if the estimate falls on such a day. That is rare, so their
        # instances are read only then.
        estimates = [
            forecast.estimate
            for forecast in assessment.promise_forecasts
            if forecast.estimate and not forecast.finished
        ]
        if not estimates:
            return assessment
        finish_day = max(day_of(max(estimates), zone) for zone in catalog.zones)
        if finish_day > last_day:
            count_before = len(forecast_input.instances)
            furthest_day = day_of(forecast_input.now, catalog.settings.timezone) + 2 * DAY
            reader.add_days(days, min(finish_day, furthest_day))
            if len(forecast_input.instances) > count_before:
                reader.add_flow()
                return assess_input()
        return assessment

    def durations_of(
        self, snapshot: Snapshot, running: Collection[Instance]
    ) -> tuple[ForecastInput, Durations]:
        """Return what is needed to tell how long these instances usually take, without a forecast."""
        reader = ForecastInputReader(snapshot.connection, snapshot.catalog, snapshot.now)
        reader.add(running, stop_at_tasks=True)
        reader.add_flow()
        return reader.forecast_input, self._durations_for(snapshot, None).with_loops(reader.forecast_input)

    def _durations_for(self, snapshot: Snapshot, at: float | None) -> Durations:
        """Return the durations as they were known at `at`, or else the present ones, which may be cached."""

        def read(until: float) -> Durations:
            runs = read_past_runs(snapshot.connection, snapshot.catalog.entries, until)
            return Durations(DurationModel(snapshot.catalog.nodes, runs, until))

        if at is not None:
            return read(at)
        if (
            self._durations_structure != snapshot.lease.last_structure_change
            or time.monotonic() >= self._durations_expire
        ):
            began = time.monotonic()
            self._durations = read(snapshot.now)
            took = time.monotonic() - began
            self._durations_structure = snapshot.lease.last_structure_change
            self._durations_expire = began + took * _HISTORY_REUSE_FACTOR if took > _QUICK_READ_SECONDS else 0
        return self._durations


def _unserved_pools(snapshot: Snapshot, forecast_input: ForecastInput) -> dict[str, str]:
    """Return the pools in which nothing can start, each with the reason."""
    if EXECUTORS[snapshot.catalog.settings.executor].needs_workers:
        # A worker that is only being restarted blocks nothing.
        alive = [
            each
            for each in workers.read(snapshot.connection).values()
            if each.silence <= workers.LOST_SECONDS
        ]
        unserved = [pool for pool in forecast_input.pools if not any(worker.takes(pool) for worker in alive)]
        return {pool: f"no worker serves pool {pool}" for pool in unserved}
    everything = chain(forecast_input.instances.values(), *forecast_input.flow.items.values())
    busy = (each for each in everything if each.state in _ACTIVE_OR_QUEUED and not each.is_running_loop)
    states = {each.state for each in busy if forecast_input.nodes[each.node_number].takes_slot}
    if states == {State.QUEUED} and not snapshot.engine.problem:
        # A live engine leaves every slot empty only while it cannot write the files of a new attempt.
        return dict.fromkeys(forecast_input.pools, "the engine starts no task, and its log says why")
    return {}
