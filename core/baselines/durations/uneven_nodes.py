"""Corrects the usual duration of *uneven* nodes, whose few runs differ much in length.

Such a node can have a short or long median by luck. The dispatcher then starts the short ones last, although
they need longer. So each median is moved towards those of the other uneven nodes that are within its error.
A node with no such neighbour keeps its median.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from math import exp

from dawnline.core.baselines.durations.calendar_effects import MeasuredEffect

_SMALLEST_ERROR = 0.1  # A median that is known better than this is left as it is.
_FEWEST_NODES = 5
_STEP = 0.05  # Logarithms are rounded to this, so that a large project has few distinct ones.


def corrections(medians: Mapping[int, MeasuredEffect]) -> dict[int, float]:
    """Return the factor for each uneven node, given the logarithm of each node's median."""
    uneven = {
        number: (round(size / _STEP), round(error / _STEP))
        for number, (size, error) in medians.items()
        if error >= _SMALLEST_ERROR
    }
    if len(uneven) < _FEWEST_NODES:
        return {}
    nodes_by_size = Counter(size for size, _ in uneven.values())

    @cache
    def factor(size: int, error: int) -> float:
        weights = {
            other: count * exp(-(((other - size) / error) ** 2) / 2) for other, count in nodes_by_size.items()
        }
        mean = sum(other * weight for other, weight in weights.items()) / sum(weights.values())
        return exp((mean - size) * _STEP)

    return {number: factor(size, error) for number, (size, error) in uneven.items()}
