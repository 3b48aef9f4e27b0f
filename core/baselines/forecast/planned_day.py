"""Whether a project can keep its promises at all: a day forecast from its plan alone."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta

from dawnline.core.baselines.forecast.assessment import BaselineForecast, BaselineStatus, assess
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promises import promises_on
from dawnline.core.model.definitions import Project
from dawnline.core.scheduling.planner import Planner

_DAYS_AHEAD = 31  # to find a day on which a weekly or monthly baseline is not empty


def rehearse(
    project: Project, day: date, runs: Mapping[str, Sequence[float]], paused: Collection[str] = ()
) -> dict[str, BaselineForecast]:
    """Each enabled baseline's worst promise, on the first day from `day` on which it has one."""
    numbers = {name: number for number, name in enumerate(project.nodes)}
    nodes = dict(enumerate(project.nodes.values()))
    durations = Durations(nodes, {numbers[name]: its for name, its in runs.items() if name in numbers})
    planner, worst = Planner(project), dict[str, BaselineForecast]()
    for each_day in (day + timedelta(days=offset) for offset in range(_DAYS_AHEAD)):
        baselines = [b for b in project.settings.baselines.values() if b.enabled and b.name not in worst]
        if all(each.left_out for each in planner.plan(each_day, {n for b in baselines for n in b.nodes})):
            continue
        plan = planner.plan(each_day)
        forecast_input = ForecastInput(plan[0].scheduled, nodes, project.settings.pools)
        forecast_input.add_plan(plan, numbers, {numbers[name] for name in paused})
        promises = promises_on(each_day, project.settings, numbers, forecast_input.instances.values())
        for standing in sorted(assess(forecast_input, promises, durations).standings, key=badness):
            if standing.status is not BaselineStatus.EMPTY:
                worst.setdefault(standing.promise.baseline.name, standing)
    return worst


def badness(standing: BaselineForecast) -> tuple[int, float]:
    """Sorts the worst first."""
    return standing.status.place, standing.promise.committed - (standing.estimate or 0)
