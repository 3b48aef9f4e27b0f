"""Reads instances with their attempts and parents as they are needed, and finds when each one succeeded."""

from collections.abc import Collection, Mapping

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.night_comparison import Success
from dawnline.core.baselines.live.timings import Timing
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key, split_key
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import attempts, edges, instances, retention
from dawnline.core.store.snapshot import Snapshot


class StoredSuccesses:
    """Caches what it has read. `planned` has the instances that imported days lack.

    `forecast` has the timings of unfinished instances, whose forecast finishes then count as successes.
    """

    def __init__(self, snapshot: Snapshot, planned: ForecastInput, forecast: Mapping[int, Timing]) -> None:
        self.instances: dict[int, Instance] = {}
        self.attempts: dict[int, list[Attempt]] = {}
        self.parents: dict[int, list[int]] = {}  # A parent need not be in `instances`.
        self.forecast = forecast
        self._connection = snapshot.connection
        self._planned = planned
        self._catalog = snapshot.catalog
        self._requested: set[int] = set()
        self._restored: set[int] = set()

    def load(self, keys: Collection[int]) -> None:
        new = set(keys) - self._requested
        self._requested |= new
        found = instances.by_keys(self._connection, new)
        self.instances |= found
        self.attempts |= attempts.of_instances(
            self._connection, [key for key in found if found[key].attempts]
        )
        for key in new - found.keys():
            if key in self._planned.instances or key in self.forecast:
                self.instances[key] = self._planned.instance_or_missing(key)
                self.parents[key] = self._planned.all_parents(key)
            else:
                self._restore_if_deleted(key)

    def _restore_if_deleted(self, key: int) -> None:
        """Plan a virtual instance again if retention has deleted it."""
        catalog = self._catalog
        number, scheduled = split_key(key)
        node = catalog.nodes[number]
        day = day_of(scheduled, node.timezone)
        if node.task or not catalog.entries[number].live or not retention.is_purged(self._connection, day):
            return
        stored = instances.stored_instants_reader(self._connection, catalog.numbers)
        for planned in Planner(catalog.project, stored).plan(day, [node.name]):
            if planned.scheduled == scheduled:
                self._restored.add(key)
                self.instances[key] = Instance(key, number, scheduled, day, scheduled)
                self.parents[key] = [
                    instance_key(catalog.numbers[parent.node], parent.scheduled) for parent in planned.parents
                ]

    def load_with_parents(self, keys: Collection[int]) -> None:
        self.load(keys)
        new = [key for key in keys if key not in self.parents]
        self.parents.update((key, []) for key in new)
        for child, parent, _, _ in edges.linked_parents(self._connection, new):
            self.parents[child].append(parent)
        self.load([parent for key in keys for parent in self.parents[key]])

    def success_times(self, key: int) -> list[float]:
        """Return each time at which a loaded instance succeeded, or is forecast to."""
        times = [each.finished for each in self.attempts.get(key, ()) if each.state is State.SUCCEEDED]
        if key in self.forecast:
            times.append(self.forecast[key].finish)
        elif key in self.instances and self.instances[key].state is State.SUCCEEDED:
            times.append(self.instances[key].finished)
        return [time for time in times if time is not None]

    def last_success(self, key: int, until: float) -> Success | None:
        """Return the last success of a loaded instance up to that time."""
        if times := [time for time in self.success_times(key) if time <= until]:
            return Success(key, max(times))
        instance = self.instances.get(key)
        if instance is None or instance.scheduled > until:
            return None
        is_rerun = instance.cause in (AttemptCause.RERUN, AttemptCause.BACKFILL)
        if not (key in self._restored or (is_rerun and self._planned.has_no_work(instance))):
            return None
        # A rerun or retention has erased the finish of a virtual instance. It passed with its last parent.
        self.load_with_parents([key])
        parents = [self.last_success(each, until) for each in self.parents[key] if each in self.instances]
        if None in parents:
            return None
        return Success(key, max([instance.scheduled, *(parent.at for parent in parents if parent)]))
