"""Improves each node's calendar effects and new level with what other nodes show on the same days.

A node has only about four runs on the first of a month, so its factor for that day is rough. If many nodes
have a factor for that day, and their noise can explain how these differ, each is moved towards their mean.
Factors that really differ stay as they are. In statistics, this is called a random effects model.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from math import exp, sqrt
from statistics import fmean

from dawnline.core.baselines.durations.calendar_effects import CalendarEffects, MeasuredEffect, calendar_place
from dawnline.core.baselines.durations.level_changes import LevelStep
from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH, NodeProfile

_FEWEST_NODES = 5


def improve_profiles(profiles: Mapping[int, NodeProfile]) -> dict[int, NodeProfile]:
    improved = dict(profiles)
    measured = {number: profile.effects for number, profile in profiles.items() if profile.effects}
    for number, effects in _combine_effects(measured).items():
        improved[number] = replace(improved[number], effects=effects)
    for number, (old, new) in _combine_steps(profiles).items():
        usual = profiles[number].usual * exp(new.size - old.size)
        improved[number] = replace(improved[number], usual=usual, change=new)
    return improved


def _combine_steps(profiles: Mapping[int, NodeProfile]) -> dict[int, tuple[LevelStep, LevelStep]]:
    """Return each recent step, before and after it is combined with the other steps of its day."""
    steps = {}
    by_day: dict[int, dict[int, MeasuredEffect]] = defaultdict(dict)
    for number, profile in profiles.items():
        step = profile.change
        if isinstance(step, LevelStep) and profile.runs_at_level < HISTORY_LENGTH:
            steps[number] = step
            day = calendar_place(profile.recent[step.first].scheduled, profile.zone).day
            by_day[day][number] = MeasuredEffect(step.size, step.error)
    return {
        number: (steps[number], LevelStep(steps[number].first, size, error))
        for effects in by_day.values()
        for number, (size, error) in _towards_mean(effects).items()
    }


def _combine_effects(effects: Mapping[int, CalendarEffects]) -> dict[int, CalendarEffects]:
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
