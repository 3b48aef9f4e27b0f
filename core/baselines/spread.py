"""How far runs fall from their node's median, going by the uneven nodes of about the same length.

The median of a few uneven runs misleads. The shortest medians were partly luck, and they are the ones that
are ranked last; and slow runs stray further than quick ones. Both make an estimate too early.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import log2
from statistics import fmean, median
from typing import NamedTuple

_FARTHEST = 3.0  # times the median: one run that hung must not sway the rest
_LEAST_RUNS = 3
_LEAST_UNEVEN, _LEAST_ALIKE = 12, 5  # nodes; fewer are no evidence against a median
_STEADY = 0.05  # a node is steady if most of its runs are this near to its median
_STEPS, _REACH = 4, 2  # lengths are classed in steps to a doubling; so many steps either way are alike


class Ratios(NamedTuple):
    """Of runs to the median of their node's other runs."""

    rising: list[float]
    mean: float

    def beyond(self, ratio: float) -> float:
        """The mean of those that went on for longer."""
        longer = self.rising[bisect(self.rising, ratio) :]
        return fmean(longer) if longer else ratio


class Spread:
    def __init__(self, runs: Mapping[int, Sequence[float]]) -> None:
        self._classes: dict[int, int] = {}  # of the uneven nodes
        ratios: dict[int, list[float]] = {}
        for number, its in runs.items():
            rising = sorted(its)
            if len(rising) >= _LEAST_RUNS and rising[0] > 0 and _is_uneven(rising):
                self._classes[number] = _class_of(median(rising))
                for usual, held_out in _held_out(rising):
                    found = [run / usual if run < _FARTHEST * usual else _FARTHEST for run in held_out]
                    ratios.setdefault(_class_of(usual), []).extend(found)
        self._alike: dict[int, Ratios] = {}
        sizes = Counter(self._classes.values())
        for middle in sizes if len(self._classes) >= _LEAST_UNEVEN else ():
            near = range(middle - _REACH, middle + _REACH + 1)
            found = sorted(chain.from_iterable(ratios.get(each, ()) for each in near))
            if found and sum(sizes[each] for each in near) >= _LEAST_ALIKE:
                self._alike[middle] = Ratios(found, fmean(found))

    def of(self, number: int) -> Ratios | None:
        """None for a steady node, and for one with too few like it."""
        return self._alike.get(self._classes[number]) if number in self._classes else None


def _class_of(seconds: float) -> int:
    return round(_STEPS * log2(seconds))


def _is_uneven(rising: Sequence[float]) -> bool:
    usual = median(rising)
    return 2 * (bisect(rising, usual * (1 + _STEADY)) - bisect(rising, usual * (1 - _STEADY))) <= len(rising)


def _held_out(rising: list[float]) -> Iterator[tuple[float, list[float]]]:
    """The runs, by the median that the others give. It is the same for all on one side of the middle."""
    half, odd = divmod(len(rising), 2)
    yield median(rising[1:]), rising[:half]
    yield median(rising[:-1]), rising[-half:]
    if odd:
        yield (rising[half - 1] + rising[half + 1]) / 2, [rising[half]]
