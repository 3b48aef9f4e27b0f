"""Deploys that rename or replace a node whose work has not finished."""

from datetime import timedelta

import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.model.requests import Backfill
from tests.projects import DAY, write_project

TOMORROW = DAY + timedelta(1)
OLD = """
    load: {shell: load, schedule: daily 01:00}
    report: {shell: report, schedule: daily 02:00, after: [load]}
"""
NEW = OLD.replace("load:", "load_orders:").replace("[load]", "[load_orders]")
RENAMED = NEW.replace("shell: load,", "shell: load, renamed_from: load,")


def running(n):
    return sorted(name.split("@")[0] for name in n.running)


def failed_load(night, nodes=OLD, settings=""):
    n = night(nodes, settings)
    n.go_to("03:00")
    n.finish("load", code=1)
    return n


def preview(n, nodes, settings=""):
    before = (n.root / "dawnline.yaml").read_text()
    write_project(n.root, nodes)
    (n.root / "dawnline.yaml").write_text(before + settings)
    return n.workspace.deploys.preview()


def test_a_node_that_replaces_a_failed_parent_really_runs_before_the_child(night):
    n = failed_load(night)
    shown = preview(n, NEW)
    assert shown.today == {"load_orders": "runs today"}
    assert shown.warnings == [
        f"load_orders takes over from load@{DAY}T01:00 (failed). It runs today, and its children wait for it."
        " If this is a rename, add `renamed_from: load` to keep its state and history"
    ]
    n.deploy(NEW)
    assert (running(n), n["load_orders"].dry_run, n["report"].state) == (["load_orders"], None, "waiting")
    n.finish("load_orders")
    assert running(n) == ["report"]


def test_a_node_that_replaces_a_waiting_parent_waits_in_its_place(night):
    gate = "\n    gate: {shell: x, schedule: daily 00:30}"
    n = night(OLD.replace("01:00}", "01:00, after: [gate]}") + gate)
    n.go_to("03:00")
    n.deploy(NEW.replace("01:00}", "01:00, after: [gate]}") + gate)
    n.finish("gate")
    assert running(n) == ["load_orders"]


def test_a_node_that_replaces_a_finished_parent_is_skipped_so_nothing_runs_twice(night):
    n = night(OLD)
    n.go_to("01:30")
    n.finish("load")
    shown = preview(n, NEW)
    assert (shown.today, shown.warnings) == ({"load_orders": "is skipped today"}, [])
    n.deploy(NEW)
    n.go_to("02:00")
    assert (running(n), n["load_orders"].dry_run) == (["report"], "before_deploy")


def test_an_output_that_moves_makes_its_new_producer_real(night):
    n = failed_load(night, "load: {shell: x, outputs: [orders]}")
    n.deploy("""
        fill: {shell: y, outputs: [orders]}
        other: {shell: z}
        below: {shell: z, schedule: daily 04:00, after: fill}
    """)
    assert running(n) == ["fill"]
    assert [n[name].dry_run for name in ("other", "below")] == ["before_deploy", None]


def test_a_baseline_that_moves_makes_its_new_node_real(night):
    baseline = "baselines: {{morning: {{nodes: [{}], committed: '06:00'}}}}"
    n = failed_load(night, "load: {shell: x}", baseline.format("load"))
    n.deploy("fill: {shell: y}", baseline.format("fill"))
    assert running(n) == ["fill"]


@pytest.mark.parametrize(("code", "expected"), [(1, "load_v2"), (0, "report_v2")])
def test_a_whole_chain_that_is_renamed_goes_on_where_it_stopped(night, code, expected):
    chain = """
        load{0}: {{shell: load{0}, schedule: daily 01:00}}
        report{0}: {{shell: report{0}, schedule: daily 02:00, after: [load{0}]}}
        publish: {{shell: publish, schedule: daily 02:00, after: [report{0}]}}
    """
    n = night(chain.format(""))
    n.operate("kill", "report")
    n.go_to("03:00")
    n.finish("load", code=code)
    n.deploy(chain.format("_v2"))
    assert running(n) == [expected]


def test_every_step_of_a_node_that_is_split_runs(night):
    extract = "\n    extract: {shell: e, schedule: daily 00:30}"
    n = night(OLD.replace("01:00}", "01:00, after: [extract]}") + extract)
    n.go_to("03:00")
    n.finish("extract")
    n.finish("load", code=1)
    n.deploy(f"""
    stage: {{shell: a, after: [extract]}}
    merge: {{shell: b, after: [stage]}}
    report: {{shell: report, schedule: daily 02:00, after: [merge]}}{extract}
    """)
    n.finish_all()
    assert [name.split("@")[0] for name in n.executor.started[2:]] == ["stage", "merge", "report"]


def test_of_two_renamed_parents_only_the_unfinished_one_runs_again(night):
    nodes = "a{0}: {{shell: a}}\nb{0}: {{shell: b}}\nreport: {{shell: r, after: [a{0}, b{0}]}}"
    n = night(nodes.format(""))
    n.go_to("03:00")
    n.finish("a")
    n.finish("b", code=1)
    n.deploy(nodes.format("2"))
    assert running(n) == ["b2"]


def test_of_an_hourly_node_only_the_unfinished_hours_run_again(night):
    n = night(OLD.replace("daily 01:00", "hourly"))
    n.go_to("02:30")
    n.finish(f"load@{DAY}T00:00", f"load@{DAY}T02:00")
    n.finish(f"load@{DAY}T01:00", code=1)
    hourly = NEW.replace("daily 01:00", "hourly :05")
    assert preview(n, hourly).today == {"load_orders": "runs today, except for 2 of its 24 instances"}
    n.deploy(hourly)
    assert n.running == [f"load_orders@{DAY}T01:05"]


def test_a_rename_in_two_deploys_releases_no_child(night):
    n = failed_load(night)
    n.deploy(OLD + "    load_orders: {shell: load, schedule: daily 01:00}")
    assert n["load_orders"].state == "succeeded"
    n.deploy(NEW)
    assert running(n) == ["load_orders"]


def test_a_child_of_an_earlier_day_waits_too_but_old_failures_stay_as_they_are(night):
    n = failed_load(night)
    n.operate("kill", "report")
    for day in (TOMORROW, TOMORROW + timedelta(1)):
        n.go_to(f"{day}T03:00")
        n.finish("load", code=1)
    n.deploy(NEW)
    assert sorted(n.running) == [f"load_orders@{day}T01:00" for day in (TOMORROW, TOMORROW + timedelta(1))]


def test_a_node_that_follows_itself_keeps_its_order_across_the_rename(night):
    n = failed_load(night, "load: {shell: x, previous: self, outputs: [orders]}")
    n.go_to(f"{TOMORROW}T03:00")
    n.deploy("fill: {shell: x, previous: self, outputs: [orders]}")
    assert [name[:15] for name in n.running] == [f"fill@{DAY}"]


def test_a_child_that_is_being_rerun_waits_for_the_new_parent(night):
    n = night(OLD)
    n.go_to("03:00")
    n.finish_all()
    n.operate("rerun", "load", downstream=True)
    n.finish("load", code=1)
    n.deploy(NEW)
    assert running(n) == ["load_orders"]
    n.finish("load_orders")
    assert running(n) == ["report"]


def test_a_renamed_manual_parent_still_holds_an_earlier_day(night):
    n = night(OLD.replace("daily 01:00", "manual"))
    n.go_to(f"{TOMORROW}T03:00")
    n.deploy(NEW.replace("daily 01:00", "manual"))
    assert n.running == []
    assert n.why(f"report@{DAY}") == [(f"load_orders@{DAY}T00:00", "missing")]


def test_a_freeze_holds_the_node_that_takes_over(night):
    n = night(OLD)
    n.operate("freeze", "load")
    n.go_to("03:00")
    assert "It is frozen today" in preview(n, NEW).warnings[0]
    n.deploy(NEW)
    assert (n.running, n["load_orders"].frozen, n["load_orders"].dry_run) == ([], True, None)


def test_a_backfill_goes_on_with_the_new_node(night):
    n = night(OLD)
    n.ask(Backfill(DAY - timedelta(3), DAY - timedelta(2)))
    n.finish(*n.running)
    n.deploy(NEW)
    n.finish_all()
    assert [name.split("T")[0] for name in n.executor.started] == [
        f"load@{DAY - timedelta(3)}",
        f"report@{DAY - timedelta(3)}",
        f"load_orders@{DAY - timedelta(2)}",
        f"report@{DAY - timedelta(2)}",
    ]


def test_the_preview_names_a_child_that_a_removed_edge_releases(night):
    n = failed_load(night)
    assert preview(n, "report: {shell: report, schedule: daily 02:00}").warnings == [
        f"report@{DAY}T02:00 stops waiting for load@{DAY}T01:00 (failed)"
    ]


def test_renamed_from_keeps_the_state_and_the_history(night):
    n = failed_load(night)
    shown = preview(n, RENAMED)
    assert (shown.renamed, shown.changes.added, shown.changes.removed) == ({"load": "load_orders"}, [], [])
    assert (shown.warnings, shown.changes.edges_added) == ([], [])
    n.deploy(RENAMED)
    assert (n.running, n.states("load_orders", "report")) == ([], ["failed", "waiting"])
    n.operate("rerun", "load_orders")
    n.finish("load_orders")
    assert [each.exit_code for each in n.workspace.instances.attempts(n["load_orders"].key)] == [1, 0]
    assert running(n) == ["report"]
    n.deploy(NEW)  # the key may go once it has been deployed
    assert n["load_orders"].attempts == 2


def test_renamed_from_leaves_a_running_task_alone_and_a_rollback_undoes_it(night):
    n = night(OLD)
    n.go_to("03:00")
    n.deploy(RENAMED)
    n.stop_engine()
    n.start_engine()
    assert (len(n.executor.started), n["load_orders"].state) == (1, "running")
    n.ask(n.workspace.deploys.preview_rollback(1).deploy)
    n.finish("load")
    assert (n["load"].attempts, running(n)) == (1, ["report"])


def test_renamed_from_may_take_the_name_of_a_removed_node(night):
    n = failed_load(night, OLD + "    load_orders: {}")
    n.deploy(OLD)
    n.deploy(RENAMED)
    assert n["load_orders"].state == "failed"


def test_the_preview_warns_of_a_renamed_from_that_does_nothing(night):
    n = night(OLD)
    typo = RENAMED.replace("from: load", "from: laod")
    assert "unknown node 'laod'; did you mean 'load'?" in preview(n, typo).warnings[-1]
    n.deploy(NEW)
    assert "renamed_from has no effect" in preview(n, RENAMED).warnings[-1]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("a: {}\nb: {renamed_from: A}", "main.yaml:3: renamed_from: 'A' is still a node"),
        (
            "b: {renamed_from: a}\nc: {renamed_from: a}",
            "main.yaml:3: renamed_from: 'b' is renamed from 'a' too",
        ),
    ],
)
def test_a_renamed_from_that_is_ambiguous_is_a_mistake(night, nodes, cause):
    with pytest.raises(ProjectError, match=cause):
        night(nodes)


def test_the_preview_names_unfinished_work_that_no_new_node_takes_over(night):
    n = failed_load(night, "load: {shell: x, schedule: daily 01:00}")
    [warning] = preview(n, "fill: {shell: x, schedule: daily 01:00}").warnings
    assert warning.startswith(f"load@{DAY}T01:00 (failed) is removed, and no node takes it over.")


def test_the_preview_of_a_rollback_says_that_a_node_comes_back_as_it_was(night):
    n = failed_load(night)
    n.deploy(NEW)
    assert n.workspace.deploys.preview_rollback(1).today == {"load": "keeps what it had today (failed)"}


def test_the_key_path_shows_no_wait_from_before_the_new_node_existed(night):
    baseline = "baselines: {morning: {nodes: [report], committed: '06:00'}}"
    n = failed_load(night, OLD, baseline)
    n.deploy(NEW, baseline)
    n.go_to("03:10")
    first = n.workspace.baselines.key_path("morning").path[0]
    assert [span.kind for span in first.timing.spans] == ["running"]
