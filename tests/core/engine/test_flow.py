"""Results, conditions and loops together, as in the manual's example."""

import pytest

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import RefusedError
from tests.projects import DAY

EXAMPLE = """
    survey: &task {shell: x, schedule: daily 00:00}
    export: {<<: *task, for_each: "${result:survey:region}", max_parallel: 2}
    rebuild: {<<: *task, when: {value: "${result:survey:mode}", is: full}}
    top_up: {<<: *task, when: {value: "${result:survey:mode}", is_not: full}}
    publish:
      <<: *task
      after: [export, rebuild, top_up]
      run_if: none_failed
      params: {mode: "${result:survey:mode}"}
    clean_up: {<<: *task, after: [export], run_if: all_done}
"""
MIDNIGHT = f"{DAY}T00:00"


def item(value):
    return f"export@{MIDNIGHT}[{value}]"


def values_of(n, name):
    _, job = n.executor.running[n[name].id]
    return {name: for_display(value) for name, value in job.values.items()}


@pytest.fixture
def n(night):
    n = night(EXAMPLE)
    n.finish("survey", mode="full", region=["eu", "us", "apac"])
    return n


@pytest.fixture
def with_bad_region(n):
    n.finish(item("us"), code=1)
    n.finish(item("eu"), item("apac"), "rebuild")
    return n


def test_the_example_runs(n):
    assert sorted(n.running) == [item("eu"), item("us"), f"rebuild@{MIDNIGHT}"]
    assert (n["top_up"].state, n["top_up"].dry_run) == ("succeeded", "condition")
    assert values_of(n, item("eu"))["item"] == "eu"
    n.finish(item("eu"), item("us"), "rebuild", rows="1")
    n.finish(item("apac"), rows="2")
    assert n.workspace.instances.detail(n["export"].key).results == {"rows": ["1", "1", "2"]}
    assert n.states("export", "publish", "clean_up") == ["succeeded", "running", "running"]
    assert values_of(n, "publish")["mode"] == "full"


def test_with_one_bad_region_the_cleanup_runs_and_the_join_waits(with_bad_region):
    n = with_bad_region
    assert n.states("export", "publish", "clean_up") == ["failed", "waiting", "running"]
    assert n["export"].reason == "1 of 3 items failed: us"


def test_a_rerun_repeats_only_the_bad_region(with_bad_region):
    n = with_bad_region
    n.finish("clean_up")
    n.operate("rerun", "export")
    assert n.running == [item("us")]
    n.finish(item("us"))
    assert n.states("export", "publish") == ["succeeded", "running"]


def test_a_rerun_of_the_source_with_downstream_repeats_all_items_and_decides_again(with_bad_region):
    n = with_bad_region
    n.finish("clean_up")
    n.operate("rerun", "survey", downstream=True)
    n.finish("survey", mode="quick", region=["cn", "eu"])
    assert sorted(n.running) == [item("cn"), item("eu"), f"top_up@{MIDNIGHT}"]
    assert n["rebuild"].dry_run == "condition"
    assert [each.item for each in n.workspace.instances.items(n["export"].key)] == ["cn", "eu"]


def test_one_item_can_be_rerun_after_its_loop_has_ended(with_bad_region):
    n = with_bad_region
    n.finish("clean_up")
    n.operate("rerun", item("eu"))
    assert n.running == [item("eu")]
    n.finish(item("eu"))
    assert n.states("export") == ["failed"]
    n.operate("mark-success", item("us"))
    assert n.states("export", "publish") == ["succeeded", "running"]


def test_killing_a_loop_kills_its_running_and_its_queued_items(n):
    n.operate("kill", "export")
    assert n.states("export", item("eu"), item("apac")) == ["killed"] * 3
    with pytest.raises(RefusedError, match="already ended"):
        n.operate("kill", item("eu"))


def test_a_loop_goes_on_after_a_restart_of_the_engine(n):
    n.stop_engine()
    n.start_engine()
    n.finish_all()
    assert len(n.executor.started) == len(set(n.executor.started)) == 7
    assert n.states("export", "publish", "clean_up") == ["succeeded"] * 3


def test_a_missing_result_fails_the_child_and_says_why(night):
    n = night(EXAMPLE)
    n.finish("survey", mod="full")
    assert n.states("export", "rebuild", "clean_up") == ["failed", "failed", "running"]
    assert "did you mean 'mod'?" in n["rebuild"].reason
    assert "${result:survey:region} is missing" in n["export"].reason
