"""Finds the reasons why an estimate cannot be trusted, although nothing in scope has failed."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from math import ceil
from typing import NamedTuple

from dawnline.core.baselines.forecast.check_waits import as_one_attempt, expected_arrival, wait_of
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import CheckWait, ForecastInput
from dawnline.core.baselines.forecast.held_times import HeldNodes, HeldTimes
from dawnline.core.baselines.forecast.simulation import SimulatedDay, needs_person
from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.definitions import Node, RetryReason
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause
from dawnline.core.model.polls import deadline_of
from dawnline.core.model.states import PENDING, State
from dawnline.core.model.task import PolledTask
from dawnline.core.scheduling.loops import describe_items
from dawnline.core.scheduling.wait_reasons import describe_probe_failure

_HOW = {State.FAILED: "failed", State.LOST: "lost"}  # what has happened to an item


class HazardKind(Enum):
    """Says how a hazard affects a promise."""

    BLOCKS = auto()  # the instance will not succeed unless a person acts
    RISKS = auto()  # it is overdue, and will probably reach a limit before it ends
    UNKNOWN = auto()  # nobody can tell when it will start or end
    DELAYS = auto()  # it waits for a pause or a window to end, or nearly does; the estimate counts that


class Hazard(NamedTuple):
    """Describes one instance that threatens a promise, although it has not failed."""

    key: int
    kind: HazardKind
    text: str  # completes "this instance ..."
    pause: Pause | None = None  # the pause or the window that is the cause


def hazards_of(
    forecast_input: ForecastInput, simulated: SimulatedDay, durations: Durations, keys: Collection[int]
) -> dict[int, Hazard]:
    """Return the first hazard of each of these instances that has one."""
    hazards = {}
    held = simulated.held_nodes(forecast_input.now)
    for key, predicted in simulated.predicted.items():
        if (
            key not in keys
            or predicted.dry_run
            or needs_person(forecast_input.instances.get(key), forecast_input.nodes)
        ):
            continue
        instance = forecast_input.instances[key]
        if key in forecast_input.flow.cannot_start:
            text = f"will not be able to start: {forecast_input.flow.cannot_start[key]}"
            hazards[key] = Hazard(key, HazardKind.BLOCKS, text)
        elif forecast_input.has_no_work(predicted):
            continue
        elif hazard := next(_hazards(forecast_input, durations, instance, predicted, held), None):
            hazards[key] = hazard
    return hazards


def _hazards(
    forecast_input: ForecastInput,
    durations: Durations,
    instance: Instance,
    predicted: Instance,
    held: HeldNodes,
) -> Iterator[Hazard]:
    """Yield the instance's hazards. `predicted` is the same instance at the end of the simulation."""
    node = forecast_input.nodes[instance.node_number]
    items = forecast_input.flow.items.get(instance.key, ()) if instance.is_running_loop else ()
    if stuck := items_needing_person(forecast_input, instance.key):
        how = {"frozen" if item.state in PENDING else _HOW.get(item.state, "killed") for item in stuck}
        text = f"cannot succeed, with {describe_items(instance, stuck, ' or '.join(sorted(how)))}"
        yield Hazard(instance.key, HazardKind.BLOCKS, text)
    must_start = instance.state in PENDING or any(item.state in PENDING for item in items)
    if node.pool in forecast_input.unserved and node.takes_slot and must_start:
        yield Hazard(instance.key, HazardKind.BLOCKS, f"cannot start: {forecast_input.unserved[node.pool]}")
    if (poll := forecast_input.polls.get(instance.key)) and poll.keeps_failing:
        yield Hazard(instance.key, HazardKind.BLOCKS, describe_probe_failure(poll))
    if predicted.started is None or predicted.finished is None:
        return
    if instance.key in durations.loops:
        yield from _item_timeout_hazards(forecast_input, durations, instance)
        if durations.loops[instance.key].has_no_list and not durations.is_known(instance):
            text = "has never run, and its list is not known yet, so it may have any number of items"
            yield Hazard(instance.key, HazardKind.UNKNOWN, text)
        return
    # A pause ends a check's attempt, so only the time before it counts toward the timeout.
    stops = held.of(node).between(predicted.started, predicted.finished) if node.polling else []
    attempt_ends = stops[0].began if stops else predicted.finished
    if node.timeout is not None and attempt_ends > predicted.started + node.timeout:
        usual = durations.of(predicted)
        limit = format_duration(node.timeout)
        if usual > node.timeout:
            text = f"will time out after {limit}, as it needs {format_duration(usual)}"
            yield Hazard(instance.key, HazardKind.BLOCKS, text)
        elif instance.state is State.RUNNING:
            yield Hazard(instance.key, HazardKind.RISKS, f"may time out after {limit}, as it is running long")
    if node.polling:
        yield from _give_up_hazards(
            forecast_input, durations, instance, predicted, node.polling, held.of(node)
        )


def items_needing_person(forecast_input: ForecastInput, key: int) -> list[Instance]:
    """Return the failed, killed, lost and frozen items, if the instance is a running loop."""
    items = forecast_input.flow.items.get(key, ())
    if not items or forecast_input.instances[key].state is not State.RUNNING:
        return []
    return [item for item in items if needs_person(item, forecast_input.nodes)]


def _item_timeout_hazards(
    forecast_input: ForecastInput, durations: Durations, loop: Instance
) -> Iterator[Hazard]:
    """Yield a hazard if an item is forecast to reach the node's `timeout`, which applies to each item."""
    timeout = forecast_input.nodes[loop.node_number].timeout
    if timeout is None or loop.node_number in durations.assumed:
        return
    estimates = durations.loops[loop.key]
    items = forecast_input.flow.items.get(loop.key, ())
    limit = format_duration(timeout)
    done = {item.item for item in items if item.state is State.SUCCEEDED}
    longest = max((estimates.usual(value) for value in estimates.values if value not in done), default=0)
    if longest > timeout:
        text = f"will time out after {limit}, as an item needs {format_duration(longest)}"
        yield Hazard(loop.key, HazardKind.BLOCKS, text)
    now = forecast_input.now
    for item in items:
        if item.state is State.RUNNING and now + estimates.left(item, now) > (item.started or now) + timeout:
            yield Hazard(
                loop.key, HazardKind.RISKS, f"may time out after {limit}, as an item is running long"
            )


def _give_up_hazards(
    forecast_input: ForecastInput,
    durations: Durations,
    instance: Instance,
    predicted: Instance,
    check: PolledTask,
    held: HeldTimes,
) -> Iterator[Hazard]:
    """Yield a hazard if the check is forecast to give up before it is ready."""
    assert predicted.started is not None
    assert predicted.finished is not None
    node = forecast_input.nodes[instance.node_number]
    last_probe = _last_probe_time(forecast_input, instance, node, check, predicted.started, held)
    if predicted.finished <= last_probe:
        return

    def time_text(instant: float) -> str:
        return f"{local_time(instant, node.timezone):%H:%M}"

    ready_at = predicted.started + max(durations.of(predicted), check.unchanged_for or 0)
    wait = wait_of(forecast_input, durations, instance)
    if wait:
        ready_at = wait.since + durations.of(as_one_attempt(instance, wait))
        if last_probe > predicted.started:
            ready_at = max(ready_at, predicted.started + (check.unchanged_for or 0))
        elif max(ready_at, expected_arrival(durations, instance, wait)) <= last_probe:
            return
    elif last_probe <= predicted.started:
        # The check starts so late that it gets only one probe. That passes if the data is ready by then.
        ready_at = instance.scheduled + durations.usual(instance)
        if ready_at <= last_probe:
            return
    if ready_at > last_probe:
        text = f"will give up at {time_text(last_probe)}"
        text += f", and is not expected to be ready before {time_text(ready_at)}"
        yield Hazard(instance.key, HazardKind.BLOCKS, text)
    elif (wait or instance.state is State.RUNNING) and last_probe > forecast_input.now:
        yield Hazard(
            instance.key, HazardKind.RISKS, f"may give up at {time_text(last_probe)}, as it is overdue"
        )


def _last_probe_time(
    forecast_input: ForecastInput,
    instance: Instance,
    node: Node,
    check: PolledTask,
    started: float,
    held: HeldTimes,
) -> float:
    """Return when the check probes for the last time, counting its retries.

    Paused time does not count toward `for`. After a pause, the check probes once, even after its `until`.
    """

    def after_intervals(start: float, count: int) -> float:
        return held.finish_of_series(start, count * check.every, count)

    def last_probe_of_attempt(start: float, seconds_used: float = 0, probes_used: int = 0) -> float:
        paused_seconds = 0.0
        if held and check.lasts:
            probes = ceil(max(0, check.lasts - seconds_used) / check.every)
            paused_seconds = after_intervals(start, probes) - start - probes * check.every
        counted_from = start + paused_seconds - seconds_used
        last = max(start, deadline_of(check, instance.scheduled, node.timezone, counted_from))
        if check.max_checks:
            last = min(last, after_intervals(start, max(0, check.max_checks - probes_used - 1)))
        return held.free_at(last)

    wait = forecast_input.check_waits.get(instance.key) or CheckWait(started, started)
    last = last_probe_of_attempt(started, wait.seconds_used, wait.probes_used)
    if instance.state is State.RUNNING and (poll := forecast_input.polls.get(instance.key)) and poll.next_at:
        is_stopped_first = bool(held.between(forecast_input.now, poll.deadline))
        last = max(last if is_stopped_first else poll.deadline, poll.next_at)
        if check.max_checks:
            last = min(last, after_intervals(poll.next_at, max(0, check.max_checks - poll.probes - 1)))
        last = held.free_at(last)
    if RetryReason.FAILURE in node.retry_on:  # Giving up is a failure.
        for retries_used in range(instance.retries_used, node.retries):
            last = last_probe_of_attempt(held.free_at(last + node.delay_before_retry(retries_used)))
    return last
