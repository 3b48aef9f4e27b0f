"""Holds what all nodes' past runs say about their durations. Each part is computed on first use."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil, log
from statistics import median

from dawnline.core.baselines.durations.calendar_effects import MeasuredEffect
from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH, NodeProfile, profile_of
from dawnline.core.baselines.durations.noise import ProjectNoise
from dawnline.core.baselines.durations.shared_effects import improve_profiles
from dawnline.core.baselines.durations.uneven_nodes import corrections
from dawnline.core.model.definitions import Node
from dawnline.core.model.timed_run import TimedRun

NIGHT_SECONDS = 12 * 3600  # A run that ended within this time belongs to tonight.
_FEWEST_EARLIER_RUNS = 3


class DurationModel:
    """Learns from the runs that had ended by `now`. Each node's runs are given oldest first."""

    def __init__(self, nodes: Mapping[int, Node], runs: Mapping[int, Sequence[TimedRun]], now: float) -> None:
        self.nodes = nodes
        self._runs = runs
        self._now = now
        self._medians: dict[int, float | None] = {}

    def median(self, number: int) -> float | None:
        """Return the median of the node's last runs, or else its `expected` key, or else None."""
        if number not in self._medians:
            node = self.nodes[number]
            if node.task is None:
                self._medians[number] = 0.0
            elif runs := self._runs.get(number):
                self._medians[number] = median([run.seconds for run in runs[-HISTORY_LENGTH:]])
            elif node.expected and node.for_each and node.max_parallel:  # `expected` is for one item.
                self._medians[number] = node.expected * ceil(len(node.for_each) / node.max_parallel)
            else:
                self._medians[number] = node.expected
        return self._medians[number]

    @cached_property
    def checks(self) -> set[int]:
        """Return the checks that have history. They pass at their usual time of day, whenever they start."""
        return {number for number, runs in self._runs.items() if runs and self.nodes[number].polling}

    @cached_property
    def profiles(self) -> dict[int, NodeProfile]:
        profiles = {
            number: profile_of(self._before_tonight(runs), self.nodes[number].timezone)
            for number, runs in self._runs.items()
            if runs and self.nodes[number].task
        }
        return improve_profiles(profiles)

    @cached_property
    def noise(self) -> ProjectNoise:
        return ProjectNoise(self.profiles, self.checks)

    @cached_property
    def corrections(self) -> dict[int, float]:
        """Return the factor by which the usual duration of each uneven node is corrected."""
        return corrections(
            {
                number: MeasuredEffect(log(self.profiles[number].usual), error)
                for number, error in self.noise.median_errors().items()
                if self.profiles[number].usual > 0 and number not in self.checks
            }
        )

    def _before_tonight(self, runs: Sequence[TimedRun]) -> Sequence[TimedRun]:
        """Leave out tonight's run of a daily node, so that it can be compared with the earlier runs."""
        is_tonight = runs[-1].finished > self._now - NIGHT_SECONDS
        if is_tonight and len(runs) > _FEWEST_EARLIER_RUNS and runs[-2].finished <= self._now - NIGHT_SECONDS:
            return runs[:-1]
        return runs
