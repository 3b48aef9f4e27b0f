"""Compares tonight's runs with their usual durations, to learn how slow the night is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from heapq import nlargest
from math import log

from dawnline.core.baselines.durations.model import NIGHT_SECONDS
from dawnline.core.baselines.durations.slowdown import NightSlowdowns, RunObservation
from dawnline.core.baselines.forecast.durations import SHOWN_SLOWDOWN, Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key
from dawnline.core.model.states import State

_MOST_OBSERVATIONS = 150  # The latest runs say enough, and say most about the rest of the night.
_SHORTEST_USUAL_SECONDS = 1  # The time of a shorter task is mostly the start of its process.
_LEAST_SCALE = 0.02
_JITTER_SECONDS = 0.25  # by how much any run may vary, however steady its node has been
_UNMEASURED_SCALE = 0.15


def with_tonight(durations: Durations, forecast_input: ForecastInput) -> Durations:
    """Return the durations with the slowdown of each day that has unfinished instances."""
    days = set()
    runs_by_day = defaultdict(list)
    night_began = forecast_input.now - NIGHT_SECONDS
    succeeded = State.SUCCEEDED
    for instance in forecast_input.instances.values():
        if instance.state is not succeeded:
            days.add(instance.day)
        if instance.attempts and (instance.finished or forecast_input.now) > night_began:
            runs_by_day[instance.day].append(instance)
    past_nights = durations.model.noise.past_nights
    not_begun = NightSlowdowns(past_nights, [])
    nights = dict.fromkeys(days, not_begun)
    for day in days & runs_by_day.keys():
        nights[day] = NightSlowdowns(
            past_nights, list(_observations(durations, runs_by_day[day], forecast_input.now))
        )
    return replace(durations, nights=nights)


def describe_tonight(durations: Durations, day: date) -> list[str]:
    """Return a sentence for each slowdown that the forecast assumes on this day."""
    night = durations.nights.get(day)
    if night is None:
        return []
    overall = night.overall.likely
    sentences = []
    if abs(overall - 1) >= SHOWN_SLOWDOWN:
        sentences.append(f"Tasks are taking {overall:.1f} times as long as usual.")
    for connections, slowdown in sorted(night.by_group.items()):
        if abs(slowdown.likely / overall - 1) >= SHOWN_SLOWDOWN:
            which = f"on {' and '.join(connections)}" if connections else "with no connection"
            sentences.append(f"Tasks {which} are taking {slowdown.likely:.1f} times as long as usual.")
    return sentences


def _observations(durations: Durations, instances: list[Instance], now: float) -> Iterator[RunObservation]:
    """Yield the latest run of each node that ran by itself to its end, or is still running."""
    model = durations.model
    latest_by_node = {}
    for instance in sorted(instances, key=lambda each: each.key):
        has_succeeded = instance.has_succeeded_by_itself  # The time of a marked instance says nothing.
        is_timed = (has_succeeded or instance.state is State.RUNNING) and instance.backfill is None
        node = model.nodes[instance.node_number]
        # A loop's time depends on its list, and a triggered run's on its parameters.
        is_comparable = node.for_each is None and is_scheduled_key(instance.key) and not instance.dry_run
        if is_timed and is_comparable and node.takes_slot:
            latest_by_node[instance.node_number] = instance
    without_what_if = replace(durations, assumed={})
    for instance in nlargest(
        _MOST_OBSERVATIONS, latest_by_node.values(), key=lambda each: each.finished or now
    ):
        number = instance.node_number
        usual = without_what_if.usual(instance)
        seconds = (instance.finished or now) - (instance.started or now)
        profile = model.profiles.get(number)
        has_earlier_run = profile and profile.recent[0].scheduled < instance.scheduled
        if has_earlier_run and usual >= _SHORTEST_USUAL_SECONDS and seconds > 0:
            noise = model.noise.of(number, instance.scheduled)
            scale = max(_LEAST_SCALE, noise.scale if noise else _UNMEASURED_SCALE) + _JITTER_SECONDS / usual
            yield RunObservation(
                model.nodes[number].connections, log(seconds / usual), scale, instance.finished is None
            )
