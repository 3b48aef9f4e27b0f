"""The nodes of a random dbt project hold back exactly what `dbt build` would skip."""

import random

import networkx
import pytest

from dawnline.core.tasks.dbt.reading.graph import StepGraph
from dawnline.core.tasks.dbt.reading.hook_cycles import cycles_of
from dawnline.core.tasks.dbt.reading.manifest import Resource


def resource(name, kind="model", parents=(), *, is_selected=True, package="own", **fields):
    return Resource(f"{package}.{name}", kind, name, package, "", list(parents), is_selected, "", **fields)


def random_project(generator):
    tables = [resource(f"source{number}", "source") for number in range(2)]
    for number in range(12):
        parents = [each.id for each in generator.sample(tables, generator.randint(0, 2))]
        materialized = generator.choice(["table", "table", "table", "ephemeral"])
        is_selected = generator.random() < 0.85
        tables.append(
            resource(f"m{number}", "model", parents, is_selected=is_selected, materialized=materialized)
        )
    tests = [
        resource(
            f"t{number}",
            "test",
            [each.id for each in generator.sample(tables, generator.choice([1, 1, 2, 3]))],
        )
        for number in range(10)
    ]
    return tables, tests


def built_by_dbt(tables, tests, failing):
    """dbt links a test to each model that has all its inputs upstream, and skips all below a failure."""
    graph = networkx.DiGraph()
    graph.add_nodes_from(each.id for each in tables + tests)
    graph.add_edges_from((parent, each.id) for each in tables + tests for parent in each.parents)
    upstream = {each.id: networkx.ancestors(graph, each.id) for each in tables}
    graph.add_edges_from(
        (test.id, table.id) for test in tests for table in tables if set(test.parents) <= upstream[table.id]
    )
    skipped = set().union(*(networkx.descendants(graph, each) for each in failing))
    return {each.id for each in tables if each.is_built} - skipped - failing


def built_by_steps(steps, failing):
    def may_run(step):
        return all(
            may_run(each) and failing.isdisjoint(r.id for r in each.resources) for each in step.parents
        )

    return {step.built.id for step in steps if step.built and may_run(step)} - failing


@pytest.mark.parametrize("seed", range(10))
def test_the_same_models_are_built_whatever_fails(seed):
    generator = random.Random(seed)
    for _ in range(30):
        tables, tests = random_project(generator)
        steps = StepGraph(tables + tests, "own").steps
        assert sorted(test.id for step in steps for test in step.tests) == sorted(each.id for each in tests)
        assert len({step.name for step in steps}) == len(steps)
        candidates = [each.id for each in tables if each.is_built] + [each.id for each in tests]
        for failing in ({each} for each in candidates):
            assert built_by_steps(steps, failing) == built_by_dbt(tables, tests, failing)


def test_a_test_on_a_model_and_its_ancestor_joins_the_later_model():
    resources = [
        resource("a"),
        resource("b", parents=["own.a"]),
        resource("both", "test", ["own.a", "own.b"]),
    ]
    steps = StepGraph(resources, "own").steps
    assert {step.name: [test.name for test in step.tests] for step in steps} == {"a": [], "b": ["both"]}


def test_a_model_of_a_package_gives_way_to_the_projects_own_name():
    steps = StepGraph(
        [resource("a"), resource("a", package="ads"), resource("b", package="ads")], "own"
    ).steps
    assert {step.name for step in steps} == {"a", "ads.a", "b"}


def test_models_that_run_once_a_day_share_the_hooks():
    schedules = {"a": "daily 02:00", "b": "daily 01:30", "c": "weekly mon 05:00", "d": "hourly"}
    assert [tuple(each) for each in cycles_of(schedules, "daily 02:00", "analytics")] == [
        ("", "daily 01:30", True, ["a", "b", "c"]),
        ("_hourly", "hourly", False, ["d"]),
    ]
