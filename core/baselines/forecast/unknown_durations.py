"""Finds work of unknown duration that can keep a promise's instances from starting in time.

For example, a new node with no history may hold the only slot of a pool that the promise needs.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.hazards import Hazard, HazardKind
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.baselines.forecast.simulation import SimulatedDay, simulate
from dawnline.core.model.definitions import Node
from dawnline.core.model.states import OPEN
from dawnline.core.scheduling.dispatcher import Urgency

_ENDLESS_SECONDS = 7 * 86400  # longer than any promise can wait


class UnknownDurations:
    """Repeats the forecast with unknown durations as long as they can be. The normal forecast uses zero."""

    def __init__(
        self,
        forecast_input: ForecastInput,
        simulated: SimulatedDay,
        durations: Durations,
        urgencies: Mapping[int, Urgency],
        wanted: Collection[int],
    ) -> None:
        self._forecast_input = forecast_input
        self._simulated = simulated
        self._durations = durations
        self._urgencies = urgencies
        self._wanted = wanted

    def threats_to(self, promise: Promise, scope: Collection[int]) -> tuple[list[int], list[Hazard]]:
        """Return the numbers of the nodes that can make the promise pass its alert time, and the hazard."""
        if not self._unknown_keys:
            return [], []
        slowest = self._slowest_day.predicted
        if all(
            (slowest[key].finished or 0) <= promise.alert_time for key in promise.members if key in slowest
        ):
            return [], []
        delayed = [key for key in scope if key in slowest and self._delay(key) > 0]
        if not delayed:
            return [], []
        # A delay passes on to descendants, so blame the instance that adds the most to it.
        most_delayed = max(delayed, key=lambda key: self._delay(key) - self._inherited_delay(key))
        node = self._forecast_input.nodes[slowest[most_delayed].node_number]
        started = slowest[most_delayed].started or 0
        started_earlier = [
            slowest[key] for key in self._unknown_keys if (slowest[key].started or started) < started
        ]
        competing = [
            each for each in started_earlier if _compete(node, self._forecast_input.nodes[each.node_number])
        ]
        numbers = sorted({each.node_number for each in competing or started_earlier})
        if not numbers:
            return [], []
        name = self._forecast_input.nodes[numbers[0]].name
        if len(numbers) == 1:
            text = f"may wait behind {name}, whose duration is unknown"
        else:
            text = f"may wait behind {name} and {len(numbers) - 1} more, whose durations are unknown"
        return numbers, [Hazard(most_delayed, HazardKind.UNKNOWN, text)]

    def _delay(self, key: int) -> float:
        """Return how much later the instance finishes if the unknown durations are as long as they can be."""
        if key not in self._slowest_day.predicted:
            return 0
        return (self._slowest_day.predicted[key].finished or 0) - (
            self._simulated.predicted[key].finished or 0
        )

    def _inherited_delay(self, key: int) -> float:
        return max(map(self._delay, self._forecast_input.all_parents(key)), default=0)

    @cached_property
    def _unknown_keys(self) -> list[int]:
        """Return the keys of the open instances that need a slot and have an unknown duration."""
        forecast_input = self._forecast_input
        return [
            key
            for key, instance in forecast_input.instances.items()
            if instance.state in OPEN
            and not self._durations.is_known(instance)
            and not self._simulated.predicted[key].dry_run
            and forecast_input.nodes[instance.node_number].takes_slot
        ]

    @cached_property
    def _slowest_day(self) -> SimulatedDay:
        """Simulate a day on which each node of unknown duration runs until its timeout, or for ever."""
        assumed = dict(self._durations.assumed)
        loops = dict(self._durations.loops)
        for key in self._unknown_keys:
            number = self._forecast_input.instances[key].node_number
            longest = self._forecast_input.nodes[number].timeout or _ENDLESS_SECONDS
            if key in loops and loops[key].has_no_list:  # It may fill its pool, for any length of time.
                slots = self._forecast_input.pools.get(self._forecast_input.nodes[number].pool, 1)
                loops[key] = replace(loops[key], values=[""] * slots, other=_ENDLESS_SECONDS)
            elif key in loops:
                loops[key] = replace(loops[key], other=longest)
            else:
                assumed[number] = longest
        durations = replace(self._durations, assumed=assumed, loops=loops)
        return simulate(self._forecast_input, durations, self._urgencies, self._wanted)


def _compete(one: Node, other: Node) -> bool:
    """Return whether the two nodes use the same pool or the same database file."""
    files = {lock.file for lock in one.locks}
    return one.pool == other.pool or any(lock.file in files for lock in other.locks)
