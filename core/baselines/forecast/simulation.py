"""Simulates the remaining work, by running the engine's own dispatcher on a virtual clock."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from dawnline.core.baselines.forecast.check_waits import expected_arrival, expected_finish, wait_of
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.flow_simulation import FlowSimulation, ItemBatch, nodes_for_dispatcher
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.held_times import HeldNodes, finish_after_pauses, pauses_to_simulate
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance, Outcome
from dawnline.core.model.states import ACTIVE, OPEN, UNSUCCESSFUL, State, StopReason
from dawnline.core.scheduling.dispatcher import Dispatcher, Urgency
from dawnline.core.scheduling.parents import is_parent_satisfied
from dawnline.core.scheduling.pauses import PauseSchedule

_LONGEST_OVERRUN_SECONDS = 2 * 86400


@dataclass(frozen=True, slots=True)
class SimulatedDay:
    """Holds the result of a simulation."""

    predicted: dict[int, Instance]  # copies of the open instances, as they would end
    started: set[int]  # the keys of the instances whose tasks it starts
    # The keys of the instances that run or succeed: first those that are running now, then in order of start.
    order: list[int]
    batches: Mapping[int, ItemBatch]  # `predicted` and `order` have these too, in place of the loops' items
    pauses: PauseSchedule  # without those that it assumes to be resumed now

    def held_nodes(self, now: float) -> HeldNodes:
        """Return the held times until well after the simulation's end, as other nights may take longer."""
        finishes = (each.finished or now for each in self.predicted.values()) if self.pauses else ()
        return HeldNodes(self.pauses, now, max(finishes, default=now) + _LONGEST_OVERRUN_SECONDS)


def needs_person(instance: Instance | None, nodes: Mapping[int, Node]) -> bool:
    """Return whether the instance can go on only if a person acts. None is a missing instance.

    An instance that is being killed counts as killed, unless it will run again by itself.
    """
    if instance is None:
        return True
    if instance.state is State.KILLING:
        if instance.retries_after_kill(nodes[instance.node_number]):
            return instance.hold is not None
        is_frozen_next = instance.stop is StopReason.RERUN and instance.hold is not None
        return instance.stop in (StopReason.KILL, StopReason.TIMEOUT) or is_frozen_next
    return instance.state in UNSUCCESSFUL or (instance.hold is not None and instance.state in OPEN)


def simulate(
    forecast_input: ForecastInput,
    durations: Durations,
    urgencies: Mapping[int, Urgency],
    wanted: Collection[int],
) -> SimulatedDay:
    """Simulate until the `wanted` instances are done. If one needs a person, assume that it is fixed now."""
    now = forecast_input.now
    instances = forecast_input.instances
    dispatcher = Dispatcher(nodes_for_dispatcher(forecast_input, durations), forecast_input.pools)
    dispatcher.rerank(urgencies)
    dispatcher.set_backfill_limits(forecast_input.backfill_limits)
    pauses = pauses_to_simulate(forecast_input, wanted)
    has_pauses = bool(pauses)
    dispatcher.set_pauses(pauses)
    satisfied = {key for key, instance in instances.items() if is_parent_satisfied(instance.state)}
    awaited = {key for key in wanted if key not in satisfied}
    predicted: dict[int, Instance] = {}
    finish_heap: list[tuple[float, int]] = []  # (finishing time, key) of each running instance
    order: dict[int, None] = {}  # an ordered set
    running_loops = []
    below_skip = forecast_input.flow.below_skip
    # Load every open instance, because work that is not wanted still competes for slots.
    open_keys = {key for key, instance in instances.items() if instance.state in OPEN}
    for key in sorted(awaited | open_keys):
        instance = forecast_input.instance_or_missing(key).copy()
        if instance.stop and instance.retries_after_kill(node := forecast_input.nodes[instance.node_number]):
            instance.end(Outcome(State.KILLED, now), node)
        if key in awaited and needs_person(instances.get(key), forecast_input.nodes):
            instance.reopen(instance.cause)
            instance.hold = instance.stop = None
            instance.due = min(instance.due, max(now, instance.scheduled))
        elif key in durations.loops and instance.is_running_loop and instance.stop is None:
            running_loops.append(instance)
        elif instance.state in ACTIVE:
            finish = now
            if instance.state is State.RUNNING:
                order[key] = None
                finish = expected_finish(forecast_input, durations, instance)
            if has_pauses and instance.state is State.RUNNING:
                finish = finish_after_pauses(pauses, forecast_input.nodes[instance.node_number], finish)
            heappush(finish_heap, (finish, key))
        predicted[key] = instance
        blockers = [parent for parent in forecast_input.all_parents(key) if parent not in satisfied]
        dispatcher.put(instance, blockers, is_below_skip=key in below_skip)
    flow = FlowSimulation(forecast_input, durations, dispatcher, predicted, pauses)
    for loop in sorted(running_loops, key=lambda each: each.started or 0):
        flow.continue_loop(loop)
    order.update(dict.fromkeys(flow.batches))

    started = set()
    # Looking up an enum member is slow in Python 3.11, so it is done before the loop.
    succeeded = State.SUCCEEDED
    killed = StopReason.KILL
    while awaited and now < inf:
        while finish_heap and finish_heap[0][0] <= now:
            key = heappop(finish_heap)[1]
            dispatcher.end(key, Outcome(State.KILLED if predicted[key].stop is killed else succeeded, now))
        if flow.finish_heap:
            flow.end_batches(now)
        while undecided := dispatcher.take_undecided(now):
            for instance in undecided:
                flow.decide(instance, now)
        starting = dispatcher.advance(now).start
        for key, instance in dispatcher.changed.items():
            if instance.state is succeeded:
                awaited.discard(key)
                order[key] = None
        dispatcher.changed.clear()
        batches = []
        for instance in starting:
            order[instance.key] = None
            if instance.loop is None:
                started.add(instance.key)
                if instance.attempts > 1 and (wait := wait_of(forecast_input, durations, instance)):
                    arrival = expected_arrival(durations, instance, wait)
                    finish = max(arrival, now + durations.shortest(instance))
                else:
                    finish = now + durations.likely(instance)
                if has_pauses:
                    finish = finish_after_pauses(pauses, forecast_input.nodes[instance.node_number], finish)
                heappush(finish_heap, (finish, instance.key))
            else:
                batches.append(instance)
        timer = dispatcher.next_timer()
        # Jump to the next time at which a task ends or an instance becomes due.
        next_finish = finish_heap[0][0] if finish_heap else inf
        next_event = next_finish if timer is None else min(next_finish, timer)
        if batches:
            flow.start_batches(batches, now, next_event)
        now = min(next_event, flow.finish_heap[0][0]) if flow.finish_heap else next_event
    return SimulatedDay(predicted, started, list(order), flow.batches, pauses)
