import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.workspace.deploys import read_deploy
from tests.projects import DAY, write_project

TOMORROW = "2026-03-11"


def times(n, node, day=DAY):
    day = n[f"{node}@{day}"].day if isinstance(day, str) else day
    return [view.id[-5:] for view in n.workspace.instances.matching(day, [node])]


def test_a_running_engine_uses_a_deploy_at_once_and_leaves_started_work_alone(night):
    n = night("a: {shell: old}\nb: {shell: old, after: [a]}")
    n.go_to("01:00")
    n.deploy("a: {shell: new}\nb: {shell: new, after: [a]}")
    n.finish("a")
    assert [job.node.task.command for _, job in n.executor.running.values()] == ["new"]
    assert [n.workspace.instances.attempts(n[name].key)[0].version for name in "ab"] == [1, 2]


def test_a_new_schedule_applies_today_unless_the_node_has_started_today(night):
    nodes = "early: {{shell: x, schedule: daily {}}}\nlate: {{shell: x, schedule: daily {}}}"
    n = night(nodes.format("01:00", "09:00"))
    n.go_to("01:00")
    n.finish("early")
    write_project(n.root, nodes.format("05:00", "08:00"))
    assert n.workspace.deploys.preview().warnings == [
        "early has run today, so its new schedule begins tomorrow"
    ]
    n.deploy(nodes.format("05:00", "08:00"))
    assert [times(n, "early"), times(n, "early", TOMORROW), times(n, "late")] == [
        ["01:00"],
        ["05:00"],
        ["08:00"],
    ]


def test_children_follow_a_parent_to_its_new_time(night):
    nodes = "a: {{shell: x, schedule: daily {}}}\nb: {{shell: x, schedule: daily 01:00, after: [a]}}"
    n = night(nodes.format("09:00"))
    n.deploy(nodes.format("04:00"))
    n.go_to("04:00")
    n.finish("a")
    assert n.states("b") == ["running"]


def test_replanning_keeps_freezes_kills_and_unlinks(night):
    nodes = "\n".join(f"{name}: {{shell: x, schedule: daily TIME, after: [p]}}" for name in ("f", "k", "u"))
    n = night(f"p: {{shell: x, schedule: daily 23:00}}\n{nodes.replace('TIME', '05:00')}")
    n.operate("freeze", "f")
    n.operate("kill", "k")
    n.operate("unlink", "u", parent=n["p"].key)
    n.deploy(f"p: {{shell: x, schedule: daily 22:00}}\n{nodes.replace('TIME', '06:00')}")
    n.go_to("06:00")
    assert (n["f"].frozen, n["k"].state, n.running) == (True, "killed", [f"u@{DAY}T06:00"])


def test_a_new_node_dry_runs_its_past_and_so_do_new_nodes_that_wait_for_it(night):
    old = "old: {shell: x, schedule: daily 12:00}"
    n = night(old)
    n.go_to("10:00")
    n.deploy("""
        old: {shell: x, schedule: daily 12:00, after: [import]}
        import: {shell: x, schedule: daily 02:00}
        publish: {shell: x, schedule: daily 11:00, after: [import]}
        alone: {shell: x, schedule: daily 11:00}
    """)
    reasons = [n[name].dry_run for name in ("import", "publish", "alone", "old", f"publish@{TOMORROW}")]
    assert reasons == ["before_deploy", "before_deploy", None, None, None]


def test_a_removed_node_finishes_what_runs_keeps_its_history_and_frees_its_children(night):
    n = night("a: {shell: x}\nb: {shell: x, after: [a]}")
    n.go_to("01:00")
    n.deploy("b: {shell: x}")
    assert n.states("a", "b") == ["running", "running"]
    n.finish_all()
    assert [view.node for view in n.workspace.instances.matching(n[f"b@{TOMORROW}"].day)] == ["b"]
    with pytest.raises(RefusedError, match="has been removed"):
        n.operate("rerun", "a")


def test_a_rerun_sees_the_same_parameters_after_a_deploy(night):
    n = night("a: {shell: x, params: {mode: old}}")
    n.go_to("01:00")
    n.finish("a", code=1)
    n.deploy("a: {shell: x, params: {mode: new, extra: added}}")
    n.operate("rerun", "a")
    ((_, job),) = n.executor.running.values()
    assert (job.values["mode"], job.values["extra"]) == ("old", "added")


def test_more_slots_are_used_at_once(night):
    n = night("a: {shell: x}\nb: {shell: x}", "pools: {default: 1}")
    n.go_to("01:00")
    n.deploy("a: {shell: x}\nb: {shell: x}", "pools: {default: 2}")
    assert n.states("a", "b") == ["running", "running"]


def test_a_deploy_previewed_before_somebody_elses_is_refused(night):
    n = night("a: {shell: x}")
    mine = read_deploy(write_project(n.root, "a: {shell: mine}"), 1)
    n.deploy("a: {shell: theirs}")
    with pytest.raises(RefusedError, match="deployed version 2 after this preview"):
        n.ask(mine)


def test_a_schedule_moved_into_the_past_still_runs_today_before_its_children(night):
    nodes = "imp: {{shell: x, schedule: daily {}}}\npub: {{shell: x, schedule: daily 23:30, after: [imp]}}"
    n = night(nodes.format("23:00"), deployed="20:00")
    write_project(n.root, nodes.format("10:00"))
    assert "imp is due at once" in n.workspace.deploys.preview().warnings[0]
    n.deploy(nodes.format("10:00"))
    assert n.running == [f"imp@{DAY}T10:00"]


@pytest.mark.parametrize(
    "edit", ["a: {shell: y}", "a: {shell: x, schedule: daily 03:00}", "b: {renamed_from: a}"]
)
def test_a_deploy_keeps_a_node_paused(night, edit):
    n = night("a: {shell: x}")
    n.operate("pause", node=n.workspace.nodes.find("a"))
    n.deploy(edit)
    n.go_to("2026-03-12T04:00")
    assert [(n[f"{edit[0]}@{day}"].state, n[f"{edit[0]}@{day}"].frozen) for day in (DAY, "2026-03-12")] == [
        ("waiting", True),
        ("waiting", True),
    ]
