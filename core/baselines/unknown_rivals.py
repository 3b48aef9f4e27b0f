"""Finds work of unknown length that can keep a promise's instances from starting in time."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.forecast import Forecast, run_ahead
from dawnline.core.baselines.hazards import Hazard, HazardKind
from dawnline.core.baselines.promises import Promise
from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.dispatcher import Urgency
from dawnline.core.dispatch.states import OPEN
from dawnline.core.project.definitions import Node

_ENDLESS_SECONDS = 7 * 86400  # longer than any promise can wait


class UnknownRivals:
    """The forecast gives such work no time at all. This runs it again with that work as long as it can be."""

    def __init__(
        self,
        scene: Scene,
        forecast: Forecast,
        durations: Durations,
        urgencies: Mapping[int, Urgency],
        wanted: Collection[int],
    ) -> None:
        self._scene = scene
        self._forecast = forecast
        self._durations = durations
        self._urgencies = urgencies
        self._wanted = wanted

    def ahead_of(self, promise: Promise, scope: Collection[int]) -> tuple[list[int], list[Hazard]]:
        """Return the numbers of the nodes that can make the promise pass its alert time, and how."""
        if not self._rivals:
            return [], []
        slow = self._slow.ahead
        if all((slow[key].finished or 0) <= promise.alert_time for key in promise.members if key in slow):
            return [], []
        delayed = [key for key in scope if key in slow and self._delay(key) > 0]
        if not delayed:
            return [], []
        # A delay passes on to descendants, so blame the instance that adds the most to it.
        first = max(delayed, key=lambda key: self._delay(key) - self._inherited_delay(key))
        node = self._scene.nodes[slow[first].node_number]
        started = slow[first].started or 0
        before = [slow[key] for key in self._rivals if (slow[key].started or started) < started]
        direct = [each for each in before if _compete(node, self._scene.nodes[each.node_number])]
        numbers = sorted({each.node_number for each in direct or before})
        if not numbers:
            return [], []
        name = self._scene.nodes[numbers[0]].name
        if len(numbers) == 1:
            text = f"may wait behind {name}, whose duration is unknown"
        else:
            text = f"may wait behind {name} and {len(numbers) - 1} more, whose durations are unknown"
        return numbers, [Hazard(first, HazardKind.UNKNOWN, text)]

    def _delay(self, key: int) -> float:
        if key not in self._slow.ahead:
            return 0
        return (self._slow.ahead[key].finished or 0) - (self._forecast.ahead[key].finished or 0)

    def _inherited_delay(self, key: int) -> float:
        return max(map(self._delay, self._scene.all_parents(key)), default=0)

    @cached_property
    def _rivals(self) -> list[int]:
        scene = self._scene
        return [
            key
            for key, instance in scene.instances.items()
            if instance.state in OPEN
            and self._durations.of_node(instance.node_number) is None
            and not instance.dry_run
            and scene.nodes[instance.node_number].takes_slot
        ]

    @cached_property
    def _slow(self) -> Forecast:
        numbers = {self._scene.instances[key].node_number for key in self._rivals}
        longest = {number: self._scene.nodes[number].timeout or _ENDLESS_SECONDS for number in numbers}
        durations = replace(self._durations, supposed={**self._durations.supposed, **longest})
        return run_ahead(self._scene, durations, self._urgencies, self._wanted)


def _compete(one: Node, other: Node) -> bool:
    files = {lock.file for lock in one.locks}
    return one.pool == other.pool or any(lock.file in files for lock in other.locks)
