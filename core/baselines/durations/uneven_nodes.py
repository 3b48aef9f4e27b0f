"""Corrects the usual duration of *uneven* nodes, whose few runs differ much in length.

Such a node can have a short or long median by luck. The dispatcher then starts the short ones last, although
they need longer, and the forecast is too early. So this module estimates which true durations are common
among the uneven nodes, and moves each median towards those that are within its error. A node with no such
neighbour keeps its median. In statistics, this is called empirical Bayes.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import exp
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.durations.calendar_effects import MeasuredEffect

_SMALLEST_ERROR = 0.1  # A median that is known better than this is left as it is.
_FEWEST_NODES = 5
_STEP = 0.05  # Logarithms are counted in steps of this size, so that a large project has few distinct ones.
_ROUNDS = 10


class _RoughMedian(NamedTuple):
    """Holds the logarithm of a median and its standard error, both in steps."""

    size: int
    error: int


def corrections(medians: Mapping[int, MeasuredEffect]) -> dict[int, float]:
    """Return the factor for each uneven node, given the logarithm of each node's median."""
    uneven = {number: each for number, each in medians.items() if each.error >= _SMALLEST_ERROR}
    if len(uneven) < _FEWEST_NODES:
        return {}
    # A node's own error is rough too, so it is averaged with the typical one.
    typical_error = median(each.error for each in uneven.values())
    rough = {
        number: _RoughMedian(round(size / _STEP), round((error + typical_error) / 2 / _STEP))
        for number, (size, error) in uneven.items()
    }
    true_sizes = _true_sizes(Counter(rough.values()))
    return {number: exp((true_sizes[each] - each.size) * _STEP) for number, each in rough.items()}


def _true_sizes(counts: Mapping[_RoughMedian, int]) -> dict[_RoughMedian, float]:
    """Return the true size to expect behind each median, given how many nodes have it."""
    nodes_by_size: dict[int, float] = defaultdict(float)
    for seen, count in counts.items():
        nodes_by_size[seen.size] += count
    fits = {
        seen: {size: exp(-(((size - seen.size) / seen.error) ** 2) / 2) for size in nodes_by_size}
        for seen in counts
    }
    expected = {}
    # Each round shares every node among the true sizes that could have given its median.
    for _ in range(_ROUNDS):
        shared: dict[int, float] = defaultdict(float)
        for seen, fit_by_size in fits.items():
            weights = {size: fit * nodes_by_size[size] for size, fit in fit_by_size.items()}
            total = sum(weights.values())
            expected[seen] = sum(size * weight for size, weight in weights.items()) / total
            for size, weight in weights.items():
                shared[size] += counts[seen] * weight / total
        nodes_by_size = shared
    return expected
