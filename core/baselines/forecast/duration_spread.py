"""Measures how far runs are from their node's median, using uneven nodes of about the same length.

The median of a few uneven runs misleads in two ways. The shortest medians were partly luck, and those nodes
are ranked last. Also, slow runs are further from the median than quick ones. Both make an estimate too early.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import log2
from statistics import fmean, median
from typing import NamedTuple

_FARTHEST = 3.0  # times the median, so that one run that hung does not outweigh the rest
_LEAST_RUNS = 3
# With fewer nodes than these, there is no evidence against a median.
_LEAST_UNEVEN = 12
_LEAST_ALIKE = 5
_STEADY = 0.05  # a node is steady if most of its runs are this near to its median
_CLASSES_PER_DOUBLING = 4  # nodes are put in classes by their length
_ALIKE_CLASSES = 2  # so many classes to each side count as alike


class Ratios(NamedTuple):
    """Holds the ratio of each run to the median of its node's other runs."""

    ascending: list[float]
    mean: float

    def beyond(self, ratio: float) -> float:
        """Return the mean of the ratios that are larger than this one."""
        longer = self.ascending[bisect(self.ascending, ratio) :]
        return fmean(longer) if longer else ratio


class DurationSpread:
    """Finds the ratios that apply to each uneven node."""

    def __init__(self, runs: Mapping[int, Sequence[float]]) -> None:
        self._classes: dict[int, int] = {}  # of the uneven nodes
        ratios: dict[int, list[float]] = {}
        for number, node_runs in runs.items():
            ascending = sorted(node_runs)
            if len(ascending) >= _LEAST_RUNS and ascending[0] > 0 and _is_uneven(ascending):
                self._classes[number] = _class_of(median(ascending))
                for usual, held_out in _held_out(ascending):
                    found = [run / usual if run < _FARTHEST * usual else _FARTHEST for run in held_out]
                    ratios.setdefault(_class_of(usual), []).extend(found)
        self._alike: dict[int, Ratios] = {}
        sizes = Counter(self._classes.values())
        if len(self._classes) < _LEAST_UNEVEN:
            return
        for middle in sizes:
            near = range(middle - _ALIKE_CLASSES, middle + _ALIKE_CLASSES + 1)
            found = sorted(chain.from_iterable(ratios.get(each, ()) for each in near))
            if found and sum(sizes[each] for each in near) >= _LEAST_ALIKE:
                self._alike[middle] = Ratios(found, fmean(found))

    def of(self, number: int) -> Ratios | None:
        """Return the node's ratios, or None if it is steady or too few nodes are like it."""
        return self._alike.get(self._classes[number]) if number in self._classes else None


def _class_of(seconds: float) -> int:
    return round(_CLASSES_PER_DOUBLING * log2(seconds))


def _is_uneven(ascending: Sequence[float]) -> bool:
    usual = median(ascending)
    return 2 * (bisect(ascending, usual * (1 + _STEADY)) - bisect(ascending, usual * (1 - _STEADY))) <= len(
        ascending
    )


def _held_out(ascending: list[float]) -> Iterator[tuple[float, list[float]]]:
    """Yield groups of runs with the median of the other runs. All runs in one half share that median."""
    half, odd = divmod(len(ascending), 2)
    yield median(ascending[1:]), ascending[:half]
    yield median(ascending[:-1]), ascending[-half:]
    if odd:
        yield (ascending[half - 1] + ascending[half + 1]) / 2, [ascending[half]]
