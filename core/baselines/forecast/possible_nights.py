"""Replays the simulated day many times with other durations, to find how early or late it may end.

A full run of the dispatcher for each night would be too slow. So each replay keeps the simulation's order of
starts, and gives each task a slot, and its database files, as soon as the tasks before it allow.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import sub

from dawnline.core.baselines.forecast.duration_draws import DurationDraws
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.free_times import FreeTimes, ReplayTimes, corrected, later_of
from dawnline.core.baselines.forecast.held_replays import HeldWork
from dawnline.core.baselines.forecast.simulation import SimulatedDay
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State

# The number of nights, by the most instances that get it. It is odd, so that one night is the middle one.
_NIGHTS = ((1_500, 201), (4_000, 101), (8_000, 51))
_FEWEST_NIGHTS = 25


def night_count(simulated: SimulatedDay) -> int:
    """Return how many possible nights to draw for a day of this size."""
    return next((nights for most, nights in _NIGHTS if len(simulated.order) <= most), _FEWEST_NIGHTS)


class PossibleNights:
    """Holds when each simulated instance finishes in each possible night."""

    def __init__(
        self, forecast_input: ForecastInput, simulated: SimulatedDay, durations: Durations, count: int
    ) -> None:
        self._input = forecast_input
        self._simulated = simulated
        self._durations = durations
        self._count = count
        self._finishes: dict[int, ReplayTimes] = {}
        self._typical: dict[int, float] = {}
        self._loop_ready: dict[int, ReplayTimes] = {}  # when each loop begins, by its key
        self._loop_ends: dict[int, ReplayTimes] = {}  # when the last of its batches so far finishes
        draws = DurationDraws(durations, self._count)
        nodes = [forecast_input.nodes[simulated.predicted[key].node_number] for key in simulated.order]
        self.held = simulated.held_nodes(forecast_input.now)
        resources = FreeTimes(forecast_input, nodes, self._count + 1, self.held)
        for key, node in zip(simulated.order, nodes, strict=True):
            finishes = self._replay(simulated.predicted[key], node, draws, resources)
            self._finishes[key] = array("d", finishes)  # An array takes a quarter of a list's memory.

    def finishes_of_all(self, keys: Iterable[int]) -> list[float]:
        """Return when the last of these instances finishes in each night, in ascending order."""
        latest: ReplayTimes = [0.0] * (self._count + 1)
        for key in keys:
            latest = later_of(latest, self._finishes.get(key) or [self.typical_finish(key)] * len(latest))
        return sorted(latest[1:])

    def typical_finish(self, key: int) -> float:
        """Return the instance's median finish, or its real one if it has succeeded."""
        if key not in self._finishes:
            finish = (self._simulated.predicted.get(key) or self._input.instances[key]).finished
            assert finish is not None, "nothing in scope stays blocked in a forecast"
            return finish
        if key not in self._typical:
            self._typical[key] = sorted(self._finishes[key][1:])[self._count // 2]
        return self._typical[key]

    def typical(self, key: int) -> Instance | None:
        """Return the simulated instance with its typical start and finish, or None if there is none."""
        simulated = self._simulated.predicted.get(key)
        if (
            simulated is None
            or key not in self._finishes
            or simulated.started is None
            or simulated.finished is None
        ):
            return simulated
        instance = simulated.copy()
        instance.finished = self.typical_finish(key)
        if not self._is_running(key):
            parents = [each for each in self._input.all_parents(key) if each in self._finishes]
            earliest = self._earliest_start(simulated)
            start = self.typical_ready(key)
            simulated_ready = max([earliest, *(self._finishes[each][0] for each in parents)])
            if simulated.started > simulated_ready or self._input.has_no_work(simulated):
                # It waits in a queue, or takes no time. Otherwise it starts as soon as its parents are done.
                start = max(start, instance.finished - (simulated.finished - simulated.started))
            free = self.held.of(self._input.nodes[instance.node_number]).free_at(start)
            instance.started = free if free <= instance.finished and not instance.dry_run else start
        return instance

    def typical_ready(self, key: int) -> float:
        """Return when a simulated instance is due and its parents have typically finished."""
        parents = [each for each in self._input.all_parents(key) if each in self._finishes]
        return max([self._earliest_start(self._simulated.predicted[key]), *map(self.typical_finish, parents)])

    def _replay(
        self, instance: Instance, node: Node, draws: DurationDraws, resources: FreeTimes
    ) -> ReplayTimes:
        """Return the instance's finish in each replay. `instance` is as the simulation left it."""
        now = self._input.now
        durations = self._durations
        if instance.loop is not None:
            return self._replay_batch(instance, node, draws, resources)
        if instance.key in self._loop_ends:
            return self._loop_ends[instance.key]
        if instance.key in durations.loops and self._input.instances[instance.key].is_running_loop:
            return [now] * (self._count + 1)  # Its last item has just ended.
        if self._is_running(instance.key):
            running = self._input.instances[instance.key]
            soonest = self._input.not_before.get(instance.key, now)
            left = [durations.left(running, now), *draws.remaining(running, now)]
            finishes = [max(soonest, now + seconds) for seconds in left]
            return resources.keep(node, instance.backfill, self._after_probe(node, finishes))
        ready = self._ready_times(instance)
        held = self.held.of(node)
        if held and node.for_each is not None and not self._input.instance_or_missing(instance.key).dry_run:
            ready = list(map(held.free_at, ready))  # A held loop is not even skipped, or found to be empty.
        if self._input.has_no_work(instance) or instance.key not in self._simulated.started:
            return ready
        lost: Sequence[float] = ()
        if durations.counts_from_schedule(instance):
            if held:
                ready = list(map(held.free_at, ready))
            waits = [durations.usual(instance), *draws.whole(instance)]
            shortest = durations.shortest(instance)
            seconds = [
                max(shortest, instance.scheduled + wait - start)
                for wait, start in zip(waits, ready, strict=True)
            ]
        else:
            if instance.started is None or instance.finished is None or (held and node.polling):
                likely = durations.likely(instance)
            else:
                likely = instance.finished - instance.started
            seconds = [likely, *draws.with_retries(instance)]
            if held and node.retries:
                lost = [0, *map(sub, seconds[1:], draws.whole(instance))]
            if shortest := durations.shortest(instance):
                seconds = [max(shortest, each) for each in seconds]
        if resources.is_affected_by_pauses(node):
            work = HeldWork(held, seconds, lost=lost)
            return self._after_probe(node, resources.run_around_pauses(instance, node, ready, work))
        return corrected(instance, ready, resources.run(node, instance.backfill, ready, seconds))

    def _after_probe(self, node: Node, finishes: ReplayTimes) -> ReplayTimes:
        """Return the finishes. A check makes no probe while it is held, so it cannot pass then."""
        held = self.held.of(node)
        if not (held and node.polling):
            return finishes
        return [held.pass_time(finish, node.polling.unchanged_for or 0) for finish in finishes]

    def _replay_batch(
        self, instance: Instance, node: Node, draws: DurationDraws, resources: FreeTimes
    ) -> ReplayTimes:
        """Return when a batch of items finishes in each replay. All batches of a loop are equally slow."""
        assert instance.loop is not None
        loop = self._simulated.predicted[instance.loop]
        batch = self._simulated.batches[instance.key]
        if loop.key not in self._loop_ready:
            from_now = [self._input.now] * (self._count + 1)
            begins = from_now if self._is_running(loop.key) else self._ready_times(loop)
            self._loop_ready[loop.key] = self._loop_ends[loop.key] = begins
        seconds = [batch.seconds * factor for factor in (1, *draws.loop_factors(loop))]
        # The batch that it follows keeps the loop within its `max_parallel`.
        ready = self._loop_ready[loop.key] if batch.after is None else self._finishes[batch.after]
        unlimited = replace(node, max_parallel=None) if node.max_parallel else node
        if batch.is_running:
            finishes = resources.keep(
                unlimited, instance.backfill, [self._input.now + each for each in seconds]
            )
        elif resources.is_affected_by_pauses(node):
            work = HeldWork(self.held.of(node), seconds, batch.items)
            finishes = resources.run_around_pauses(instance, unlimited, ready, work)
        else:
            finishes = corrected(instance, ready, resources.run(unlimited, instance.backfill, ready, seconds))
        finishes = self._after_probe(node, finishes)
        self._loop_ends[loop.key] = later_of(self._loop_ends[loop.key], finishes)
        return finishes

    def _ready_times(self, instance: Instance) -> ReplayTimes:
        """Return when the instance is due and its parents have finished, in each replay."""
        limits = [
            self._finishes[key] for key in self._input.all_parents(instance.key) if key in self._finishes
        ]
        earliest = self._earliest_start(instance)
        if not limits or earliest > self._input.now:  # No replayed parent finishes before now.
            limits.append([earliest] * (self._count + 1))
        return reduce(later_of, limits)

    def _is_running(self, key: int) -> bool:
        instance = self._input.instances.get(key)
        return instance is not None and instance.state is State.RUNNING

    def _earliest_start(self, instance: Instance) -> float:
        return max(self._input.now, min(instance.due, instance.started or instance.due))
