"""Each item has a life of its own, and a loop stays true to its items through operations and deploys."""

from datetime import timedelta

import pytest

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import RefusedError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.requests import (
    Backfill,
    CancelBackfill,
    Operation,
    OperationType,
    ProbeNow,
    Run,
    Trigger,
)
from dawnline.core.model.states import State
from dawnline.core.store.lease import Role
from tests.projects import DAY, at, midnight_tasks, write_project

LOOP = "for_each: [x, y, z]"
ONE_AT_A_TIME = f"{LOOP}, max_parallel: 1"
FROM_RESULT = "for_each: '${result:source:list}'"


def item(value, node="a", day=DAY):
    return f"{node}@{day}T00:00[{value}]"


def running(n):
    """Return the values of the running items, and the nodes of the other running instances."""
    return [name[:-1].partition("[")[2] or name.partition("@")[0] for name in n.running]


def items(n, node="a"):
    return " ".join(each.state for each in n.workspace.instances.items(n[node].key))


def lose(n, name):
    n.executor.end(name, Outcome(State.LOST, n.clock.now()))
    n.tick()


def ask_of_node(n, verb):
    n.ask(Operation(OperationType(verb), node=n.workspace.nodes.find("a")))


def test_each_item_has_its_own_retries_and_timeout(night):
    n = night(midnight_tasks(a=f"{ONE_AT_A_TIME}, retries: 1, retry_delay: 0s, timeout: 10m"))
    for value in "xxy":
        n.finish(item(value), code=1)
    n.go_to("00:09")
    n.finish(item("y"))
    n.go_to("00:18")
    assert items(n) == "failed succeeded running"
    n.go_to("00:19")
    assert n[item("z")].reason == "timed out after 10m"
    assert (n["a"].state, n["a"].attempts, n["a"].reason) == ("failed", 1, "2 of 3 items failed: x, z")


def test_items_take_slots_but_their_loop_does_not_and_more_urgent_work_goes_between_them(night):
    nodes = midnight_tasks(a=LOOP, b="for_each: [p, q]", urgent="schedule: daily 00:01, priority: 8")
    n = night(nodes, "pools: {default: 1}")
    n.go_to("00:01")
    order = []
    while n.running:
        order += running(n)
        n.finish(*n.running)
    assert order == ["x", "urgent", "p", "y", "q", "z"]


def test_the_items_of_a_baseline_go_first(night):
    nodes = midnight_tasks(a=LOOP, b="for_each: [p, q]")
    n = night(nodes, "pools: {default: 1}\nbaselines: {m: {nodes: [b], committed: '02:00'}}")
    n.finish_all()
    assert n.executor.started[:2] == [item("p", "b"), item("q", "b")]


def test_items_that_write_one_database_file_take_turns(night):
    nodes = f"a: {{sql: {{connection: db, text: delete from t}}, schedule: daily 00:00, {LOOP}}}"
    n = night(nodes, "connections: {db: {type: duckdb, path: a.duckdb}}")
    assert items(n) == "running queued queued"


def test_items_start_in_the_order_of_a_list_that_has_changed(night):
    n = night(midnight_tasks(source="", a=f"{FROM_RESULT}, max_parallel: 1"))
    n.finish("source", list=["x", "y"])
    n.finish_all()
    n.operate("rerun", "source", downstream=True)
    n.finish("source", list=["new", "y", "x"])
    n.finish_all()
    assert n.executor.started[-3:] == [item("new"), item("y"), item("x")]


def test_an_item_that_is_killed_alone_fails_the_loop_when_the_others_have_ended(night):
    n = night(midnight_tasks(a=f"{LOOP}, retries: 3"))
    n.operate("kill", item("y"))
    assert (n["a"].state, items(n)) == ("running", "running killed running")
    n.finish_all()
    assert (n["a"].state, n["a"].reason) == ("failed", "1 of 3 items killed: y")


def test_a_lost_item_holds_a_cleanup_up_until_it_is_marked_and_marking_starts_no_item(night):
    n = night(midnight_tasks(source="", a=FROM_RESULT, clean="after: [a], run_if: all_done"))
    n.finish("source", list=["x", "y"])
    lose(n, item("x"))
    n.finish(item("y"), code=1)
    assert n.states("a", "clean") == ["lost", "waiting"]
    n.operate("rerun", "source")
    n.finish("source", list=["other"])
    n.operate("mark-success", item("x"))
    assert (n["a"].reason, running(n)) == ("1 of 2 items failed: y", ["clean"])
    n.operate("mark-success", item("y"))
    assert (n["a"].state, n["a"].attempts, running(n)) == ("succeeded", 1, ["clean"])


def test_a_rerun_of_one_item_keeps_the_list(night):
    n = night(midnight_tasks(source="", a=FROM_RESULT))
    n.finish("source", list=["x", "y"])
    n.finish_all()
    n.operate("rerun", "source")
    n.finish("source", list=["other"])
    n.operate("rerun", item("y"))
    assert items(n) == "succeeded running"


def test_a_rerun_of_a_failed_loop_and_of_one_of_its_good_items_repeats_both(night):
    n = night(midnight_tasks(a=LOOP))
    n.finish(item("x"), code=1)
    n.finish_all()
    n.operate("rerun", "a", item("z"))
    assert running(n) == ["x", "z"]


@pytest.mark.parametrize("how", ["rerun", "backfill"])
def test_a_loop_that_waits_for_its_rerun_repeats_all_items_if_its_parent_runs_again(night, how):
    n = night(midnight_tasks(source="", a=f"{LOOP}, after: [source]"))
    n.finish("source")
    n.finish(item("x"), code=1)
    n.finish_all()
    n.operate("freeze", "a")
    n.operate("rerun", "a")
    if how == "rerun":
        n.operate("rerun", "source", downstream=True)
    else:
        n.ask(Backfill(DAY, DAY))
    n.operate("unfreeze", "a")
    n.finish("source")
    assert running(n) == ["x", "y", "z"]


READS_V = "for_each: [w, x, y, z], max_parallel: 1, params: {v: '${result:source:v:-none}'}"


def next_value(n):
    """End the running item, and return the parameter `v` of the next one."""
    n.finish(*(name for name in n.running if "[" in name))
    (job,) = [job for name, (_, job) in n.executor.running.items() if "[" in name]
    return for_display(job.values["v"])


@pytest.mark.parametrize("first", [{"v": "old"}, {}], ids=["result", "default"])
@pytest.mark.parametrize(("run_if", "code"), [("all_succeeded", 0), ("all_done", 0), ("any_failed", 1)])
def test_all_items_of_one_attempt_get_the_same_results(night, run_if, code, first):
    n = night(midnight_tasks(source="", a=f"{READS_V}, run_if: {run_if}"))
    expected = first.get("v", "none")
    n.finish("source", code=code, **first)
    n.operate("rerun", "source")
    assert next_value(n) == expected
    n.finish("source", code=1, v="bad")
    assert next_value(n) == expected
    n.operate("rerun", "source")
    n.finish("source", code=code, v="new")
    n.stop_engine()
    n.start_engine()
    assert next_value(n) == expected
    assert n.workspace.instances.attempts(n["a"].key)[-1].values.get("result:source:v") == first.get("v")
    n.finish_all()
    n.operate("rerun", "a")
    assert next_value(n) == "new"


def test_a_result_that_a_deploy_adds_in_mid_loop_is_read_only_once(night):
    n = night(midnight_tasks(source="", a="for_each: [w, x, y, z], max_parallel: 1, after: [source]"))
    n.finish("source", v="old")
    n.deploy(midnight_tasks(source="", a=READS_V))
    assert next_value(n) == "old"
    n.operate("rerun", "source")
    n.stop_engine()
    n.start_engine()
    assert next_value(n) == "old"


def test_a_result_that_the_items_lack_fails_the_loop_before_it_begins(night):
    n = night(midnight_tasks(source="", a=READS_V.replace(":-none", "")))
    n.finish("source")
    assert (n.states("a"), n.running) == (["failed"], [])
    assert "${result:source:v} is missing" in n["a"].reason


@pytest.mark.parametrize(("rule", "repeated"), [("always", ["x", "y", "z"]), ("after_failure", ["x"])])
def test_all_items_obeys_the_rerun_rule(night, rule, repeated):
    n = night(midnight_tasks(a=f"{LOOP}, rerun: {rule}"))
    n.finish(item("x"), code=1)
    n.finish_all()
    n.operate("rerun", "a", all_items=True)
    assert running(n) == repeated


def test_with_rerun_never_only_an_item_that_never_started_can_be_rerun(night):
    n = night(midnight_tasks(a=f"{ONE_AT_A_TIME}, rerun: never"))
    n.operate("kill", "a")
    for name in ("a", item("x")):
        with pytest.raises(RefusedError, match="may not run twice"):
            n.operate("rerun", name)
    n.operate("rerun", item("y"))
    assert items(n) == "killed running killed"


def test_a_pause_and_a_freeze_hold_items_back_also_through_a_restart(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME))
    n.operate("freeze", item("y"))
    ask_of_node(n, "pause")
    n.finish(item("x"))
    n.stop_engine()
    n.start_engine()
    assert (n["a"].state, n.running) == ("running", [])
    ask_of_node(n, "resume")
    n.finish(item("z"))
    assert n.running == []
    n.operate("unfreeze", item("y"))
    n.finish(item("y"))
    assert n["a"].state == "succeeded"


def test_unfreezing_a_loop_of_a_paused_node_lets_its_items_run(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME))
    ask_of_node(n, "pause")
    for verb in ("kill", "rerun", "unfreeze"):
        n.operate(verb, "a")
    n.finish_all()
    assert n["a"].state == "succeeded"


def test_a_restart_keeps_the_good_items_and_a_mark_stops_the_rest(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME, child="after: [a]"))
    n.finish(item("x"))
    n.operate("rerun", "a", restart=True)
    assert items(n) == "succeeded running queued"
    n.operate("mark-success", "a")
    assert (items(n), running(n)) == ("succeeded killed killed", ["child"])


def test_a_brief_engine_kills_a_loop_and_the_engine_of_run_takes_one_over(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME, b=ONE_AT_A_TIME))
    n.stop_engine()
    n.start_engine(Role.BRIEF).finish(item("x"))
    n.operate("kill", "b")
    assert (n.running, n.states("a", "b")) == ([], ["running", "killed"])
    n.stop_engine()
    n.start_engine(Role.LIMITED).ask(Run(DAY))
    n.finish_all()
    assert n["a"].state == "succeeded"


def test_probing_a_loop_of_checks_probes_its_items(night):
    n = night(
        f"a: {{check: {{path: '${{item}}.csv'}}, schedule: daily 00:00, {LOOP}}}", "pools: {default: 1}"
    )
    n.finish(item("x"))
    n.ask(ProbeNow(n["a"].key))
    assert sorted(n.executor.hurried) == [n[item("y")].key, n[item("z")].key]


def test_a_backfill_that_is_cancelled_lets_its_running_loop_finish(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME))
    n.finish_all()
    first = DAY - timedelta(2)
    n.ask(CancelBackfill(n.ask(Backfill(first, DAY)).request))
    n.finish_all()
    assert n.executor.started[3:] == [item(value, day=first) for value in "xyz"]


def deploy_with_warnings(n, nodes):
    write_project(n.root, nodes, n._database)
    preview = n.workspace.deploys.preview()
    n.deploy(nodes)
    return preview


def test_a_running_loop_keeps_its_list_through_a_deploy_and_a_rename(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME))
    preview = deploy_with_warnings(
        n, midnight_tasks(b="for_each: [p], renamed_from: a, when: {value: '$[dd]', is: b}")
    )
    assert preview.warnings == [f"a@{DAY}T00:00 is a running loop, and keeps the list that it began with"]
    assert {"for_each: [x, y, z] → [p]", "when: none → $[dd] is 'b'"} <= set(preview.changes.changed["b"])
    n.finish_all()
    assert (n["b"].state, items(n, "b")) == ("succeeded", "succeeded succeeded succeeded")


def test_a_task_that_is_no_longer_a_loop_does_not_run_for_each_item_that_was_left(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME))
    assert (
        "its items that have not started will fail"
        in deploy_with_warnings(n, midnight_tasks(a="")).warnings[0]
    )
    n.finish_all()
    assert (n.executor.started, n["a"].state) == ([item("x")], "failed")
    with pytest.raises(RefusedError, match="no longer has for_each"):
        n.operate("rerun", item("y"))
    n.operate("rerun", "a")
    assert running(n) == ["a"]


def test_a_node_that_replaces_a_running_loop_takes_over_its_children(night):
    n = night(midnight_tasks(a=ONE_AT_A_TIME, child="after: [a]"))
    n.go_to("01:00")
    preview = deploy_with_warnings(n, midnight_tasks(b=ONE_AT_A_TIME, child="after: [b]"))
    assert "the rest will be killed" in preview.warnings[-1]
    n.finish_all()
    assert n.executor.started == [item("x"), *(item(value, "b") for value in "xyz"), n["child"].id]
    assert n[f"a@{DAY}"].state == "failed"


def test_items_and_triggered_runs_do_not_wait_for_a_clock_that_was_ahead(night):
    n = night(midnight_tasks(a=f"schedule: manual, {ONE_AT_A_TIME}"))
    n.go_to("09:00")
    n.ask(Trigger("a"))
    n.clock.at = at("01:00")
    n.tick()
    n.finish_all()
    assert len(n.executor.started) == 3


def test_a_value_that_no_database_can_store_fails_only_its_loop(night):
    n = night(midnight_tasks(source="", a=FROM_RESULT))
    n.finish("source", list=["a\0b"])
    assert "holds a NUL character" in n["a"].reason
