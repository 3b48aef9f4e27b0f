"""Estimates how long an instance takes, and how long a running one still needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from dawnline.core.baselines.forecast.duration_spread import DurationSpread, Ratios
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance

HISTORY_LENGTH = 10  # how many runs give a usual duration, and how many days give a usual finish
_SLOW_SHARE = 0.9  # this share of a node's runs are no slower than its pessimistic duration
_MIN_SECONDS_LEFT = 1.0
_MIN_SHARE_LEFT = 0.1  # an overdue task still needs at least this share of its time so far


@dataclass(frozen=True)
class Durations:
    """Estimates durations from each node's recent runs, or else from its `expected` key."""

    nodes: Mapping[int, Node]
    runs: Mapping[int, Sequence[float]]  # the seconds of each node's last successful runs, oldest first
    assumed: Mapping[int, float] = field(default_factory=dict)  # durations that a what-if sets, by node
    pessimistic: bool = False  # use a slow run of each node instead of its median
    _usual_by_node: dict[int, float | None] = field(default_factory=dict, init=False)

    def of_node(self, number: int) -> float | None:
        """Return the node's usual duration, or None if it is unknown."""
        if number not in self._usual_by_node:
            self._usual_by_node[number] = self._compute_usual(number)
        return self._usual_by_node[number]

    def of(self, instance: Instance) -> float:
        """Return the usual duration. It is zero if unknown, so that the forecast is the earliest possible."""
        usual = 0.0 if instance.dry_run else self.of_node(instance.node_number) or 0.0
        if instance.node_number in self._checks:
            # A check's duration counts from its scheduled time, so a late start shortens its wait.
            return max(0, usual - self._start_delay(instance))
        return usual

    def likely(self, instance: Instance) -> float:
        """Return the usual duration, with the correction for uneven nodes (see `DurationSpread`)."""
        usual = self.of(instance)
        ratios = usual and self._ratios(instance.node_number)
        polling = self.nodes[instance.node_number].polling
        at_least = (polling.unchanged_for or 0) if polling else 0
        return max(at_least, usual * ratios.mean if ratios else usual)

    def left(self, instance: Instance, now: float) -> float:
        """Return how long a running instance still needs. That is never zero, however overdue it is."""
        number = instance.node_number
        elapsed = now - (instance.started or now)
        usual = self.of(instance)
        possible_totals = [usual]
        if usual and (ratios := self._ratios(number)):
            possible_totals.append(usual * ratios.mean_above(elapsed / usual))
        is_overdue = (usual or number in self._checks) and usual <= elapsed
        if is_overdue and number not in self.assumed:
            delay = self._start_delay(instance) if number in self._checks else 0
            longer_runs = [run - delay for run in self.runs.get(number, ()) if run - delay > elapsed]
            overdue_by = elapsed - usual
            possible_totals += [
                median(longer_runs or [0]),
                elapsed * (1 + _MIN_SHARE_LEFT),
                elapsed + overdue_by,
            ]
        return max(_MIN_SECONDS_LEFT, max(possible_totals) - elapsed)

    @cached_property
    def slow(self) -> "Durations":
        """Return the pessimistic form of these durations."""
        return replace(self, pessimistic=True)

    @cached_property
    def _spread(self) -> DurationSpread:
        return DurationSpread(
            {number: runs for number, runs in self.runs.items() if number not in self._checks}
        )

    @cached_property
    def _checks(self) -> set[int]:
        """Return the checks that have past runs. Such a check passes at its usual time of day."""
        checks = {number for number, runs in self.runs.items() if runs and self.nodes[number].polling}
        return checks - self.assumed.keys()

    @staticmethod
    def _start_delay(instance: Instance) -> float:
        return 0 if instance.started is None else instance.started - instance.scheduled

    def _ratios(self, number: int) -> Ratios | None:
        return None if self.pessimistic or number in self.assumed else self._spread.of(number)

    def _compute_usual(self, number: int) -> float | None:
        if number in self.assumed:
            return self.assumed[number]
        node = self.nodes[number]
        runs = self.runs.get(number)
        if node.task is None:
            return 0.0
        if not runs:
            return node.expected
        if self.pessimistic:
            return sorted(runs)[round(_SLOW_SHARE * (len(runs) - 1))]
        return median(runs)
