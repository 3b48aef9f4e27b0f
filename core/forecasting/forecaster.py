"""Assesses baselines from the stored state."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from math import inf

from dawnline.core.baselines.durations import HISTORY, Durations
from dawnline.core.baselines.promises import Promise
from dawnline.core.baselines.scene import Scene
from dawnline.core.baselines.scope import scope_of
from dawnline.core.baselines.standing import Assessment, assess
from dawnline.core.baselines.what_if import parse_what_if
from dawnline.core.collector import collector_paused
from dawnline.core.dispatch.states import ACTIVE, OPEN, State
from dawnline.core.forecasting.recorded_promises import recorded_promises
from dawnline.core.forecasting.scenes import SceneReader
from dawnline.core.planning.horizon import DAY
from dawnline.core.planning.ids import day_of
from dawnline.core.store import history, workers
from dawnline.core.store.snapshot import Snapshot, Viewer

_REUSE = 200  # history is kept for this many times as long as it took to read
_QUICK_SECONDS = 0.05
_UNDER_WAY = ACTIVE | {State.QUEUED}


class Forecaster:
    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self._durations = Durations({}, {})
        self._durations_last = (-1, 0.0)  # the shape that they were read for, and until when they will do

    @collector_paused()
    def assess(
        self,
        look: Snapshot,
        days: Collection[date],
        *,
        at: float | None = None,
        what_if: Sequence[str] = (),
        served: bool = True,
        pessimistic: bool = False,
    ) -> Assessment:
        catalog = look.catalog
        supposed = parse_what_if(what_if, catalog.numbers, catalog.settings.pools)
        durations = self._durations_for(look, at)
        if supposed.durations:
            durations = replace(durations, supposed=supposed.durations)
        reader = SceneReader(look.connection, catalog, look.now, at)
        scene, through = reader.scene, max(days)
        reader.add_days(days, through)
        if at is None:
            scene.unserved = _unserved_pools(look, scene)
        today = day_of(look.now, catalog.settings.timezone)

        def promises_of(days: Collection[date]) -> list[Promise]:
            return recorded_promises(look.connection, catalog, scene, days, today, inf if at is None else at)

        promises = promises_of(days)
        if what_if:
            supposed.apply_to(scene, scope_of(scene, (key for each in promises for key in each.members)))

        def once() -> Assessment:
            others = {i.day for i in scene.instances.values() if i.state in OPEN and i.backfill is None}
            rivals = promises_of(others - set(days))
            return assess(scene, promises, durations, rivals=rivals, served=served, pessimistic=pessimistic)

        assessment = once()
        # Later days compete only if the work spills into them, which is rare enough to find out first.
        ends = [
            standing.estimate
            for standing in assessment.standings
            if standing.estimate and not standing.finished
        ]
        if ends and (last := max(day_of(max(ends), zone) for zone in catalog.zones)) > through:
            size = len(scene.instances)
            reader.add_days(days, min(last, day_of(scene.now, catalog.settings.timezone) + 2 * DAY))
            return once() if len(scene.instances) > size else assessment
        return assessment

    def _durations_for(self, look: Snapshot, at: float | None) -> Durations:
        """What is worked out from a large history is kept with it."""

        def read(until: float) -> Durations:
            runs = history.recent_runs(look.connection, look.catalog.entries, until, HISTORY)
            return Durations(look.catalog.nodes, runs)

        if at is not None:
            return read(at)
        shape, until = self._durations_last
        if shape != look.lease.reshaped or time.monotonic() >= until:
            began = time.monotonic()
            self._durations = read(look.now)
            took = time.monotonic() - began
            keep = took * _REUSE if took > _QUICK_SECONDS else 0
            self._durations_last = look.lease.reshaped, began + keep
        return self._durations


def _unserved_pools(look: Snapshot, scene: Scene) -> dict[str, str]:
    """Return the pools in which nothing can start, each with the reason."""
    if look.catalog.settings.broker:
        # A worker that is only being restarted blocks nothing.
        heard = [w for w in workers.read(look.connection).values() if w.silence <= workers.LOST_SECONDS]
        unserved = [pool for pool in scene.pools if not any(worker.takes(pool) for worker in heard)]
        return {pool: f"no worker serves pool {pool}" for pool in unserved}
    under_way = (each for each in scene.instances.values() if each.state in _UNDER_WAY)
    states = {each.state for each in under_way if scene.nodes[each.node_number].takes_slot}
    if states == {State.QUEUED} and not look.engine.problem:
        # A live engine leaves every slot empty only while it cannot write the files of a new attempt.
        return dict.fromkeys(scene.pools, "the engine starts no task, and its log says why")
    return {}
