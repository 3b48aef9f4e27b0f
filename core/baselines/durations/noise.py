"""Measures how much runs vary by chance: each node by itself, and all nodes together from night to night.

A deviation is the logarithm of a run's ratio to its expected duration. Ordinary deviations are taken to
follow a logistic distribution. It is like the normal one, but has more far values, as real runs do.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from math import hypot, log, pi, sqrt
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.durations.calendar_effects import calendar_place, median_error
from dawnline.core.baselines.durations.node_profile import NodeProfile, outlier_limit

_FEWEST_NODES_IN_NIGHT = 5
_MEAN_DISTANCE_PER_SCALE = 2 * log(2)  # for a logistic distribution
_STANDARD_DEVIATION_PER_SCALE = pi / sqrt(3)


class NodeNoise(NamedTuple):
    """Says how one node's runs vary, apart from what the whole night does."""

    scale: float  # of the logistic distribution of its ordinary deviations
    outliers: Sequence[float]  # the other deviations, such as that of a run that hung
    runs: int  # how many runs these come from


class ProjectNoise:
    """Holds the noise of each node, and the deviation that all nodes shared on each past night."""

    def __init__(self, profiles: Mapping[int, NodeProfile], checks: Collection[int]) -> None:
        self._profiles = profiles
        deviations = {number: each.deviations() for number, each in profiles.items() if len(each.recent) > 1}
        # A check waits for the outside world, so a slow night does not affect it.
        days = {
            number: [
                calendar_place(run.scheduled, profiles[number].zone).day for run in profiles[number].recent
            ]
            for number in deviations
            if number not in checks
        }
        shared = _shared_deviations(deviations, days)
        self.past_nights = list(shared.values())
        self._measured = {}
        for number, own in deviations.items():
            if number in days:
                own = [each - shared.get(day, 0) for each, day in zip(own, days[number], strict=True)]
            self._measured[number] = _measure(own)
        scales = [self._measured[number].scale for number in days]
        self.typical_scale = median(scales) if scales else None

    def median_errors(self) -> dict[int, float]:
        """Return the standard error of the logarithm of each node's usual duration."""
        return {
            number: median_error(
                noise.scale * _STANDARD_DEVIATION_PER_SCALE, self._profiles[number].runs_at_level
            )
            for number, noise in self._measured.items()
        }

    def of(self, number: int, scheduled: int) -> NodeNoise | None:
        """Return the noise to expect of one run of a node, or None if neither it nor others show any."""
        noise = self._measured.get(number)
        if noise is None:
            return None if self.typical_scale is None else NodeNoise(self.typical_scale * sqrt(2), (), 1)
        scale = noise.scale
        if self.typical_scale is not None:
            # A few runs can be alike by luck, so the project's typical noise counts as one more run.
            scale += (self.typical_scale - scale) / noise.runs
        # The usual duration and the calendar's factor are estimates from a few runs, which adds uncertainty.
        profile = self._profiles[number]
        scale *= sqrt(1 + 1.5 / profile.runs_at_level)
        scale = hypot(scale, profile.factor_error_at(scheduled) / _STANDARD_DEVIATION_PER_SCALE)
        return NodeNoise(scale, noise.outliers, noise.runs)


def _shared_deviations(
    deviations: Mapping[int, Sequence[float]], days: Mapping[int, Sequence[int]]
) -> dict[int, float]:
    """Return the median deviation of each day on which enough nodes ran. Each node counts once."""
    by_day = defaultdict(list)
    for number, run_days in days.items():
        for day, deviation in dict(zip(run_days, deviations[number], strict=True)).items():
            by_day[day].append(deviation)
    return {
        day: median(found) for day, found in sorted(by_day.items()) if len(found) >= _FEWEST_NODES_IN_NIGHT
    }


def _measure(deviations: Sequence[float]) -> NodeNoise:
    center = median(deviations)
    distances = [abs(each - center) for each in deviations]
    limit = outlier_limit(distances)
    ordinary = [each for each in distances if each <= limit]
    outliers = []
    if len(ordinary) < len(distances):
        outliers = [each - center for each in deviations if abs(each - center) > limit]
    # The center is taken from the same runs, so they are a little closer to it than the next run will be.
    mean_distance = sum(ordinary) / sqrt(len(ordinary) * max(1, len(ordinary) - 1))
    return NodeNoise(mean_distance / _MEAN_DISTANCE_PER_SCALE, outliers, len(deviations))
