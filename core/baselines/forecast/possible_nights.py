"""Replays the simulated day many times with other durations, to find how early or late it may end.

A full run of the dispatcher for each night would be too slow. So each replay keeps the simulation's order of
starts, and gives each task a slot, and its database files, as soon as the tasks before it allow.
"""

from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce

from dawnline.core.baselines.forecast.check_waits import (
    as_one_attempt,
    earliest_finish,
    expected_arrival,
    wait_of,
)
from dawnline.core.baselines.forecast.duration_draws import DurationDraws
from dawnline.core.baselines.forecast.durations import LEAST_SECONDS_LEFT, Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.free_times import FreeTimes, ReplayTimes, corrected, later_of
from dawnline.core.baselines.forecast.held_replays import HeldWork
from dawnline.core.baselines.forecast.simulation import SimulatedDay
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause
from dawnline.core.model.states import State

# The number of nights, by the most instances that get it. It is odd, so that one night is the middle one.
_NIGHTS = ((1_500, 201), (4_000, 101), (8_000, 51))
_FEWEST_NIGHTS = 25


def night_count(simulated: SimulatedDay) -> int:
    """Return how many possible nights to draw for a day of this size."""
    return next((nights for most, nights in _NIGHTS if len(simulated.order) <= most), _FEWEST_NIGHTS)


def _by_replay(by_night: Mapping[int, list[float]]) -> dict[int, list[float]]:
    """Number the drawn nights as replays. The first replay is the simulation's own night."""
    return {night + 1: times for night, times in by_night.items()}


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
        self.held_retries: dict[int, list[Pause]] = {}  # what each instance's retry typically waits for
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
            return self._replay_running(self._input.instances[instance.key], node, draws, resources)
        ready = self._ready_times(instance)
        held = self.held.of(node)
        if held and node.for_each is not None and not self._input.instance_or_missing(instance.key).dry_run:
            ready = list(map(held.free_at, ready))  # A held loop is not even skipped, or found to be empty.
        if self._input.has_no_work(instance) or instance.key not in self._simulated.started:
            return ready
        retries = None
        if arrivals := self._arrivals(instance, draws):
            if held:
                ready = list(map(held.free_at, ready))
            shortest = durations.shortest(instance)
            seconds = [max(shortest, arrival - start) for arrival, start in zip(arrivals, ready, strict=True)]
        else:
            if instance.started is None or instance.finished is None or (held and node.polling):
                likely = durations.likely(instance)
            else:
                likely = instance.finished - instance.started
            drawn = draws.with_retries(instance)
            seconds = [likely, *drawn.seconds]
            retries = _by_replay(drawn.retries)
            if shortest := durations.shortest(instance):
                seconds = [max(shortest, each) for each in seconds]
        if resources.is_affected_by_pauses(node):
            work = HeldWork(held, seconds, retries=retries)
            finishes = resources.run_around_pauses(instance, node, ready, work)
            self._note_held_retry(instance.key, work, finishes)
            return self._after_probe(node, finishes)
        return corrected(instance, ready, resources.run(node, instance.backfill, ready, seconds))

    def _replay_running(
        self, running: Instance, node: Node, draws: DurationDraws, resources: FreeTimes
    ) -> ReplayTimes:
        now = self._input.now
        soonest = earliest_finish(self._input, self._durations, running)
        retries = None
        if wait_of(self._input, self._durations, running):
            ends = self._arrivals(running, draws)
            soonest = max(soonest, now + LEAST_SECONDS_LEFT)
        else:
            drawn = draws.remaining(running, now)
            ends = [now + seconds for seconds in (self._durations.left(running, now), *drawn.seconds)]
            retries = _by_replay(drawn.retries)
        finishes = self._after_probe(node, [max(soonest, end) for end in ends])
        resources.keep(node, running.backfill, finishes)  # A retry has no slot while it is held.
        if retries and (held := self.held.of(node)):
            work = HeldWork(held, [finish - now for finish in finishes], retries=retries)
            finishes = [work.finish(replay, now) for replay in range(len(finishes))]
            self._note_held_retry(running.key, work, finishes)
        return finishes

    def _arrivals(self, instance: Instance, draws: DurationDraws) -> list[float]:
        """Return when a check's data arrives in each replay. It is empty if that depends on the start."""
        durations = self._durations
        if wait := wait_of(self._input, durations, instance):
            drawn = draws.remaining(as_one_attempt(instance, wait), wait.not_ready_at)
            arrivals = [wait.not_ready_at + seconds for seconds in drawn.seconds]
            return [expected_arrival(durations, instance, wait), *arrivals]
        if durations.counts_from_schedule(instance):
            return [instance.scheduled + each for each in (durations.usual(instance), *draws.whole(instance))]
        return []

    def _note_held_retry(self, key: int, work: HeldWork, finishes: ReplayTimes) -> None:
        """Remember when the last retry starts in the instance's middle night, if a pause delays it."""
        if not (work.retries and work.held):
            return
        middle = sorted(range(1, len(finishes)), key=finishes.__getitem__)[self._count // 2]
        if retries := work.retries.get(middle):
            start = finishes[middle] - (work.seconds[middle] - retries[-1])
            if pauses := work.held.between(start - 1, start - 0.5):
                self.held_retries[key] = pauses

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
