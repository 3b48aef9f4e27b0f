"""Corrects the estimated duration of *uneven* nodes, whose runs differ much in length.

The median of a few uneven runs makes an estimate too early, for two reasons. A node can have a short median
by luck, and the dispatcher then starts it last although it needs longer. Also, slow runs are further from the
median than quick ones. So this module measures the ratio of each run to its node's median, over all uneven
nodes of about the same length. The section "Uneven nodes" in docs/baselines.md has an example.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import log2
from statistics import fmean, median
from typing import NamedTuple

_LARGEST_RATIO = 3.0  # a larger ratio counts as this, so that one run that hung does not outweigh the rest
_MIN_RUNS = 3
# With fewer nodes than these, there is too little data, and the median is not corrected.
_MIN_UNEVEN_NODES = 12  # in the whole project
_MIN_SIMILAR_NODES = 5  # uneven nodes of about the same length
_STEADY_SHARE = 0.05  # a node is steady if most of its runs are this near to its median
_CLASSES_PER_DOUBLING = 4  # nodes are grouped by duration; 10 and 20 minutes are 4 classes apart
_NEIGHBOUR_CLASSES = 2  # this many shorter classes, and as many longer ones, count as the same length


class Ratios(NamedTuple):
    """Holds the ratio of each run to the median of its node's other runs."""

    ascending: list[float]
    mean: float

    def mean_above(self, ratio: float) -> float:
        """Return the mean of the ratios that are larger than this one."""
        longer = self.ascending[bisect(self.ascending, ratio) :]
        return fmean(longer) if longer else ratio


class DurationSpread:
    """Finds the ratios that apply to each uneven node."""

    def __init__(self, runs: Mapping[int, Sequence[float]]) -> None:
        self._class_by_node: dict[int, int] = {}  # holds only the uneven nodes
        ratios: dict[int, list[float]] = {}
        for number, node_runs in runs.items():
            ascending = sorted(node_runs)
            if len(ascending) >= _MIN_RUNS and ascending[0] > 0 and _is_uneven(ascending):
                self._class_by_node[number] = _class_of(median(ascending))
                for usual, group in _runs_by_median_of_others(ascending):
                    ratios.setdefault(_class_of(usual), []).extend(
                        [run / usual if run < _LARGEST_RATIO * usual else _LARGEST_RATIO for run in group]
                    )
        self._ratios_by_class: dict[int, Ratios] = {}
        nodes_per_class = Counter(self._class_by_node.values())
        if len(self._class_by_node) < _MIN_UNEVEN_NODES:
            return
        for length_class in nodes_per_class:
            similar_classes = range(length_class - _NEIGHBOUR_CLASSES, length_class + _NEIGHBOUR_CLASSES + 1)
            similar_ratios = sorted(chain.from_iterable(ratios.get(each, ()) for each in similar_classes))
            if (
                similar_ratios
                and sum(nodes_per_class[each] for each in similar_classes) >= _MIN_SIMILAR_NODES
            ):
                self._ratios_by_class[length_class] = Ratios(similar_ratios, fmean(similar_ratios))

    def of(self, number: int) -> Ratios | None:
        """Return the node's ratios, or None if it is steady or too few nodes are like it."""
        if number not in self._class_by_node:
            return None
        return self._ratios_by_class.get(self._class_by_node[number])


def _class_of(seconds: float) -> int:
    return round(_CLASSES_PER_DOUBLING * log2(seconds))


def _is_uneven(ascending: Sequence[float]) -> bool:
    usual = median(ascending)
    shortest_steady = usual * (1 - _STEADY_SHARE)
    longest_steady = usual * (1 + _STEADY_SHARE)
    steady_runs = bisect(ascending, longest_steady) - bisect(ascending, shortest_steady)
    return 2 * steady_runs <= len(ascending)


def _runs_by_median_of_others(ascending: list[float]) -> Iterator[tuple[float, list[float]]]:
    """Yield pairs of a median and the runs to compare with it.

    A run is compared with the median of the node's other runs. That median is the same for every run in the
    quicker half, and the same for every run in the slower half.
    """
    half, odd = divmod(len(ascending), 2)
    yield median(ascending[1:]), ascending[:half]
    yield median(ascending[:-1]), ascending[-half:]
    if odd:
        yield (ascending[half - 1] + ascending[half + 1]) / 2, [ascending[half]]
