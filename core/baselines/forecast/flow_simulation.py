"""Decides conditions and runs loops in a simulation, as `engine/flow.py` does in the engine.

A long loop would be too slow to simulate item by item. So its items run in *batches*: a batch holds one slot
for several items in a row. It ends before the next time at which other work could ask for that slot,
and before the next window.
"""

from collections import ChainMap, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple, cast

from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.held_times import finish_after_pauses
from dawnline.core.baselines.forecast.loop_durations import most_items_at_once
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance, Outcome
from dawnline.core.model.instance_keys import FIRST_ITEM_KEY, is_scheduled_key
from dawnline.core.model.states import PENDING, UNSUCCESSFUL, State
from dawnline.core.scheduling.conditions import ancestors_of, awaited_by_cleanup, run_if_skip
from dawnline.core.scheduling.dispatcher import Dispatcher
from dawnline.core.scheduling.loops import items_to_run_again
from dawnline.core.scheduling.pauses import PauseSchedule

_KEYS_PER_LOOP = 1 << 24
_ROUNDS_BESIDE_OTHER_LOOPS = 32  # While several loops run, each frees its slots at least this many times.


class ItemBatch(NamedTuple):
    """Describes some items that a simulation runs one after the other."""

    seconds: float  # For an item that is already running, this is the time that it still needs.
    after: int | None  # the key of the loop's batch whose place it took
    is_running: bool = False
    items: int = 1


@dataclass(slots=True)
class _RunningLoop:
    """Tracks the items of a loop during a simulation."""

    instance: Instance
    next_key: int  # for its next batch
    waiting: deque[float] = field(default_factory=deque)  # the seconds of each item that has not started
    work: float = 0  # the sum of `waiting`
    width: int = 1  # how many items can run at once
    round_seconds: float = 0
    queued: int = 0  # how many batches wait in the dispatcher for items from `waiting`
    open_batches: int = 0
    ended: list[int] = field(default_factory=list)  # the batches whose place no other has taken


class _SimulatedUpstream(NamedTuple):
    """Implements `scheduling.conditions.Upstream`."""

    nodes: Mapping[int, Node]
    instances: Mapping[int, Instance]
    parents: Mapping[int, Sequence[int]]
    earlier_parents: Mapping[int, Sequence[int]]


def nodes_for_dispatcher(forecast_input: ForecastInput, durations: Durations) -> Mapping[int, Node]:
    """Return the nodes without the `timeout` of loops, because that applies to an item and not to a batch."""
    nodes = forecast_input.nodes
    if not durations.loops:
        return nodes
    numbers = {forecast_input.instances[key].node_number for key in durations.loops}
    loops = {number: replace(nodes[number], timeout=None) for number in numbers}
    return ChainMap(loops, cast("dict[int, Node]", nodes))


class FlowSimulation:
    """Answers the dispatcher's questions. It adds each batch to `predicted`, as an item of its loop."""

    def __init__(
        self,
        forecast_input: ForecastInput,
        durations: Durations,
        dispatcher: Dispatcher,
        predicted: dict[int, Instance],
        pauses: PauseSchedule,
    ) -> None:
        self.batches: dict[int, ItemBatch] = {}  # by key, in order of start
        self.finish_heap: list[tuple[float, int]] = []  # (finishing time, key) of each running batch
        self._input = forecast_input
        self._durations = durations
        self._dispatcher = dispatcher
        self._predicted = predicted
        self._pauses = pauses
        self._loops: dict[int, _RunningLoop] = {}
        self._loops_begun = 0
        self._single_items: dict[int, float] = {}  # the seconds of the batches that wait for their own time
        self._upstream = _upstream_of(forecast_input, predicted)

    def decide(self, instance: Instance, now: float) -> None:
        """Skip, admit or begin an instance that the dispatcher cannot decide, or make it wait."""
        key = instance.key
        dispatcher = self._dispatcher
        ancestors = self._ancestors_that_matter(instance)
        if awaited := awaited_by_cleanup(ancestors, self._upstream):
            dispatcher.wait_for(key, awaited)
        elif instance.dry_run:
            dispatcher.admit(key)
        elif key in self._input.flow.branchings[0].skipped or self._is_skipped_by_run_if(key, ancestors):
            dispatcher.skip(key, now, "forecast to be skipped")
        elif key in self._durations.loops:
            seconds = self._seconds_of_new_attempt(instance)
            dispatcher.begin_without_task(key, now, items=len(seconds))
            self._queue_items(self._add_loop(instance), seconds, now)
        else:
            dispatcher.admit(key)

    def continue_loop(self, instance: Instance) -> None:
        """Take over a running loop. If one of its items needs a person, assume that it is fixed now."""
        now = self._input.now
        loop = self._add_loop(instance)
        if (assumed := self._durations.assumed.get(instance.node_number)) is not None:
            self._queue_items(loop, [max(0, assumed - (now - (instance.started or now)))], now)
            return
        durations = self._durations.loops[instance.key]
        waiting = []
        for item in self._input.flow.items.get(instance.key, ()):
            if item.state is State.RUNNING:
                batch = self._put_batch(loop, now, State.RUNNING)
                self._run(batch.key, ItemBatch(durations.left(item, now), None, is_running=True), now)
            elif item.state in PENDING and item.due > now:
                self._single_items[self._put_batch(loop, item.due).key] = durations.likely(item.item)
            elif item.retries_after_kill(node := self._input.nodes[item.node_number]):
                due = now + node.delay_before_retry(item.retries_used)
                self._single_items[self._put_batch(loop, due).key] = durations.likely(item.item)
            elif item.state is not State.SUCCEEDED:
                waiting.append(durations.likely(item.item))
        self._queue_items(loop, waiting, now)

    def start_batches(self, batches: Sequence[Instance], now: float, next_event: float) -> None:
        """Give items to the batches that start. At `next_event`, other work may become ready."""
        if self._pauses:
            next_event = min(next_event, self._pauses.next_change(now))
        loops = {batch.loop: self._loops[batch.loop] for batch in batches if batch.loop}
        longest = {key: self._longest_batch(loop, next_event - now) for key, loop in loops.items()}
        for batch in batches:
            assert batch.loop is not None
            loop = loops[batch.loop]
            seconds = self._single_items.pop(batch.key, None)
            waiting_before = len(loop.waiting)
            if seconds is None:
                seconds = _take_items(loop, longest[batch.loop])
            items = max(1, waiting_before - len(loop.waiting))
            after = loop.ended.pop() if loop.ended else None
            self._run(batch.key, ItemBatch(seconds, after, items=items), now)
        for loop in loops.values():
            self._fill_queue(loop, now)

    def end_batches(self, now: float) -> None:
        while self.finish_heap and self.finish_heap[0][0] <= now:
            batch = self._dispatcher.end(heappop(self.finish_heap)[1], Outcome(State.SUCCEEDED, now))
            assert batch.loop is not None
            loop = self._loops[batch.loop]
            loop.open_batches -= 1
            loop.ended.append(batch.key)
            self._end_if_done(loop, now)

    def _ancestors_that_matter(self, instance: Instance) -> dict[int, list[int]]:
        """Return the ancestors of a cleanup. If nothing has failed, its parents are enough, and cost less."""
        if not self._input.nodes[instance.node_number].run_if.is_cleanup:
            return {}
        if self._has_failures:
            return ancestors_of(instance.key, self._upstream)
        return {parent: [instance.key] for parent in self._input.all_parents(instance.key)}

    @cached_property
    def _has_failures(self) -> bool:
        """Whether there is a failure that the simulation does not assume to be fixed."""
        states = (self._predicted.get(key, each).state for key, each in self._input.instances.items())
        return any(state in UNSUCCESSFUL or state is State.KILLING for state in states)

    def _is_skipped_by_run_if(self, key: int, ancestors: Collection[int]) -> bool:
        is_named_in_trigger = not is_scheduled_key(key) and all(
            map(is_scheduled_key, self._input.parents.get(key, ()))
        )
        return not is_named_in_trigger and run_if_skip(key, self._upstream, ancestors) is not None

    def _seconds_of_new_attempt(self, loop: Instance) -> list[float]:
        """Return the seconds of each item that the loop's next attempt runs."""
        if (assumed := self._durations.assumed.get(loop.node_number)) is not None:
            return [assumed]
        durations = self._durations.loops[loop.key]
        stored = self._input.flow.items.get(loop.key, ())
        repeated = items_to_run_again(loop, stored, self._input.nodes[loop.node_number].rerun)
        kept = {item.item for item in stored if item.state is State.SUCCEEDED}
        kept -= {item.item for item in repeated}
        return [durations.likely(value) for value in durations.values if value not in kept]

    def _add_loop(self, instance: Instance) -> _RunningLoop:
        # As in the engine, the items of the loop that began first have the lower keys, and so go first.
        self._loops_begun += 1
        loop = _RunningLoop(instance, FIRST_ITEM_KEY + self._loops_begun * _KEYS_PER_LOOP)
        self._loops[instance.key] = loop
        return loop

    def _queue_items(self, loop: _RunningLoop, seconds: list[float], now: float) -> None:
        node = self._input.nodes[loop.instance.node_number]
        if seconds and not (node.takes_slot or node.max_parallel):
            seconds = [max(seconds)]  # All of them run at once, and hold nothing.
        loop.waiting.extend(seconds)
        loop.work = sum(seconds)
        loop.width = most_items_at_once(node, self._input.pools, len(seconds))
        loop.round_seconds = loop.work / loop.width / _ROUNDS_BESIDE_OTHER_LOOPS
        self._fill_queue(loop, now)
        self._end_if_done(loop, now)

    def _fill_queue(self, loop: _RunningLoop, now: float) -> None:
        while loop.queued < min(loop.width, len(loop.waiting)):
            self._put_batch(loop, now)
            loop.queued += 1

    def _put_batch(self, loop: _RunningLoop, due: float, state: State = State.WAITING) -> Instance:
        whole = loop.instance
        batch = Instance(loop.next_key, whole.node_number, whole.scheduled, whole.day, due, state)
        batch.loop = whole.key
        batch.backfill = whole.backfill
        loop.next_key += 1
        loop.open_batches += 1
        self._predicted[batch.key] = batch
        self._dispatcher.put(batch)
        return batch

    def _longest_batch(self, loop: _RunningLoop, seconds_to_next_event: float) -> float:
        beside_others = loop.round_seconds if len(self._loops) > 1 else inf
        return min(seconds_to_next_event, loop.work / loop.width, beside_others)

    def _run(self, key: int, batch: ItemBatch, now: float) -> None:
        self.batches[key] = batch
        finish = now + batch.seconds
        if self._pauses:
            node = self._input.nodes[self._predicted[key].node_number]
            finish = finish_after_pauses(self._pauses, node, finish)
        heappush(self.finish_heap, (finish, key))

    def _end_if_done(self, loop: _RunningLoop, now: float) -> None:
        if not loop.open_batches:
            del self._loops[loop.instance.key]
            self._dispatcher.end(loop.instance.key, Outcome(State.SUCCEEDED, now))


def _take_items(loop: _RunningLoop, longest: float) -> float:
    """Take one item, and then as many as fit. The last few run alone. Return their seconds."""
    waiting = loop.waiting
    seconds = waiting.popleft()
    while len(waiting) > loop.width and seconds + waiting[0] <= longest:
        seconds += waiting.popleft()
    loop.queued -= 1
    loop.work -= seconds
    return seconds


def _upstream_of(forecast_input: ForecastInput, predicted: dict[int, Instance]) -> _SimulatedUpstream:
    """Return the simulated instances with their edges. An edge that only keeps an order passes no skip on."""
    parents: dict[int, list[int]] = {}
    earlier: dict[int, list[int]] = {}
    for child, ordered_after in forecast_input.order_parents.items():
        parents[child] = [each for each in forecast_input.parents.get(child, ()) if each not in ordered_after]
        earlier[child] = [each for each in forecast_input.all_parents(child) if each not in parents[child]]
    all_same_cycle = ChainMap(parents, forecast_input.parents)
    all_earlier = ChainMap(earlier, forecast_input.earlier_parents)
    return _SimulatedUpstream(
        forecast_input.nodes,
        ChainMap(predicted, forecast_input.instances),
        all_same_cycle,
        all_earlier,
    )
