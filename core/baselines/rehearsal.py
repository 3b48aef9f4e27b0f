"""Whether a project can keep its promises at all: a day forecast from its plan alone."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.promises import promises_on
from dawnline.core.baselines.scene import Scene
from dawnline.core.baselines.standing import Standing, Status, assess
from dawnline.core.planning.planner import Planner
from dawnline.core.project.definitions import Project

_DAYS_AHEAD = 31  # to find a day on which a weekly or monthly baseline is not empty


def rehearse(
    project: Project, day: date, runs: Mapping[str, Sequence[float]], paused: Collection[str] = ()
) -> dict[str, Standing]:
    """Each enabled baseline's worst promise, on the first day from `day` on which it has one."""
    numbers = {name: number for number, name in enumerate(project.nodes)}
    nodes = dict(enumerate(project.nodes.values()))
    durations = Durations(nodes, {numbers[name]: its for name, its in runs.items() if name in numbers})
    planner, worst = Planner(project), dict[str, Standing]()
    for each_day in (day + timedelta(days=offset) for offset in range(_DAYS_AHEAD)):
        baselines = [b for b in project.settings.baselines.values() if b.enabled and b.name not in worst]
        if all(each.left_out for each in planner.plan(each_day, {n for b in baselines for n in b.nodes})):
            continue
        plan = planner.plan(each_day)
        scene = Scene(plan[0].scheduled, nodes, project.settings.pools)
        scene.add_plan(plan, numbers, {numbers[name] for name in paused})
        promises = promises_on(each_day, project.settings, numbers, scene.instances.values())
        for standing in sorted(assess(scene, promises, durations).standings, key=badness):
            if standing.status is not Status.EMPTY:
                worst.setdefault(standing.promise.baseline.name, standing)
    return worst


def badness(standing: Standing) -> tuple[int, float]:
    """Sorts the worst first."""
    return standing.status.place, standing.promise.committed - (standing.estimate or 0)
