"""Replays the simulated day many times with other durations, to find how early or late it may end.

A full run of the dispatcher for each night would be too slow. So each replay keeps the simulation's order of
starts, and gives each task a slot, and its database files, as soon as the tasks before it allow.
"""

from array import array
from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from dawnline.core.baselines.forecast.duration_draws import DurationDraws
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.simulation import SimulatedDay
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State

# A time in each replay. The first replay uses the simulation's own durations, and the others are drawn.
_Times = Sequence[float]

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
        self._finishes: dict[int, _Times] = {}
        self._typical: dict[int, float] = {}
        self._loop_ready: dict[int, _Times] = {}  # when each loop begins, by its key
        self._loop_ends: dict[int, _Times] = {}  # when the last of its batches so far finishes
        draws = DurationDraws(durations, self._count)
        nodes = [forecast_input.nodes[simulated.predicted[key].node_number] for key in simulated.order]
        resources = _FreeTimes(forecast_input, nodes, self._count + 1)
        for key, node in zip(simulated.order, nodes, strict=True):
            finishes = self._replay(simulated.predicted[key], node, draws, resources)
            self._finishes[key] = array("d", finishes)  # An array takes a quarter of a list's memory.

    def finishes_of_all(self, keys: Iterable[int]) -> list[float]:
        """Return when the last of these instances finishes in each night, in ascending order."""
        latest: _Times = [0.0] * (self._count + 1)
        for key in keys:
            latest = _later(latest, self._finishes.get(key) or [self.typical_finish(key)] * len(latest))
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
            start = max([earliest, *map(self.typical_finish, parents)])
            simulated_ready = max([earliest, *(self._finishes[each][0] for each in parents)])
            if simulated.started > simulated_ready or self._input.has_no_work(simulated):
                # It waits in a queue, or takes no time. Otherwise it starts as soon as its parents are done.
                start = max(start, instance.finished - (simulated.finished - simulated.started))
            instance.started = start
        return instance

    def _replay(
        self, instance: Instance, node: Node, draws: DurationDraws, resources: "_FreeTimes"
    ) -> _Times:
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
            return resources.keep(node, instance.backfill, [max(soonest, now + seconds) for seconds in left])
        ready = self._ready_times(instance)
        if self._input.has_no_work(instance) or instance.key not in self._simulated.started:
            return ready
        if durations.counts_from_schedule(instance):
            waits = [durations.usual(instance), *draws.whole(instance)]
            shortest = durations.shortest(instance)
            seconds = [
                max(shortest, instance.scheduled + wait - start)
                for wait, start in zip(waits, ready, strict=True)
            ]
        else:
            if instance.started is None or instance.finished is None:
                likely = durations.likely(instance)
            else:
                likely = instance.finished - instance.started
            seconds = [likely, *draws.with_retries(instance)]
            if shortest := durations.shortest(instance):
                seconds = [max(shortest, each) for each in seconds]
        return _corrected(instance, ready, resources.run(node, instance.backfill, ready, seconds))

    def _replay_batch(
        self, instance: Instance, node: Node, draws: DurationDraws, resources: "_FreeTimes"
    ) -> _Times:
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
        else:
            finishes = _corrected(
                instance, ready, resources.run(unlimited, instance.backfill, ready, seconds)
            )
        self._loop_ends[loop.key] = _later(self._loop_ends[loop.key], finishes)
        return finishes

    def _ready_times(self, instance: Instance) -> _Times:
        """Return when the instance is due and its parents have finished, in each replay."""
        limits = [
            self._finishes[key] for key in self._input.all_parents(instance.key) if key in self._finishes
        ]
        earliest = self._earliest_start(instance)
        if not limits or earliest > self._input.now:  # No replayed parent finishes before now.
            limits.append([earliest] * (self._count + 1))
        return reduce(_later, limits)

    def _is_running(self, key: int) -> bool:
        instance = self._input.instances.get(key)
        return instance is not None and instance.state is State.RUNNING

    def _earliest_start(self, instance: Instance) -> float:
        return max(self._input.now, min(instance.due, instance.started or instance.due))


class _FreeTimes:
    """Tracks when each slot, database file and place under `max_parallel` is free, in each replay."""

    def __init__(self, forecast_input: ForecastInput, nodes: Sequence[Node], replays: int) -> None:
        now = forecast_input.now
        demand = Counter(node.pool for node in nodes if node.takes_slot)
        sizes = {pool: forecast_input.pools.get(pool, 1) for pool in demand}
        # For each pool that can be full, and each replay: when each of its slots is free, in ascending order.
        self._slots = {
            pool: [[now] * size for _ in range(replays)]
            for pool, size in sizes.items()
            if demand[pool] > size
        }
        self._backfill_slots = {
            number: [[now] * limit.slots for _ in range(replays)]
            for number, limit in forecast_input.backfill_limits.items()
            if limit.slots and limit.slots < sum(sizes.values())
        }
        self._written_until: dict[str, _Times] = {}
        self._used_until: dict[str, _Times] = {}
        self._finishes_by_node: dict[str, list[_Times]] = defaultdict(list)  # only with `max_parallel`

    def keep(self, node: Node, backfill: int | None, finishes: _Times) -> _Times:
        """Let a running task keep what it holds until it finishes. Return the finishes."""
        if node.takes_slot and node.pool in self._slots:
            _take_first_slot(self._slots[node.pool], finishes)
        if backfill in self._backfill_slots and node.takes_slot:
            _take_first_slot(self._backfill_slots[backfill], finishes)
        self._hold_files_and_place(node, finishes)
        return finishes

    def run(self, node: Node, backfill: int | None, ready: _Times, seconds: Sequence[float]) -> _Times:
        """Start a task as soon as it can after `ready`. Return when it finishes."""
        for lock in node.locks:
            busy_until = self._used_until if lock.exclusive else self._written_until
            ready = _later(ready, busy_until.get(lock.file, ready))
        if node.max_parallel and len(earlier := self._finishes_by_node[node.name]) >= node.max_parallel:
            ready = _later(ready, earlier[-node.max_parallel])
        own_slots = self._backfill_slots.get(backfill) if backfill is not None and node.takes_slot else None
        if own_slots:
            ready = _later(ready, [slots[0] for slots in own_slots])
        if node.takes_slot and node.pool in self._slots:
            finishes = _run_in_slots(self._slots[node.pool], ready, seconds)
        else:
            finishes = [start + length for start, length in zip(ready, seconds, strict=True)]
        if own_slots:
            _take_first_slot(own_slots, finishes)
        self._hold_files_and_place(node, finishes)
        return finishes

    def _hold_files_and_place(self, node: Node, finishes: _Times) -> None:
        for lock in node.locks:
            self._used_until[lock.file] = _later(finishes, self._used_until.get(lock.file, finishes))
            if lock.exclusive:
                self._written_until[lock.file] = finishes
        if node.max_parallel:
            self._finishes_by_node[node.name].append(finishes)


def _corrected(simulated: Instance, ready: _Times, finishes: _Times) -> _Times:
    """Return the finishes, moved so that the first replay agrees with the simulation.

    The replay's rules are simpler than the dispatcher's. Where they give another result for the same
    durations, the dispatcher is right, and the other nights are moved by the same amount.
    """
    if simulated.finished is not None and abs(error := simulated.finished - finishes[0]) > 0.001:
        return _later(ready, [finish + error for finish in finishes])
    return finishes


def _take_first_slot(slots_by_replay: list[list[float]], finishes: _Times) -> None:
    """Make the slot that is free first in each replay busy until the finish."""
    for slots, finish in zip(slots_by_replay, finishes, strict=True):
        insort(slots, finish)
        del slots[0]


def _run_in_slots(slots_by_replay: list[list[float]], ready: _Times, seconds: Sequence[float]) -> list[float]:
    """Give the task the slot that was freed last before it is ready, or else the next one to be freed.

    That leaves the slots that were freed earlier to later tasks, which may be ready sooner in this replay.
    """
    finishes = []
    for slots, start, length in zip(slots_by_replay, ready, seconds, strict=True):
        if slots[0] >= start:
            finish = slots.pop(0) + length
        else:
            del slots[bisect_right(slots, start) - 1]
            finish = start + length
        insort(slots, finish)
        finishes.append(finish)
    return finishes


def _later(first: _Times, second: _Times) -> list[float]:
    return [a if a > b else b for a, b in zip(first, second, strict=True)]  # This is quicker than `max`.
