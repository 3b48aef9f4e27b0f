"""Improves each node's calendar effects with what other nodes show on the same days.

A node has only about four runs on the first of a month, so its factor for that day is rough. If many nodes
have a factor for that day, and their noise can explain how these differ, each is moved towards their mean.
Factors that really differ stay as they are. In statistics, this is called a random effects model.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import sqrt
from statistics import fmean

from dawnline.core.baselines.durations.calendar_effects import CalendarEffects, MeasuredEffect

_FEWEST_NODES = 5


def combine_effects(effects: Mapping[int, CalendarEffects]) -> dict[int, CalendarEffects]:
    """Return the improved effects of each node."""
    hours = _combine_groups({number: each.hours for number, each in effects.items()})
    weekdays = _combine_groups({number: each.weekdays for number, each in effects.items()})
    month_days = _combine_groups({number: each.month_days for number, each in effects.items()})
    return {
        number: CalendarEffects(hours[number], weekdays[number], month_days[number]) for number in effects
    }


def _combine_groups(
    by_node: Mapping[int, Mapping[int, MeasuredEffect]],
) -> dict[int, dict[int, MeasuredEffect]]:
    """Combine the nodes' effects for each group, such as a weekday."""
    by_group: dict[int, dict[int, MeasuredEffect]] = defaultdict(dict)
    for number, effects in by_node.items():
        for group, effect in effects.items():
            by_group[group][number] = effect
    combined: dict[int, dict[int, MeasuredEffect]] = {number: {} for number in by_node}
    for group, effects in by_group.items():
        for number, effect in _towards_mean(effects).items():
            combined[number][group] = effect
    return combined


def _towards_mean(effects: Mapping[int, MeasuredEffect]) -> Mapping[int, MeasuredEffect]:
    count = len(effects)
    if count < _FEWEST_NODES:
        return effects
    mean = fmean(each.size for each in effects.values())
    seen_variance = sum((each.size - mean) ** 2 for each in effects.values()) / (count - 1)
    noise_variance = fmean(each.error**2 for each in effects.values())
    # The mean is itself uncertain, so some real difference between the nodes is always allowed for.
    real_variance = max(seen_variance - noise_variance, seen_variance / count)
    moved = {}
    for number, (size, error) in effects.items():
        own_weight = real_variance / (real_variance + error**2) if error else 1
        moved[number] = MeasuredEffect(mean + own_weight * (size - mean), error * sqrt(own_weight))
    return moved
