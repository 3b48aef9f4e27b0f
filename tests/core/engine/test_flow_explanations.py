"""What `why` and the previews say about skips, cleanups, loops and triggered instances."""

import pytest

from dawnline.core.model.requests import Operation, OperationType, Trigger
from tests.core.engine.test_flow import EXAMPLE, item
from tests.projects import DAY


def reasons(n, name):
    return [
        (each.id.partition("@")[0], each.kind, each.text) for each in n.workspace.instances.why(n[name].key)
    ]


def preview(n, verb, *names, **options):
    operation = Operation(OperationType(verb), tuple(n[name].key for name in names), **options)
    return {
        step.instance.id: (step.text, step.items) for step in n.workspace.operations.preview(operation).steps
    }


@pytest.fixture
def n(night):
    n = night(EXAMPLE)
    n.finish("survey", mode="full", region=["eu", "us", "apac"])
    return n


def test_a_skip_is_followed_to_its_root_cause_and_past_no_parent_that_ran(night):
    n = night("""
        a: &task {shell: x, schedule: daily 00:00}
        b: {<<: *task, when: {value: "${result:a:mode}", is: full}}
        c: {<<: *task, after: [b, a]}
        join: {<<: *task, after: [c, b], run_if: none_failed}
        own: {<<: *task, after: [a, b], run_if: none_failed, when: {value: x, is: y}}
        alarm: {<<: *task, after: [b], run_if: any_failed}
    """)
    n.finish("a", mode="quick")
    found = reasons(n, "c")
    assert [(node, kind) for node, kind, _ in found] == [("b", "skipped"), ("c", "skipped")]
    assert "${result:a:mode} is 'quick'" in found[0][2]
    assert [node for node, _, _ in reasons(n, "join")] == ["b", "c", "join"]
    assert [node for node, _, _ in reasons(n, "own")] == ["own"]
    assert [node for node, _, _ in reasons(n, "alarm")] == ["alarm"]


def test_the_older_skips_are_explained_too(night):
    n = night(
        """
        monthly: {shell: x, schedule: monthly 1 03:00}
        child: {shell: x, schedule: daily 03:00, after: [monthly], run_if: all_ran}
        early: {shell: x, schedule: daily 01:00}
        """,
        deployed="02:00",
    )
    n.go_to("03:00")
    assert reasons(n, "child")[0] == (
        "monthly",
        "skipped",
        "was skipped: its schedule or calendar leaves this day out",
    )
    (early,) = n.workspace.instances.why(n["early"].key)
    assert early.remedy.command == f"dawnline run --day {DAY} --node early"


def test_a_cleanup_says_what_it_waits_for(n):
    found = reasons(n, "clean_up")
    assert [kind for _, kind, _ in found] == ["running", "running", "max_parallel", "loop", "run_if"]
    assert found[-2][2] == "is running its 3 items: 2 running, 1 queued"
    assert found[-1][2].startswith(f"waits for {n['export'].id} to end, and runs even after a failure")


def test_a_large_loop_is_summed_up_and_its_frozen_item_is_not_hidden(night):
    n = night(EXAMPLE)
    n.finish("survey", mode="full", region=[f"r{number}" for number in range(300)])
    for number in range(10):
        n.finish(item(f"r{number}"), code=1)
    n.operate("freeze", item("r250"))
    found = reasons(n, "export")
    kinds = ["failed"] * 3 + ["frozen"] + ["running"] * 2 + ["max_parallel", "loop"]
    assert [kind for _, kind, _ in found] == kinds
    assert found[-1][2] == "is running its 300 items: 10 failed, 2 running, 287 queued, 1 waiting"
    assert n.workspace.instances.pools()["default"][0] == 3  # two items and `rebuild`, but not the loop


def test_a_failed_loop_names_its_items_and_the_command_that_repeats_them(n):
    n.finish(item("us"), code=4)
    n.finish(item("eu"), item("apac"), "rebuild")
    bad_item, loop = n.workspace.instances.why(n["publish"].key)
    assert (bad_item.id, bad_item.text) == (item("us"), "failed with exit code 4")
    assert loop.remedy.command == f"dawnline rerun {n['export'].id}"


def test_previews_name_the_items_that_will_be_killed_or_run_again(n):
    loop = n["export"].id
    n.finish(item("us"), code=1)
    assert preview(n, "kill", "export")[loop] == (
        "will be killed, with 2 unfinished items: eu, apac",
        ["eu", "apac"],
    )
    n.finish(item("eu"), item("apac"))
    assert preview(n, "rerun", "export")[loop] == ("will run again, with 1 of its 3 items: us", ["us"])
    assert preview(n, "rerun", "export", all_items=True)[loop][1] == ["eu", "us", "apac"]
    assert preview(n, "rerun", "top_up")[n["top_up"].id][0] == "will run if its condition holds this time"
    assert preview(n, "rerun", item("eu"))[loop][1] == ["eu"]
    assert preview(n, "rerun", "survey", downstream=True)[loop][0] == "will run again, with all its items"


def test_a_triggered_instance_says_that_its_parent_is_outside_the_run_and_is_listed_by_time(night):
    nodes = """
        a: {shell: x, schedule: manual}
        late: {shell: x, schedule: daily 23:00}
        b: {shell: x, schedule: manual, after: [a%s]}
    """
    n = night(nodes % ", gate" + "    gate: {shell: x, schedule: manual}")
    n.go_to("01:00")
    first, second = n.workspace.instances.get(n.ask(Trigger("a", downstream=True)).affected)
    n.finish(first.id)
    assert [(node, kind) for node, kind, _ in reasons(n, second.id)] == [
        ("gate", "missing"),
        ("b", "outside_run"),
    ]
    assert [view.node for view in n.workspace.instances.matching(None)] == ["a", "b", "late"]
