"""Finds the hours, weekdays and days of the month on which a node is clearly slower or quicker.

The functions work on the logarithms of durations. So "twice as long" is the same step for every node.
"""

from calendar import day_name, monthrange
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from math import comb, hypot, log, sqrt
from statistics import median
from typing import NamedTuple

from dawnline.core.common.time_zones import local_time

_SMALLEST_EFFECT = log(1.15)
_STANDARD_ERRORS = 3.2  # An effect must be this many standard errors from zero.
_RUNS_COMPARED = (8, 3)  # An effect comes from the last 8 Mondays, for example, or the last 3 if it is new.
_FALSE_EFFECT_CHANCE = 0.02  # that odd runs give a node an effect for some weekday, or hour, by luck
_ODD_SHARE = 0.7  # A run is odd if it differs by this share of the effect.
_FEWEST_RUNS = 8
_FEWEST_DAYS_IN_WEEK = 4
_MONTH_END_DAYS = 3


class CalendarPlace(NamedTuple):
    """Says where a scheduled time falls in the calendar."""

    day: int  # the date's ordinal
    hour: int
    weekday: int  # Monday is 0.
    month_day: int  # The last three days of a month are -3, -2 and -1.


@lru_cache(maxsize=1 << 16)
def calendar_place(scheduled: int, zone: str) -> CalendarPlace:
    moment = local_time(scheduled, zone)
    from_end = moment.day - monthrange(moment.year, moment.month)[1] - 1
    month_day = from_end if from_end >= -_MONTH_END_DAYS else moment.day
    return CalendarPlace(moment.toordinal(), moment.hour, moment.weekday(), month_day)


class MeasuredEffect(NamedTuple):
    """Holds the logarithm of a factor, and the standard error with which it was measured."""

    size: float
    error: float


_NO_EFFECT = MeasuredEffect(0, 0)


class CalendarEffects(NamedTuple):
    """Holds the effect of each hour, weekday and day of the month that has one."""

    hours: Mapping[int, MeasuredEffect]
    weekdays: Mapping[int, MeasuredEffect]
    month_days: Mapping[int, MeasuredEffect]

    def at(self, place: CalendarPlace) -> float:
        """Return the sum of the effects that apply."""
        return (
            _size(self.hours, place.hour)
            + _size(self.weekdays, place.weekday)
            + _size(self.month_days, place.month_day)
        )

    def error_at(self, place: CalendarPlace) -> float:
        """Return the standard error of that sum."""
        return hypot(
            self.hours.get(place.hour, _NO_EFFECT).error,
            self.weekdays.get(place.weekday, _NO_EFFECT).error,
            self.month_days.get(place.month_day, _NO_EFFECT).error,
        )

    def describe(self, place: CalendarPlace) -> str:
        """Name the effects that apply, such as "at 09:00 on Mondays". The text is empty if none does."""
        parts = []
        if place.hour in self.hours:
            parts.append(f"at {place.hour:02}:00")
        if place.weekday in self.weekdays:
            parts.append(f"on {day_name[place.weekday]}s")
        if place.month_day in self.month_days:
            parts.append(_name_month_day(place.month_day))
        return " ".join(parts)


def find_effects(places: Sequence[CalendarPlace], logs: Sequence[float]) -> CalendarEffects | None:
    """Return the effects in a node's runs, which are given oldest first, or None if it has none."""
    if len(logs) < _FEWEST_RUNS:
        return None
    days = [place.day for place in places]
    hours: dict[int, MeasuredEffect] = {}
    if len(set(days)) < len(days):
        run_hours = [place.hour for place in places]
        hours = _effects(run_hours, days, logs, _noise_within(run_hours, logs))
        # From here on, each day counts once.
        by_day = _grouped(
            days, [each - _size(hours, hour) for hour, each in zip(run_hours, logs, strict=True)]
        )
        places = list({place.day: place for place in places}.values())
        logs = [median(by_day[place.day]) for place in places]
    weeks = [(places[-1].day - place.day) // 7 for place in places]
    run_weekdays = [place.weekday for place in places]
    noise = _noise_within(run_weekdays, logs)
    weekdays = _effects(run_weekdays, weeks, logs, noise, _FEWEST_DAYS_IN_WEEK)
    month_days: dict[int, MeasuredEffect] = {}
    if weeks[0] >= 4:
        logs = [each - _size(weekdays, weekday) for weekday, each in zip(run_weekdays, logs, strict=True)]
        month_days = _effects([place.month_day for place in places], weeks, logs, noise, _FEWEST_DAYS_IN_WEEK)
    return CalendarEffects(hours, weekdays, month_days) if hours or weekdays or month_days else None


def _effects(
    groups: Sequence[int], periods: Sequence[int], logs: Sequence[float], noise: float | None, fewest: int = 2
) -> dict[int, MeasuredEffect]:
    """Return the groups whose runs clearly differ from the other runs of the same period.

    For example, the groups are weekdays and the periods are weeks. Comparing within a week means that steady
    growth is not taken for an effect. A period with fewer than `fewest` runs is left out.
    """
    if noise is None:
        return {}
    counts = _clear_groups(_differences(groups, periods, logs, fewest), noise)
    if not counts:
        return {}
    # Measure again against the ordinary runs alone, because heavy runs raise their period's median.
    differences_by_group = _differences(groups, periods, logs, fewest, counts)
    return {group: _measure(differences_by_group[group][-count:], noise) for group, count in counts.items()}


def _clear_groups(differences_by_group: Mapping[int, Sequence[float]], noise: float) -> dict[int, int]:
    """Return each group that has an effect, and how many of its latest runs show it."""
    counts = {}
    for group, differences in differences_by_group.items():
        for count in _RUNS_COMPARED:
            if _is_clear(differences[-count:], noise):
                counts[group] = count
                break
    if not counts:
        return {}
    # Some nodes are often slow on any day. So ask how often the other runs are as odd as the group's runs.
    others = [each for group, found in differences_by_group.items() if group not in counts for each in found]
    limit = _FALSE_EFFECT_CHANCE / len(differences_by_group)
    return {
        group: count
        for group, count in counts.items()
        if _chance_by_luck(differences_by_group[group][-count:], others) <= limit
    }


def _chance_by_luck(differences: Sequence[float], others: Sequence[float]) -> float:
    """Return the chance that as many runs would be this odd, if they were picked from `others`."""
    effect = median(differences)
    odd_others = sum(each / effect > _ODD_SHARE for each in others)
    if not odd_others:
        return 0
    share = odd_others / len(others)
    count = len(differences)
    odd = sum(each / effect > _ODD_SHARE for each in differences)
    return sum(comb(count, n) * share**n * (1 - share) ** (count - n) for n in range(odd, count + 1))


def _differences(
    groups: Sequence[int],
    periods: Sequence[int],
    logs: Sequence[float],
    fewest: int,
    unusual: Collection[int] = (),
) -> dict[int, list[float]]:
    """Return, by group, how far each run is from the median of its period's runs outside `unusual`."""
    by_period = _grouped(periods, logs)
    ordinary = by_period
    if unusual:
        ordinary = defaultdict(list)
        for group, period, each in zip(groups, periods, logs, strict=True):
            if group not in unusual:
                ordinary[period].append(each)
    medians = {
        period: median(ordinary[period] or runs) for period, runs in by_period.items() if len(runs) >= fewest
    }
    differences = defaultdict(list)
    for group, period, each in zip(groups, periods, logs, strict=True):
        if period in medians:
            differences[group].append(each - medians[period])
    return differences


def _is_clear(differences: Sequence[float], noise: float) -> bool:
    """Return whether the differences are large against the noise, and three quarters of them agree."""
    count = len(differences)
    if count < 2:
        return False
    effect, standard_error = _measure(differences, noise)
    if abs(effect) < max(_SMALLEST_EFFECT, _STANDARD_ERRORS * standard_error):
        return False
    return sum(each / effect > 0.5 for each in differences) >= 0.75 * count


def _measure(differences: Sequence[float], noise: float) -> MeasuredEffect:
    return MeasuredEffect(median(differences), median_error(noise, len(differences)))


def median_error(noise: float, count: int) -> float:
    """Return the standard error of the median of `count` values, which is 1.25 times that of a mean."""
    return 1.25 * noise / sqrt(count)


def _size(effects: Mapping[int, MeasuredEffect], group: int) -> float:
    return effects.get(group, _NO_EFFECT).size


def _noise_within(groups: Sequence[int], logs: Sequence[float]) -> float | None:
    """Return the standard deviation among runs of the same group, or None if no group has two."""
    steps = [
        abs(later - earlier) for runs in _grouped(groups, logs).values() for earlier, later in pairwise(runs)
    ]
    return noise_from_steps(steps) if steps else None


def noise_from_steps(steps: Sequence[float]) -> float:
    """Return a cautious standard deviation, given the absolute differences between consecutive runs.

    The median step is about 0.95 standard deviations, and a few odd runs do not move it.
    """
    return median(steps) / 0.95 * (1 + 2 / len(steps))


def _grouped(keys: Sequence[int], values: Sequence[float]) -> dict[int, list[float]]:
    grouped = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        grouped[key].append(value)
    return grouped


def _name_month_day(month_day: int) -> str:
    if month_day == 1:
        return "on the first of the month"
    if month_day == -1:
        return "on the last day of the month"
    return "at the end of the month" if month_day < 0 else f"on day {month_day} of the month"
