"""Finds whether a node's latest runs have stepped to a new level, or are growing steadily.

The functions work on the logarithms of durations, from which the calendar's effects have been removed.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log, sqrt
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.durations.calendar_effects import median_error, noise_from_steps

_FEWEST_RUNS_AT_LEVEL = 3  # One or two odd runs are not a new level.
_FEWEST_RUNS_FOR_GROWTH = 12
_SMALLEST_CHANGE = log(1.15)
_STANDARD_ERRORS = 3.5  # A change must be this many standard errors from zero.
_JUMP_SHARE = 0.75  # A jump between two runs counts if it is this share of the step.
_FALSE_STEP_CHANCE = 0.005


class LevelStep(NamedTuple):
    """Describes a sudden change. `first` is the position of the first run at the new level."""

    first: int
    size: float
    error: float  # the standard error of `size`


class SteadyGrowth(NamedTuple):
    """Describes a gradual change. `per_run` is negative if the runs get shorter."""

    per_run: float


def find_latest_change(logs: Sequence[float]) -> tuple[int, LevelStep | SteadyGrowth | None]:
    """Return the position of the first run that still matters, and the change from that run on.

    A node may have slowed and then recovered. The runs before the earlier of the two steps no longer matter.
    """
    if max(logs) - min(logs) < _SMALLEST_CHANGE:
        return 0, None
    start = 0
    change = find_change(logs)
    if len(logs) >= 3 * _FEWEST_RUNS_AT_LEVEL and not isinstance(change, SteadyGrowth):
        split = change.first if change else _best_step(logs)[0]
        later = find_change(logs[split:])
        if isinstance(later, LevelStep):
            start = split
            change = later
    if isinstance(change, LevelStep) and _could_be_luck(change, logs, start):
        return 0, None
    return start, change


def _could_be_luck(step: LevelStep, logs: Sequence[float], start: int) -> bool:
    """Return whether the node jumps this far so often that a few such runs in a row mean nothing."""
    jumps = sum(abs(later - earlier) > _JUMP_SHARE * abs(step.size) for earlier, later in pairwise(logs))
    other_jumps = max(0, jumps - (2 if start else 1))
    return (other_jumps / len(logs)) ** (len(logs) - start - step.first) > _FALSE_STEP_CHANCE


def find_change(logs: Sequence[float]) -> LevelStep | SteadyGrowth | None:
    """Return the change that explains the runs best, or None if the noise can explain them."""
    count = len(logs)
    if count < 2 * _FEWEST_RUNS_AT_LEVEL:
        return None
    limited = _without_extremes(logs)
    if max(limited) - min(limited) < _SMALLEST_CHANGE:
        return None
    noise = noise_from_steps([abs(later - earlier) for earlier, later in pairwise(logs)])
    first, step_strength = _best_step(limited)
    slope, growth_strength = _best_line(limited)
    if count >= _FEWEST_RUNS_FOR_GROWTH and growth_strength > step_strength:
        is_clear = growth_strength > _STANDARD_ERRORS * noise and abs(slope) * count > _SMALLEST_CHANGE
        if not is_clear:
            return None
        # Limiting flattened both ends of the line. So fit again, and limit only the distances from the line.
        distances = [each - slope * position for position, each in enumerate(logs)]
        correction, _ = _best_line(_without_extremes(distances))
        return SteadyGrowth(slope + correction)
    return _confirmed_step(logs, first, noise)


def _without_extremes(logs: Sequence[float]) -> list[float]:
    """Limit the two lowest and the two highest values, so that a run that hung cannot look like a change."""
    ascending = sorted(logs)
    lowest = ascending[_FEWEST_RUNS_AT_LEVEL - 1]
    highest = ascending[-_FEWEST_RUNS_AT_LEVEL]
    return [lowest if each < lowest else highest if each > highest else each for each in logs]


def _best_step(logs: Sequence[float]) -> tuple[int, float]:
    """Return the position at which one step fits best, and the root of the squared error that it removes."""
    count = len(logs)
    mean = sum(logs) / count
    best_position = _FEWEST_RUNS_AT_LEVEL
    best_gain = 0.0
    excess = 0.0  # of the runs before the position, over the mean
    for position, each in enumerate(logs[:-_FEWEST_RUNS_AT_LEVEL], start=1):
        excess += each - mean
        gain = excess * excess * count / (position * (count - position))
        if position >= _FEWEST_RUNS_AT_LEVEL and gain > best_gain:
            best_position = position
            best_gain = gain
    return best_position, sqrt(best_gain)


def _best_line(logs: Sequence[float]) -> tuple[float, float]:
    """Return the slope of the line that fits best, and the root of the squared error that it removes."""
    count = len(logs)
    middle = (count - 1) / 2
    squares = count * (count * count - 1) / 12  # the sum of (position - middle) squared
    slope = sum((position - middle) * each for position, each in enumerate(logs)) / squares
    return slope, abs(slope) * sqrt(squares)


def _confirmed_step(logs: Sequence[float], first: int, noise: float) -> LevelStep | None:
    """Return the step if it is large against the noise, and the newest runs all agree with it."""
    before = logs[:first]
    after = logs[first:]
    old_level = median(before)
    size = median(after) - old_level
    standard_error = noise * sqrt(1 / len(before) + 1 / len(after))
    if abs(size) < max(_SMALLEST_CHANGE, _STANDARD_ERRORS * standard_error):
        return None
    agreeing = [(each - old_level) / size > 0.4 for each in after]
    if sum(agreeing) < 0.8 * len(after) or not any(agreeing[-2:]):
        return None
    return LevelStep(first, size, median_error(noise, len(after)))
