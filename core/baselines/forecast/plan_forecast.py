"""Forecasts a day from its plan alone, to show whether a project can keep its promises at all."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.assessment import BaselineForecast, BaselineStatus, assess
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.known_flow import flow_facts_of
from dawnline.core.baselines.forecast.promises import promises_on
from dawnline.core.model.definitions import Project
from dawnline.core.model.flow_history import NO_FLOW_HISTORY, FlowHistory
from dawnline.core.model.timed_run import TimedRun
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.scheduling.planner import Planner

_DAYS_AHEAD = 31  # to find a day on which a weekly or monthly baseline is not empty


def forecast_from_plan(
    project: Project,
    day: date,
    runs: Mapping[str, Sequence[TimedRun]],
    now: float,
    paused: Collection[str] = (),
    history: FlowHistory = NO_FLOW_HISTORY,
    pauses: PauseSchedule | None = None,
    days_ahead: int = _DAYS_AHEAD,
) -> dict[str, BaselineForecast]:
    """Return each enabled baseline's worst promise, on the first day from `day` on which it has one.

    `runs` has each node's runs until `now`, and `paused` has the names of the paused nodes. The nodes are
    numbered by their position in the project, in `history` too. The default `pauses` are its windows.
    """
    numbers = {name: number for number, name in enumerate(project.nodes)}
    nodes = dict(enumerate(project.nodes.values()))
    runs_by_number = {numbers[name]: node_runs for name, node_runs in runs.items() if name in numbers}
    durations = Durations(DurationModel(nodes, runs_by_number, now))
    planner = Planner(project)
    worst: dict[str, BaselineForecast] = {}
    for each_day in (day + timedelta(days=offset) for offset in range(days_ahead)):
        baselines = project.settings.baselines.values()
        remaining = [each for each in baselines if each.enabled and each.name not in worst]
        promised_nodes = {name for baseline in remaining for name in baseline.nodes}
        if all(planned.left_out for planned in planner.plan(each_day, promised_nodes)):
            continue
        plan = planner.plan(each_day)
        forecast_input = ForecastInput(plan[0].scheduled, nodes, project.settings.pools)
        forecast_input.pauses = PauseSchedule(project.settings) if pauses is None else pauses
        forecast_input.add_plan(plan, numbers, {numbers[name] for name in paused})
        forecast_input.flow = flow_facts_of(forecast_input, project.settings.variables, history)
        promises = promises_on(each_day, project.settings, numbers, forecast_input.instances.values())
        assessment = assess(forecast_input, promises, durations)
        for forecast in sorted(assessment.promise_forecasts, key=_worst_first):
            if forecast.status is not BaselineStatus.EMPTY:
                worst.setdefault(forecast.promise.baseline.name, forecast)
    return worst


def _worst_first(forecast: BaselineForecast) -> tuple[int, float]:
    return forecast.status.sort_order, forecast.promise.committed - (forecast.estimate or 0)
