"""Estimates how much slower than usual tonight is, for all tasks and for those of each connection.

It uses Bayes' rule on a grid of possible slowdowns. Before anything has run, tonight is probably like one of
the past nights. Each task that ends, or runs long, then makes some slowdowns more likely than others.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from math import exp, inf, tanh
from statistics import median
from typing import NamedTuple

Connections = tuple[str, ...]  # those that a task uses; tasks with the same ones may slow down together

_GRID_STEP = 0.025
_GRID = [step * _GRID_STEP for step in range(-48, 81)]  # logarithms, from 0.3 to 7.4 times as long
_FEWEST_OBSERVATIONS = 3  # One or two slow tasks do not make a slow night.
_UNUSUAL_NIGHT_CHANCE = 0.05  # that a night is unlike every past night
_UNUSUAL_CONNECTION_CHANCE = 0.03  # that one connection is unlike the rest of the night
_UNUSUAL_CENTER = 0.1
_UNUSUAL_SCALE = 0.3
_ALWAYS_POSSIBLE_SPEEDUP = -0.1  # a logarithm, so about a tenth quicker
_ODD_RUN_CHANCE = 0.1  # that one task is slow or quick for a reason of its own
_ODD_RUN_SCALE = 0.6


class RunObservation(NamedTuple):
    """Compares one of tonight's runs with its usual duration."""

    connections: Connections
    deviation: float  # the logarithm of the ratio of its time to its usual duration
    scale: float  # of the node's noise
    is_running: bool  # If so, the deviation will still grow.


class Slowdown:
    """Holds the probability of each slowdown."""

    def __init__(self, weights: Sequence[float], least: float) -> None:
        self._least = least  # the logarithm of the smallest factor
        self._cumulative = list(accumulate(weights))
        self.likely = self.factor(0.5)

    def factor(self, share: float) -> float:
        """Return the factor that tonight stays under with this probability."""
        return exp(max(self._least, _GRID[bisect_left(self._cumulative, share * self._cumulative[-1])]))


class NightSlowdowns:
    """Holds the slowdown of one night, and that of each group of tasks that has enough runs of its own."""

    def __init__(self, past_nights: Sequence[float], observations: Sequence[RunObservation]) -> None:
        by_group = defaultdict(list)
        if len(observations) >= _FEWEST_OBSERVATIONS:
            for observation in observations:
                by_group[observation.connections].append(observation)
        night = _night_prior(tuple(past_nights))
        unusual = _distribution(_UNUSUAL_CENTER, _UNUSUAL_SCALE)
        # A group either follows the night, or has a slowdown of its own. `follows` and `own` say how well
        # each slowdown on the grid explains the group's runs in those two cases.
        fits = {}
        for group, runs in by_group.items():
            follows = _likelihood(runs)
            if len(runs) >= _FEWEST_OBSERVATIONS:
                own = [_UNUSUAL_CONNECTION_CHANCE * each for each in _product(unusual, follows)]
                own_total = sum(own)
                fits[group] = (follows, own, own_total)
                night = _normalized(_product(night, [each + own_total for each in follows]))
            else:
                night = _normalized(_product(night, follows))
        # A few tasks may be quick because they found no work. To trust them could call a late night safe.
        # So tonight is never taken to be much quicker than the past nights were.
        least = min([_ALWAYS_POSSIBLE_SPEEDUP, *past_nights])
        self.overall = Slowdown(night, least)
        self.by_group: dict[Connections, Slowdown] = {}
        for group, (follows, own, own_total) in fits.items():
            following = _product(night, [each / (each + own_total) for each in follows])
            own_chance = max(0, 1 - sum(following))
            self.by_group[group] = Slowdown(
                [a + own_chance * b / own_total for a, b in zip(following, own, strict=True)], least
            )

    def of(self, connections: Connections) -> Slowdown:
        return self.by_group.get(connections, self.overall)


@lru_cache(maxsize=4)
def _night_prior(past_nights: tuple[float, ...]) -> list[float]:
    """Return the probability of each slowdown before any task has run."""
    centers = [0, *past_nights]
    # Tonight will not be exactly like a past night, so each of them is widened into a distribution.
    width = max(0.5 * median(map(abs, centers)), _GRID_STEP / 50)
    like_past = [
        sum(each) / len(centers)
        for each in zip(*(_distribution(center, width) for center in centers), strict=True)
    ]
    unusual = _distribution(_UNUSUAL_CENTER, _UNUSUAL_SCALE)
    return [
        (1 - _UNUSUAL_NIGHT_CHANCE) * a + _UNUSUAL_NIGHT_CHANCE * b
        for a, b in zip(like_past, unusual, strict=True)
    ]


def _likelihood(runs: Iterable[RunObservation]) -> list[float]:
    """Return how well each slowdown on the grid explains the runs."""
    weights = [1.0] * len(_GRID)
    for run in runs:
        chance = _chance_above if run.is_running else _density
        fits = [
            (1 - _ODD_RUN_CHANCE) * chance(run.deviation - slowdown, run.scale)
            + _ODD_RUN_CHANCE * chance(run.deviation - slowdown, _ODD_RUN_SCALE)
            for slowdown in _GRID
        ]
        weights = _normalized(_product(weights, fits))
    return weights


def _distribution(center: float, scale: float) -> list[float]:
    """Return a logistic distribution as one probability for each point of the grid."""
    edges = [-inf, *(point + _GRID_STEP / 2 for point in _GRID[:-1]), inf]
    return [low - high for low, high in pairwise(_chance_above(edge - center, scale) for edge in edges)]


def _chance_above(deviation: float, scale: float) -> float:
    return (1 - tanh(deviation / scale / 2)) / 2


def _density(deviation: float, scale: float) -> float:
    return (1 - tanh(deviation / scale / 2) ** 2) / (4 * scale)


def _product(first: Sequence[float], second: Sequence[float]) -> list[float]:
    return [a * b for a, b in zip(first, second, strict=True)]


def _normalized(weights: Sequence[float]) -> list[float]:
    total = sum(weights)
    return [each / total for each in weights]
