"""Finds the nodes that have really become slower, suddenly or steadily.

The forecast follows a change early, because a wrong guess costs little there. A report on a thousand nodes
needs much more evidence, or chance alone would fill it. So the evidence that is needed grows with the number
of nodes. Each day counts once, and the functions work on the logarithms of durations.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import exp, log, sqrt
from statistics import NormalDist, linear_regression, median
from typing import NamedTuple

from dawnline.core.baselines.durations.calendar_effects import (
    CalendarPlace,
    calendar_place,
    noise_from_steps,
)
from dawnline.core.baselines.durations.level_changes import LevelStep, find_change
from dawnline.core.baselines.durations.node_profile import SHORTEST_SECONDS
from dawnline.core.baselines.durations.ordinary_days import (
    nearby_medians,
    odd_nights,
    without_month_ends,
    without_weekdays,
)
from dawnline.core.model.day_of_runs import DayOfRuns

_FALSE_ALARMS = 0.2  # how many nodes of a report may be there by chance, on average
_FEWEST_NODES = 100  # A smaller project is tested as strictly as one of this size.
_TRIES_PER_NODE = 10  # Trying every day as the start of a change is like this many independent tests.
_FEWEST_DAYS = 3  # at each level; one or two slow nights are no trend
DAYS_NEEDED = 2 * _FEWEST_DAYS
_FEWEST_DAYS_OF_GROWTH = 8
_SMALLEST_FACTOR = 1.15
_SMALLEST_SECONDS = 1.0  # A change of less than this is not reported.
_SMALLEST_NOISE = 0.01
_LATEST_DAYS = 5
# These four are measured in standard deviations.
_FARTHEST_FROM_NEIGHBOURS = 2.5
_FAIR_EVIDENCE = 2.5  # enough for a question about one node only
_CLEARLY_BETTER_FIT = 2.0
_GROWTH_BETTER_FIT = 1.0


@dataclass(frozen=True, slots=True)
class DurationTrend:
    """Says how a node's duration on an ordinary day has changed."""

    before: float
    now: float
    since: date
    possible_starts: Sequence[date]  # the days that fit nearly as well as `since`
    growth_per_day: float | None = None  # seconds; None for a sudden step


class _Fit(NamedTuple):
    """Describes a step, or a growth, that begins at the position `first`."""

    gain: float  # the squared error that it removes
    first: int
    is_growth: bool
    is_slower: bool


def find_slower_nodes(
    history: Mapping[int, Sequence[DayOfRuns]], zones: Mapping[int, str], first_day: date
) -> dict[int, DurationTrend]:
    """Return the nodes that have become slower since `first_day`. Earlier days show what was usual."""
    timed = {number: [each for each in days if each.seconds is not None] for number, days in history.items()}
    tested = {number: days for number, days in timed.items() if len(days) >= DAYS_NEEDED}
    logs = {number: _logs_by_day(days, zones[number]) for number, days in tested.items()}
    nights = odd_nights(logs.values())
    trends = {}
    for number, node_logs in logs.items():
        corrected = {place: each - nights.get(place.day, 0) for place, each in node_logs.items()}
        if trend := _test_node(corrected, first_day, len(tested)):
            trends[number] = trend
    return trends


def _logs_by_day(days: Sequence[DayOfRuns], zone: str) -> dict[CalendarPlace, float]:
    places = [calendar_place(each.scheduled, zone) for each in days]
    logs = [log(max(each.seconds or 0, SHORTEST_SECONDS)) for each in days]
    return dict(zip(places, without_weekdays(places, logs), strict=True))


def _test_node(
    by_day: Mapping[CalendarPlace, float], first_day: date, nodes_tested: int
) -> DurationTrend | None:
    chance = _FALSE_ALARMS / max(nodes_tested, _FEWEST_NODES) / _TRIES_PER_NODE
    needed_evidence = -NormalDist().inv_cdf(chance)
    places, logs = without_month_ends(list(by_day), list(by_day.values()))
    start = 0
    while len(logs) - start >= DAYS_NEEDED:
        series = _Series(places[start:], logs[start:])
        first_reported = bisect_left(series.days, first_day.toordinal())
        fit = series.best_fit()
        evidence = series.evidence(fit)
        if evidence < _FAIR_EVIDENCE:
            return None
        if fit.is_slower and (fit.is_growth or fit.first >= first_reported):
            if evidence < needed_evidence:
                return None
            trend = series.growth(fit, first_reported) if fit.is_growth else series.step(fit)
            if trend is None:
                return None
            # Slow growth adds little within the reported days, so it is measured from where it began.
            original = min(trend.before, series.seconds_before(fit)) if fit.is_growth else trend.before
            return trend if _is_large(original, trend.now) else None
        # The clearest change is too old, or made the node quicker. Look for another one after it.
        start += max(1, fit.first, first_reported if fit.is_growth else 0)
    return None


def _is_large(before: float, now: float) -> bool:
    return now >= max(before * _SMALLEST_FACTOR, before + _SMALLEST_SECONDS)


class _Series:
    """Holds one node's durations without the calendar's effects, and fits changes to them."""

    def __init__(self, places: Sequence[CalendarPlace], logs: Sequence[float]) -> None:
        self.days = [place.day for place in places]
        self._places = places
        self._logs = logs
        self._limited = _limit_odd_days(logs)
        mean = sum(self._limited) / len(logs)
        self._deviations = [each - mean for each in self._limited]
        self._squared_error = sum(each * each for each in self._deviations)
        self._steps, self._growths = self._all_fits()

    def best_fit(self) -> _Fit:
        """Return the best step, unless steady growth fits better."""
        step = max(self._steps)
        growth = max(self._growths, default=step)
        return growth if self._is_better(growth, step, _GROWTH_BETTER_FIT) else step

    def evidence(self, fit: _Fit) -> float:
        """Return how many standard deviations the fit is from "no change".

        The noise is estimated from few days. To allow for that, Student's t is converted to a normal score.
        """
        return sqrt((len(self.days) - 2.5) * log(1 + fit.gain / self._error_after(fit)))

    def seconds_before(self, fit: _Fit) -> float:
        """Return the usual duration before a growth began, or on the first days that are known."""
        return exp(median(self._logs[: max(fit.first + 1, _FEWEST_DAYS)]))

    def step(self, fit: _Fit) -> DurationTrend | None:
        """Describe a step, or return None if it rests on a few odd days."""
        before = median(self._logs[: fit.first])
        after = self._logs[fit.first :]
        halfway = (before + median(after)) / 2
        slow_days = sum(each > halfway for each in after)
        if slow_days - (len(after) - slow_days) < _FEWEST_DAYS or self._happens_monthly(fit.first, halfway):
            return None
        if isinstance(later := find_change(after), LevelStep):  # It has recovered, or slowed again.
            after = after[later.first :]
        elif later:
            after = after[-_LATEST_DAYS:]
        return DurationTrend(exp(before), exp(median(after)), self._day(fit.first), self._starts_like(fit))

    def growth(self, fit: _Fit, first_reported: int) -> DurationTrend | None:
        """Describe the part of a growth that falls in the reported days, or return None if it has ended."""
        first = max(fit.first, first_reported)
        if len(self.days) - first < _FEWEST_DAYS:
            return None
        ages = [day - self.days[-1] for day in self.days[first:]]
        seconds = [exp(each) for each in self._limited[first:]]
        per_day, now = linear_regression(ages, seconds)
        if per_day <= 0:
            return None
        if first > fit.first or first == 0:  # The day on which it began is not among the reported days.
            before = max(now + per_day * ages[0], min(seconds))
            is_level = self._is_level_from(first)
            return None if is_level else DurationTrend(before, now, self._day(first), (), per_day)
        before = exp(median(self._logs[: first + 1]))
        return DurationTrend(before, now, self._day(first), self._starts_like(fit), (now - before) / -ages[0])

    def _all_fits(self) -> tuple[list[_Fit], list[_Fit]]:
        """Fit a step and a growth at each position, by least squares. The sums run from the newest day."""
        count = len(self.days)
        steps = []
        growths = []
        deviations = ages = squared_ages = products = 0.0
        for first in range(count - 1, -1, -1):
            length = count - first
            age = self.days[-1] - self.days[first]
            deviations += self._deviations[first]
            ages += age
            squared_ages += age * age
            products += age * self._deviations[first]
            if min(first, length) >= _FEWEST_DAYS:
                gain = deviations * deviations * count / (first * length)
                steps.append(_Fit(gain, first, is_growth=False, is_slower=deviations > 0))
            if length >= _FEWEST_DAYS_OF_GROWTH:
                # A growth is proportional to the days since `first`, and is zero before that.
                total = length * age - ages
                squares = length * age * age - 2 * age * ages + squared_ages
                covariance = age * deviations - products
                gain = covariance * covariance / (squares - total * total / count)
                growths.append(_Fit(gain, first, is_growth=True, is_slower=covariance > 0))
        return steps, growths

    def _error_after(self, fit: _Fit) -> float:
        return max(self._squared_error - fit.gain, len(self.days) * _SMALLEST_NOISE**2)

    def _is_better(self, fit: _Fit, other: _Fit, deviations: float) -> bool:
        variance = self._error_after(fit) / (len(self.days) - 2)
        return fit.gain - other.gain > deviations**2 * variance

    def _starts_like(self, fit: _Fit) -> list[date]:
        fits = self._growths if fit.is_growth else self._steps
        return sorted(
            self._day(each.first) for each in fits if not self._is_better(fit, each, _CLEARLY_BETTER_FIT)
        )

    def _is_level_from(self, first: int) -> bool:
        """Return whether the days from this position on show no growth of their own."""
        if len(self.days) - first < _FEWEST_DAYS_OF_GROWTH:
            return False
        recent = _Series(self._places[first:], self._logs[first:])
        return recent.evidence(recent._growths[-1]) < _FAIR_EVIDENCE

    def _happens_monthly(self, first: int, halfway: float) -> bool:
        """Return whether a short step repeats earlier months, as the days of a monthly close do."""
        month_days = {place.month_day for place in self._places[first:]}
        earlier = [self._logs[index] for index in range(first) if self._places[index].month_day in month_days]
        return len(month_days) <= min(7, len(earlier)) and median(earlier) > halfway

    def _day(self, position: int) -> date:
        return date.fromordinal(self.days[position])


def _limit_odd_days(logs: Sequence[float]) -> list[float]:
    """Pull each far value toward the median of its neighbours. A run that hung then counts for little."""
    noise = noise_from_steps([abs(later - earlier) for earlier, later in pairwise(logs)])
    farthest = _FARTHEST_FROM_NEIGHBOURS * max(noise, _SMALLEST_NOISE)
    return [
        max(middle - farthest, min(each, middle + farthest))
        for each, middle in zip(logs, nearby_medians(logs), strict=True)
    ]
