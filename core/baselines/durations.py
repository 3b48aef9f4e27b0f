"""How long an instance takes, and how long a running one has left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from dawnline.core.baselines.spread import Ratios, Spread
from dawnline.core.dispatch.instance import Instance
from dawnline.core.project.definitions import CheckTask, Node

HISTORY = 10  # runs, or days for a usual finish
_SLOW_SHARE = 0.9  # of a node's runs are no slower than its pessimistic figure
_LEAST_LEFT = 1.0
_LEAST_SHARE = 0.1  # of its time so far, that an overdue task has left


@dataclass(frozen=True)
class Durations:
    nodes: Mapping[int, Node]
    runs: Mapping[int, Sequence[float]]  # each node's last successful ones, oldest first
    supposed: Mapping[int, float] = field(default_factory=dict)  # by a what-if
    pessimistic: bool = False
    _known: dict[int, float | None] = field(default_factory=dict, init=False)

    def of_node(self, number: int) -> float | None:
        """Its usual duration. None if there is nothing to go by."""
        if number not in self._known:
            self._known[number] = self._work_out(number)
        return self._known[number]

    def of(self, instance: Instance) -> float:
        """Nothing for what is unknown, so that a forecast with it is the earliest possible."""
        usual = 0.0 if instance.dry_run else self.of_node(instance.node_number) or 0.0
        return max(0, usual - self._head_start(instance)) if instance.node_number in self._checks else usual

    def likely(self, instance: Instance) -> float:
        """The usual duration, unless many nodes like it show that it misleads."""
        usual = self.of(instance)
        ratios = usual and self._ratios(instance.node_number)
        task = self.nodes[instance.node_number].task
        rest = (task.unchanged_for or 0) if isinstance(task, CheckTask) else 0
        return max(rest, usual * ratios.mean if ratios else usual)

    def left(self, instance: Instance, now: float) -> float:
        """Always more than nothing: what is running has not ended, however overdue."""
        number, elapsed, usual = instance.node_number, now - (instance.started or now), self.of(instance)
        ends = [usual]
        if usual and (ratios := self._ratios(number)):
            ends.append(usual * ratios.beyond(elapsed / usual))
        if (usual or number in self._checks) and usual <= elapsed and number not in self.supposed:
            before = self._head_start(instance) if number in self._checks else 0
            longer = [run - before for run in self.runs.get(number, ()) if run - before > elapsed]
            ends += [median(longer or [0]), elapsed * (1 + _LEAST_SHARE), elapsed + (elapsed - usual)]
        return max(_LEAST_LEFT, max(ends) - elapsed)

    @cached_property
    def at_worst(self) -> "Durations":
        """From each node's slow runs."""
        return replace(self, pessimistic=True)

    @cached_property
    def _spread(self) -> Spread:
        return Spread({number: its for number, its in self.runs.items() if number not in self._checks})

    @cached_property
    def _checks(self) -> set[int]:
        """Those that pass at their usual time of day, whenever they start."""
        return {
            n for n, its in self.runs.items() if its and self.nodes[n].kind == "check"
        } - self.supposed.keys()

    @staticmethod
    def _head_start(instance: Instance) -> float:
        return 0 if instance.started is None else instance.started - instance.scheduled

    def _ratios(self, number: int) -> Ratios | None:
        return None if self.pessimistic or number in self.supposed else self._spread.of(number)

    def _work_out(self, number: int) -> float | None:
        if number in self.supposed:
            return self.supposed[number]
        node, runs = self.nodes[number], self.runs.get(number)
        if node.task is None:
            return 0.0
        if not runs:
            return node.expected
        return sorted(runs)[round(_SLOW_SHARE * (len(runs) - 1))] if self.pessimistic else median(runs)
