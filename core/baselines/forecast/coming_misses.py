"""Finds the day on which each baseline will be missed, if some nodes keep growing as they do now."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.known_flow import flow_facts_of
from dawnline.core.baselines.forecast.promise_scope import scope_of, urgencies_for
from dawnline.core.baselines.forecast.promises import Promise, promises_on
from dawnline.core.baselines.forecast.simulation import simulate
from dawnline.core.model.definitions import Project
from dawnline.core.model.flow_history import NO_FLOW_HISTORY, FlowHistory
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.scheduling.planner import Planner
from dawnline.core.scheduling.timetable import is_left_out

_DAYS_SEARCHED = 365
_DAYS_PLANNED = 31  # to find a day on which a weekly or monthly node runs


class ComingMiss(NamedTuple):
    """Says from which day on a baseline will be late on an ordinary night."""

    baseline: str
    day: date
    is_already: bool  # whether today's durations are enough to miss it
    key_path: Collection[int]  # the numbers of the nodes that decide its finish then


class GrowingDurations(NamedTuple):
    """Holds each node's present duration, and the seconds that some of them gain each day."""

    seconds: Mapping[int, float]
    growth_per_day: Mapping[int, float]

    def after(self, days: int) -> dict[int, float]:
        return {n: each + days * self.growth_per_day.get(n, 0) for n, each in self.seconds.items()}


def coming_misses(
    project: Project,
    numbers: Mapping[str, int],
    baselines: Collection[str],
    slowed: Collection[str],
    durations: GrowingDurations,
    today: date,
    history: FlowHistory = NO_FLOW_HISTORY,
) -> list[ComingMiss]:
    """Return the misses of the next year, the soonest first.

    A slowed node may run only on some days. So one day is simulated for each set of the slowed nodes and the
    baselines' own nodes that run together, and a baseline can have a miss for each such set.
    Conditions turn out as they do most often, and a loop counts as one task. Windows do not count, so
    that growth is not blamed for them.
    """
    planner = Planner(project)
    promised = {node for name in baselines for node in project.settings.baselines[name].nodes}
    nodes = {numbers[name]: node for name, node in project.nodes.items()}

    @cache
    def running_on(day: date) -> frozenset[str]:
        return frozenset(name for name in {*promised, *slowed} if not is_left_out(project.nodes[name], day))

    simulated = set()
    misses = []
    for days_ahead in range(1, _DAYS_PLANNED + 1):
        day = today + timedelta(days_ahead)
        running = running_on(day)
        if running in simulated or all(planned.left_out for planned in planner.plan(day, promised)):
            continue
        simulated.add(running)
        plan = planner.plan(day)
        forecast_input = ForecastInput(plan[0].scheduled, nodes, project.settings.pools)
        forecast_input.add_plan(plan, numbers, set())
        forecast_input.flow = flow_facts_of(forecast_input, project.settings.variables, history)
        promises = promises_on(day, project.settings, numbers, forecast_input.instances.values())
        night = _GrowingNight(forecast_input, [each for each in promises if each.members], durations)
        for name in sorted(night.baselines.intersection(baselines)):
            if miss := night.first_miss(name, today, days_ahead):
                later_days = (miss.day + timedelta(each) for each in range(_DAYS_SEARCHED))
                if like_day := next((each for each in later_days if running <= running_on(each)), None):
                    misses.append(miss._replace(day=like_day))
    return sorted(misses, key=lambda miss: miss.day)


class _GrowingNight:
    """Simulates one planned day with the durations of later days."""

    def __init__(
        self, forecast_input: ForecastInput, promises: list[Promise], durations: GrowingDurations
    ) -> None:
        self.baselines = {promise.baseline.name for promise in promises}
        self._input = forecast_input
        self._promises = promises
        self._durations = durations
        self._scope = scope_of(forecast_input, (key for promise in promises for key in promise.members))
        self._finishes: dict[int, dict[int, float]] = {}  # by the number of days ahead, and then by key

    def first_miss(self, name: str, today: date, first_days_ahead: int) -> ComingMiss | None:
        last_days_ahead = _DAYS_SEARCHED if self._durations.growth_per_day else first_days_ahead
        if not self._missed(name, last_days_ahead):
            return None
        searched = range(first_days_ahead, last_days_ahead + 1)
        days_ahead = searched[bisect_left(searched, True, key=lambda each: bool(self._missed(name, each)))]
        finishes = self._finishes_after(days_ahead)
        key_path = set()
        for promise in self._missed(name, days_ahead):
            candidates: Collection[int] = promise.members
            while candidates:
                last = max(candidates, key=finishes.__getitem__)
                if not self._input.instance_or_missing(last).dry_run:
                    key_path.add(node_number_of(last))
                candidates = self._scope[last]
        return ComingMiss(name, today + timedelta(days_ahead), bool(self._missed(name, 0)), key_path)

    def _missed(self, name: str, days_ahead: int) -> list[Promise]:
        finishes = self._finishes_after(days_ahead)
        return [
            promise
            for promise in self._promises
            if promise.baseline.name == name
            and max(finishes[key] for key in promise.members) > promise.committed
        ]

    def _finishes_after(self, days: int) -> dict[int, float]:
        if days not in self._finishes:
            model = DurationModel(self._input.nodes, {}, self._input.now)
            durations = Durations(model, self._durations.after(days))
            urgencies = urgencies_for(self._input, self._promises, durations.for_ranking, self._scope)
            predicted = simulate(self._input, durations, urgencies, self._scope).predicted
            self._finishes[days] = {key: predicted[key].finished or 0 for key in self._scope}
        return self._finishes[days]
