"""The engine's own dispatcher, run ahead on a virtual clock."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.dispatcher import Dispatcher, Urgency
from dawnline.core.dispatch.instance import Instance, Outcome
from dawnline.core.dispatch.states import ACTIVE, OPEN, UNSUCCESSFUL, State, Stop


@dataclass(frozen=True, slots=True)
class Forecast:
    ahead: dict[int, Instance]  # copies of the open ones, as they would come to stand
    starts: list[int]  # the keys of those that it starts, in order


def needs_person(instance: Instance | None) -> bool:
    """None is a missing one. What is being killed for good is as good as killed."""
    if instance is None:
        return True
    if instance.state is State.KILLING:
        is_frozen_next = instance.stop is Stop.RERUN and instance.hold is not None
        return instance.stop in (Stop.KILL, Stop.TIMEOUT) or is_frozen_next
    return instance.state in UNSUCCESSFUL or (instance.hold is not None and instance.state in OPEN)


def run_ahead(
    scene: Scene, durations: Durations, urgencies: Mapping[int, Urgency], wanted: Collection[int]
) -> Forecast:
    """Until the wanted instances are done. Those of them that need a person get one at once."""
    now, instances = scene.now, scene.instances
    dispatcher = Dispatcher(scene.nodes, scene.pools)
    dispatcher.rerank(urgencies)
    done = {key for key, instance in instances.items() if instance.state is State.SUCCEEDED}
    awaited = {key for key in wanted if key not in done}
    ahead: dict[int, Instance] = {}
    ends: list[tuple[float, int]] = []
    for key in sorted(awaited.union(key for key, instance in instances.items() if instance.state in OPEN)):
        instance = scene.instance_or_missing(key).copy()
        if key in awaited and needs_person(instances.get(key)):
            instance.reopen(instance.cause)
            instance.hold = instance.stop = None
            instance.due = min(instance.due, max(now, instance.scheduled))
        elif instance.state in ACTIVE:
            left = 0.0
            if instance.state is State.RUNNING:
                left = max(durations.left(instance, now), scene.not_before.get(key, now) - now)
            heappush(ends, (now + left, key))
        ahead[key] = instance
        dispatcher.put(instance, [parent for parent in scene.all_parents(key) if parent not in done])

    starts = []
    succeeded, killed = State.SUCCEEDED, Stop.KILL  # looking a member up is slow in Python 3.11
    while awaited and now < inf:
        while ends and ends[0][0] <= now:
            key = heappop(ends)[1]
            dispatcher.end(key, Outcome(State.KILLED if ahead[key].stop is killed else succeeded, now))
        for instance in dispatcher.advance(now).start:
            starts.append(instance.key)
            heappush(ends, (now + durations.likely(instance), instance.key))
        for key, instance in dispatcher.changed.items():
            if instance.state is succeeded:
                awaited.discard(key)
        dispatcher.changed.clear()
        timer = dispatcher.next_timer()
        now = min(ends[0][0] if ends else inf, inf if timer is None else timer)
    return Forecast(ahead, starts)
