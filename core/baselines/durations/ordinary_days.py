"""Takes heavy weekdays, month ends and slow nights out of durations, so that they are not seen as trends.

The functions work on the logarithms of durations, one for each day, oldest first.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median, median_low

from dawnline.core.baselines.durations.calendar_effects import CalendarPlace, find_effects, noise_from_steps

_NEIGHBOURS = 3  # on each side
_CLEAR_EXCESS = 1.5  # standard deviations
_SMALLEST_EXCESS = 0.05
_FEWEST_NODES_OF_A_NIGHT = 20
_NIGHTS_COMPARED = 5


def odd_nights(nodes: Iterable[Mapping[CalendarPlace, float]]) -> dict[int, float]:
    """Return, by each day's ordinal, how much slower the typical node was than on the days around it.

    If the whole project stays slow for three days, those days are not odd, so its nodes are reported.
    """
    deviations = defaultdict(list)
    for logs in nodes:
        usual = median(logs.values())
        for place, each in logs.items():
            deviations[place.day].append(each - usual)
    days = sorted(day for day, each in deviations.items() if len(each) >= _FEWEST_NODES_OF_A_NIGHT)
    levels = [median(deviations[day]) for day in days]
    return {
        day: level - usual for day, level, usual in zip(days, levels, nearby_medians(levels), strict=True)
    }


def nearby_medians(values: Sequence[float]) -> list[float]:
    """Return, for each value, the median of the five nearest values, including itself."""
    last_start = len(values) - _NIGHTS_COMPARED
    starts = (max(0, min(index - _NIGHTS_COMPARED // 2, last_start)) for index in range(len(values)))
    return [median(values[start : start + _NIGHTS_COMPARED]) for start in starts]


def without_weekdays(places: Sequence[CalendarPlace], logs: Sequence[float]) -> Sequence[float]:
    """Remove the effect of each weekday that has one."""
    effects = find_effects(places, logs)
    if effects is None:
        return logs
    weekdays = effects._replace(hours={}, month_days={})
    return [each - weekdays.at(place) for place, each in zip(places, logs, strict=True)]


def without_month_ends(
    places: Sequence[CalendarPlace], logs: Sequence[float]
) -> tuple[list[CalendarPlace], list[float]]:
    """Leave out the heavy days at the turn of a month."""
    heavy = _heavy_turns_of_month(places, logs)
    kept = [position for position in range(len(logs)) if position not in heavy]
    return [places[position] for position in kept], [logs[position] for position in kept]


def _heavy_turns_of_month(places: Sequence[CalendarPlace], logs: Sequence[float]) -> set[int]:
    """Return the positions of a month's last three days, and of its first, that are slower than nearby days.

    Unlike in the forecast, one month is enough. So a change that begins on such a day may be found later.
    """
    others = [position for position, place in enumerate(places) if place.month_day > 1]
    if len(others) <= _NEIGHBOURS:
        return set()
    noise = noise_from_steps([abs(logs[later] - logs[earlier]) for earlier, later in pairwise(others)])
    heavy = set()
    excesses: dict[int, list[float]] = defaultdict(list)  # by the day of the month
    for position, place in enumerate(places):
        if place.month_day > 1:
            continue
        split = bisect_left(others, position)
        sides = others[max(0, split - _NEIGHBOURS) : split], others[split : split + _NEIGHBOURS]
        level = max(median_low(logs[each] for each in side) for side in sides if len(side) > 1)
        excess = logs[position] - level
        earlier_months = excesses[place.month_day]
        if _is_heavy(excess, earlier_months, max(_CLEAR_EXCESS * noise, _SMALLEST_EXCESS)):
            heavy.add(position)
        earlier_months.append(excess)
    return heavy


def _is_heavy(excess: float, earlier_months: Sequence[float], clear_excess: float) -> bool:
    """Judge a day by how much slower it is than nearby days, now and in earlier months."""
    if not earlier_months:
        return excess > clear_excess
    earlier = fmean(earlier_months)
    return earlier > clear_excess or (excess > clear_excess and earlier > excess / 3)
