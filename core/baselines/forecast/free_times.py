"""Tracks when slots and database files are free in each replay of the possible nights."""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Sequence

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.held_replays import HeldWork, StagedSlots, corrected_starts
from dawnline.core.baselines.forecast.held_times import HeldNodes
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance

# A time in each replay. The first replay uses the simulation's own durations, and the others are drawn.
ReplayTimes = Sequence[float]


class FreeTimes:
    """Tracks when each slot, database file and place under `max_parallel` is free, in each replay."""

    def __init__(
        self, forecast_input: ForecastInput, nodes: Sequence[Node], replays: int, held: HeldNodes
    ) -> None:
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
        self._held = held
        # These replace `_slots` for the pools that have a node which is ever held.
        self._staged_slots: dict[str, StagedSlots] = {}
        for node in nodes if held else ():
            if node.takes_slot and node.pool in self._slots and held.of(node):
                del self._slots[node.pool]
                self._staged_slots[node.pool] = StagedSlots(sizes[node.pool], now, held.ends, replays)
        self._written_until: dict[str, ReplayTimes] = {}
        self._used_until: dict[str, ReplayTimes] = {}
        self._finishes_by_node: dict[str, list[ReplayTimes]] = defaultdict(list)  # only with `max_parallel`

    def keep(self, node: Node, backfill: int | None, finishes: ReplayTimes) -> ReplayTimes:
        """Let a running task keep what it holds until it finishes. Return the finishes."""
        if node.takes_slot and node.pool in self._slots:
            _take_first_slot(self._slots[node.pool], finishes)
        elif node.takes_slot and node.pool in self._staged_slots:
            self._staged_slots[node.pool].keep(finishes)
        self._hold_files_and_place(node, backfill, finishes)
        return finishes

    def run(
        self, node: Node, backfill: int | None, ready: ReplayTimes, seconds: Sequence[float]
    ) -> ReplayTimes:
        """Start a task as soon as it can after `ready`. Return when it finishes."""
        ready = self._with_files_and_place(node, backfill, ready)
        if node.takes_slot and node.pool in self._slots:
            finishes = _run_in_slots(self._slots[node.pool], ready, seconds)
        else:
            finishes = [start + length for start, length in zip(ready, seconds, strict=True)]
        self._hold_files_and_place(node, backfill, finishes)
        return finishes

    def is_affected_by_pauses(self, node: Node) -> bool:
        return bool(self._held.of(node)) or (node.takes_slot and node.pool in self._staged_slots)

    def run_around_pauses(
        self, simulated: Instance, node: Node, ready: ReplayTimes, work: HeldWork
    ) -> ReplayTimes:
        """Do what `run` and `corrected` do, but start nothing while it is held."""
        earliest = self._with_files_and_place(node, simulated.backfill, ready)
        starts: ReplayTimes
        if node.takes_slot and node.pool in self._staged_slots:
            starts = self._staged_slots[node.pool].run(earliest, work)
        else:
            starts = list(map(work.held.free_at, earliest))
        if simulated.started is not None:
            starts = corrected_starts(starts, simulated.started, ready, work.held, self._held.ends)
        finishes = [work.finish(replay, start) for replay, start in enumerate(starts)]
        self._hold_files_and_place(node, simulated.backfill, finishes)
        return finishes

    def _with_files_and_place(self, node: Node, backfill: int | None, ready: ReplayTimes) -> ReplayTimes:
        """Return when the task is ready, its database files are free, and no limit holds it back."""
        for lock in node.locks:
            busy_until = self._used_until if lock.exclusive else self._written_until
            ready = later_of(ready, busy_until.get(lock.file, ready))
        if node.max_parallel and len(earlier := self._finishes_by_node[node.name]) >= node.max_parallel:
            ready = later_of(ready, earlier[-node.max_parallel])
        if backfill in self._backfill_slots and node.takes_slot:
            ready = later_of(ready, [slots[0] for slots in self._backfill_slots[backfill]])
        return ready

    def _hold_files_and_place(self, node: Node, backfill: int | None, finishes: ReplayTimes) -> None:
        if backfill in self._backfill_slots and node.takes_slot:
            _take_first_slot(self._backfill_slots[backfill], finishes)
        for lock in node.locks:
            self._used_until[lock.file] = later_of(finishes, self._used_until.get(lock.file, finishes))
            if lock.exclusive:
                self._written_until[lock.file] = finishes
        if node.max_parallel:
            self._finishes_by_node[node.name].append(finishes)


def corrected(simulated: Instance, ready: ReplayTimes, finishes: ReplayTimes) -> ReplayTimes:
    """Return the finishes, moved so that the first replay agrees with the simulation.

    The replay's rules are simpler than the dispatcher's. Where they give another result for the same
    durations, the dispatcher is right, and the other nights are moved by the same amount.
    """
    if simulated.finished is not None and abs(error := simulated.finished - finishes[0]) > 0.001:
        return later_of(ready, [finish + error for finish in finishes])
    return finishes


def _take_first_slot(slots_by_replay: list[list[float]], finishes: ReplayTimes) -> None:
    """Make the slot that is free first in each replay busy until the finish."""
    for slots, finish in zip(slots_by_replay, finishes, strict=True):
        insort(slots, finish)
        del slots[0]


def _run_in_slots(
    slots_by_replay: list[list[float]], ready: ReplayTimes, seconds: Sequence[float]
) -> list[float]:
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


def later_of(first: ReplayTimes, second: ReplayTimes) -> list[float]:
    return [a if a > b else b for a, b in zip(first, second, strict=True)]  # This is quicker than `max`.
