import random
from datetime import date, timedelta

import networkx
import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.ids import instance_id, parse_reference
from dawnline.core.scheduling.planner import Planner
from tests.core.config.projects import load, nodes

# A day on which each zone's clocks change, if they ever do.
CHANGES = [
    ("Asia/Kathmandu", date(2027, 1, 1)),
    ("America/New_York", date(2024, 3, 10)),
    ("America/New_York", date(2024, 11, 3)),
    ("Europe/Berlin", date(2027, 10, 31)),
    ("America/Santiago", date(2024, 9, 8)),
    ("America/Santiago", date(2024, 4, 6)),
    ("America/Havana", date(2024, 11, 3)),
    ("America/Nuuk", date(2024, 3, 30)),
    ("Australia/Lord_Howe", date(2024, 4, 7)),
    ("Australia/Lord_Howe", date(2024, 10, 6)),
]


def random_schedule(rng):
    minute, hour = rng.choice([0, 15, 30, 59]), rng.choice([0, 1, 2, 3, 12, 23])
    some_hours = ",".join(map(str, rng.sample([0, 1, 2, 3, 12, 22, 23], rng.randint(2, 4))))
    return rng.choice(
        [
            f"daily {hour}:{minute:02}",
            f"weekly sun {hour}:00",
            f"hourly :{minute:02}",
            "every 6h",
            f"{minute} {some_hours} * * *",
        ]
    )


def random_node(rng, position, zones):
    after = [
        f"{{node: n{other}{rng.choice(['', '', ', match: all', ', match: nearest'])}}}"
        for other in range(position)
        if rng.random() < 0.4
    ]
    if rng.random() < 0.3:
        end = rng.choice([-24, -3, -1, 0, 2])
        after.append(f"{{node: n{rng.randrange(4)}, from: {end - rng.choice([0, 2, 24])}h, to: {end}h}}")
    previous = rng.sample(["self", "children", f"n{rng.randrange(4)}"], rng.randint(0, 2))
    return (
        f"n{position}: {{schedule: '{random_schedule(rng)}', timezone: {rng.choice(zones)}, "
        f"after: [{', '.join(after)}], previous: [{', '.join(previous)}]}}"
    )


def plan_around(planner, day):
    return [each for count in range(-2, 3) for each in planner.plan(day + timedelta(days=count))]


@pytest.mark.parametrize(("zone", "day"), [*CHANGES, ("Pacific/Apia", date(2011, 12, 30))])
def test_instants_strictly_increase_and_each_follows_the_one_before(tmp_path, zone, day):
    rng = random.Random(f"{zone}{day}")
    lines = [
        f"n{count}: {{schedule: '{random_schedule(rng)}', timezone: {zone}, previous: self}}"
        for count in range(25)
    ]
    latest = {}
    for each in plan_around(Planner(load(tmp_path, nodes(*lines))), day):
        [parent] = each.parents
        assert latest.get(each.node, parent.scheduled) == parent.scheduled < each.scheduled
        assert day_of(each.scheduled, zone) == each.day
        reference = parse_reference(instance_id(each.node, each.scheduled, zone))
        assert reference.matches(each.scheduled, zone)
        assert not reference.matches(parent.scheduled, zone)
        latest[each.node] = each.scheduled
    assert len(latest) == len(lines)


@pytest.mark.slow
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_a_valid_project_plans_the_same_twice_and_without_a_cycle(tmp_path, zone, day):
    rng = random.Random(f"{zone}{day}")
    refusals = []
    for _ in range(25):
        zones = rng.choice([[zone], [zone, "Asia/Shanghai"]])
        workflow = nodes(*(random_node(rng, position, zones) for position in range(4)))
        try:
            project = load(tmp_path, workflow)
        except ProjectError as error:
            refusals.append(str(error))
            continue
        planner = Planner(project)
        planned = plan_around(planner, day)
        graph = networkx.DiGraph(
            [((each.node, each.scheduled), parent[:2]) for each in planned for parent in each.parents]
        )
        assert networkx.is_directed_acyclic_graph(graph), workflow
        assert plan_around(planner, day) == planned
        assert Planner(project, planner.instants).plan(day) == planner.plan(day), workflow
        assert planner.plan(day, ["n3"]) == [each for each in planner.plan(day) if each.node == "n3"]
    assert len(refusals) < 20
    assert all("cycle among instances" in refusal for refusal in refusals)
