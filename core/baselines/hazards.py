"""Finds the reasons why an estimate cannot be trusted, although nothing in scope has failed."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.forecast import Forecast, needs_person
from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.holdups import probe_failure
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.polls import deadline_of
from dawnline.core.dispatch.states import PENDING, State
from dawnline.core.project.definitions import CheckTask, Node
from dawnline.core.project.durations import format_duration
from dawnline.core.project.wall_clock import local_time


class HazardKind(Enum):
    BLOCKS = auto()  # the instance will not succeed unless a person acts
    RISKS = auto()  # it is overdue, and will probably reach a limit before it ends
    UNKNOWN = auto()  # nobody can tell when it will start


class Hazard(NamedTuple):
    key: int
    kind: HazardKind
    text: str  # completes "this instance ..."


def hazards_of(
    scene: Scene, forecast: Forecast, durations: Durations, keys: Collection[int]
) -> dict[int, Hazard]:
    """Return the first hazard of each of these instances that has one."""
    found = {}
    for key, ending in forecast.ahead.items():
        if key not in keys or scene.is_idle(ending) or needs_person(scene.instances.get(key)):
            continue
        if hazard := next(_hazards(scene, durations, scene.instances[key], ending), None):
            found[key] = hazard
    return found


def _hazards(scene: Scene, durations: Durations, instance: Instance, ending: Instance) -> Iterator[Hazard]:
    node = scene.nodes[instance.node_number]
    if node.pool in scene.unserved and node.takes_slot and instance.state in PENDING:
        yield Hazard(instance.key, HazardKind.BLOCKS, f"cannot start: {scene.unserved[node.pool]}")
    if (poll := scene.polls.get(instance.key)) and poll.keeps_failing:
        yield Hazard(instance.key, HazardKind.BLOCKS, probe_failure(poll))
    if ending.started is None or ending.finished is None:
        return
    if node.timeout is not None and ending.finished > ending.started + node.timeout:
        usual = durations.of(ending)
        limit = format_duration(node.timeout)
        if usual > node.timeout:
            text = f"will time out after {limit}, as it needs {format_duration(usual)}"
            yield Hazard(instance.key, HazardKind.BLOCKS, text)
        elif instance.state is State.RUNNING:
            yield Hazard(instance.key, HazardKind.RISKS, f"may time out after {limit}, as it is running long")
    if isinstance(node.task, CheckTask):
        yield from _giving_up(scene, durations, instance, ending, node.task)


def _giving_up(
    scene: Scene, durations: Durations, instance: Instance, ending: Instance, check: CheckTask
) -> Iterator[Hazard]:
    assert ending.started is not None
    assert ending.finished is not None
    node = scene.nodes[instance.node_number]
    last_probe = _last_probe(scene, instance, node, check, ending.started)
    if ending.finished <= last_probe:
        return

    def clock(instant: float) -> str:
        return f"{local_time(instant, node.timezone):%H:%M}"

    ready = ending.started + max(durations.of(ending), check.unchanged_for or 0)
    if last_probe <= ending.started:
        # It gets a single probe, which passes if what it waits for has come by then.
        ready = instance.scheduled + (durations.of_node(instance.node_number) or 0)
        if ready <= last_probe:
            return
    if ready > last_probe:
        text = f"will give up at {clock(last_probe)}, and is not expected to be ready before {clock(ready)}"
        yield Hazard(instance.key, HazardKind.BLOCKS, text)
    elif instance.state is State.RUNNING and last_probe > scene.now:
        yield Hazard(instance.key, HazardKind.RISKS, f"may give up at {clock(last_probe)}, as it is overdue")


def _last_probe(scene: Scene, instance: Instance, node: Node, check: CheckTask, started: float) -> float:
    """Return when the check probes for the last time, counting its retries."""

    def last_of_attempt(start: float) -> float:
        last = max(start, deadline_of(check, instance.scheduled, node.timezone, start))
        return min(last, start + (check.max_checks - 1) * check.every) if check.max_checks else last

    last = last_of_attempt(started)
    if instance.state is State.RUNNING and (poll := scene.polls.get(instance.key)) and poll.next_at:
        last = max(poll.deadline, poll.next_at)
        if check.max_checks:
            last = min(last, poll.next_at + max(0, check.max_checks - poll.probes - 1) * check.every)
    for _ in range(node.retries - instance.retries_used):
        last = last_of_attempt(last + node.retry_delay)
    return last
