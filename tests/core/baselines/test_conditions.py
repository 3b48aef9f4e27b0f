"""The forecast uses a condition's outcome if it is known, and else its history."""

from datetime import timedelta

import pytest

from dawnline.core.model.instance import Outcome
from dawnline.core.model.requests import Trigger
from dawnline.core.model.states import State
from dawnline.core.workspace.explanations import explain_promise
from dawnline.core.workspace.kept_promises import read_records
from dawnline.core.workspace.promise_changes import baseline_warnings
from tests.core.baselines.flow_nights import (
    SETTINGS,
    clock,
    finish,
    on,
    outlook,
    play,
    play_nights,
    row,
    view,
    wait,
)
from tests.projects import DAY

BRANCHES = """
    survey: &task {shell: x, schedule: daily 01:00, expected: 10m}
    rebuild: {<<: *task, when: {value: "${result:survey:mode}", is: full}, expected: 5h}
    index: {<<: *task, after: [rebuild]}
    top_up: {<<: *task, when: {value: "${result:survey:mode}", is_not: full}}
    publish: {<<: *task, after: [index, top_up], run_if: none_failed}
"""
CLEANUP = """
    load: &task {shell: x, schedule: daily 01:00, expected: 10m}
    clean: {<<: *task, after: [load]}
    tidy: {<<: *task, after: [clean], run_if: all_done}
    publish: {<<: *task, after: [tidy]}
"""
MINUTES = {"rebuild": 300}
FULL = {"mode": "full"}
QUICK = {"mode": "quick"}


def test_with_no_history_every_branch_is_assumed_to_run(night):
    assert outlook(night(BRANCHES, SETTINGS)) == ("overtime", "06:30")


@pytest.mark.slow
def test_a_rare_long_branch_shows_in_the_odds_until_its_outcome_is_known(night):
    n = night(BRANCHES, SETTINGS)
    play_nights(n, MINUTES, [QUICK, FULL, QUICK, QUICK, QUICK])
    before = view(n)
    assert (before.status, clock(before.estimate), clock(before.finish_range.p90)) == (
        "safe",
        "01:30",
        "06:30",
    )
    assert before.chance_late == pytest.approx(0.2, abs=0.02)
    assert clock(before.pessimistic) == "06:30"
    path = n.workspace.baselines.key_path("m", whole=True, with_advice=True)
    assert [bar.instance.node for bar in path.path] == ["survey", "top_up", "publish"]
    remarks = {bar.instance.node: bar.timing.adjustments for bar in path.scope}
    assert remarks["rebuild"] == "its condition held on 20% of recent days"
    assert remarks["index"] == "forecast to be skipped"
    with n.workspace.state.snapshot() as snapshot:
        assert baseline_warnings(snapshot, snapshot.catalog.project, snapshot.now) == []

    n.go_to(on(5, "01:00"))
    wait(n, 10)
    finish(n, "survey", **FULL)
    assert outlook(n) == ("overtime", "06:30")
    play(n, MINUTES)
    # The outcome does not leak into a forecast for an earlier time.
    assert outlook(n, at=on(5, "01:05")) == ("safe", "01:30")
    assert outlook(n, at=on(5, "01:15")) == ("overtime", "06:30")
    assert view(n, at=on(4, "01:05")).chance_late == pytest.approx(0.2, abs=0.11)
    largest = explain_promise(n.workspace.state, n.workspace.baselines, "m").causes[0]
    assert (largest.instance.node, largest.cause.kind) == ("rebuild", "schedule")


@pytest.mark.parametrize(
    ("mode", "expected"), [("full", ("overtime", "07:20")), ("quick", ("safe", "02:10"))]
)
def test_a_result_that_exists_decides_a_branch_that_is_not_due(night, mode, expected):
    n = night(BRANCHES.replace("expected: 5h", "expected: 5h, schedule: daily 02:00"), SETTINGS)
    n.go_to("01:00")
    wait(n, 10)
    finish(n, "survey", mode=mode)
    assert outlook(n) == expected


def test_a_result_that_is_missing_blocks_before_the_branch_is_due(night):
    n = night(BRANCHES.replace("expected: 5h", "schedule: daily 02:00"), SETTINGS)
    n.go_to("01:00")
    finish(n, "survey")
    assert "rebuild@2026-03-10T02:00 will not be able to start: ${result:survey:mode} is missing" in (
        " ".join(view(n).reasons)
    )


def test_a_node_that_was_always_skipped_is_unknown_only_when_it_runs(night):
    n = night(BRANCHES.replace(", expected: 5h", "").replace(", expected: 10m", ""), SETTINGS)
    play_nights(n, {}, [QUICK])
    assert outlook(n) == ("safe", "01:30")
    n.go_to(on(1, "01:00"))
    finish(n, "survey", **FULL)
    assert (view(n).status, view(n).unknown) == ("unknown", ["rebuild", "index"])


def test_a_branch_that_is_newer_than_the_other_is_not_assumed_skipped_with_it(night):
    n = night(BRANCHES.replace("is_not: full}", "is_not: full}, valid_from: 2026-03-11"), SETTINGS)
    play_nights(n, {"rebuild": 30}, [QUICK, FULL])
    # Tonight repeats either day. On the first, `top_up` runs although it has never run.
    assert clock(view(n, day=DAY + timedelta(2)).finish_range.p10) == "01:30"


def test_a_condition_on_the_date_is_known_and_a_baseline_of_skipped_nodes_is_empty(night):
    nodes = "publish: {shell: x, schedule: daily 01:00, expected: 6h, when: {value: '$[dd]', is: '11'}}"
    n = night(nodes, SETTINGS)
    assert outlook(n) == ("empty", None)
    assert outlook(n, day=DAY + timedelta(1)) == ("overtime", "07:00")
    n.go_to("01:00")
    assert (n.review(), outlook(n)) == ([], ("empty", None))
    n.go_to(on(1, "00:30"))
    assert row(n).past[-1].status == "empty"
    assert read_records(n.workspace.state)[0].results == []


def test_a_condition_on_the_environment_is_not_taken_from_this_process(night, monkeypatch):
    monkeypatch.setenv("MODE", "quick")
    nodes = "publish: {shell: x, schedule: daily 01:00, expected: 6h, when: {value: '${env:MODE}', is: full}}"
    assert outlook(night(nodes, SETTINGS)) == ("overtime", "07:00")


def test_a_skip_that_is_decided_late_does_not_turn_a_miss_into_a_kept_promise(night):
    nodes = BRANCHES + "    early: *task"
    n = night(nodes, SETTINGS.replace("[publish]", "[early, rebuild]"))
    n.go_to("01:00")
    finish(n, "early")
    n.go_to("07:00")
    finish(n, "survey", **QUICK)
    assert outlook(n) == ("overtime", "07:00")


def test_a_node_that_needs_a_failure_is_not_expected_to_run(night):
    nodes = """
        load: &task {shell: x, schedule: daily 01:00, expected: 10m}
        rescue: {shell: x, schedule: daily 01:00, after: [load], run_if: any_failed}
        publish: {<<: *task, after: [load, rescue], run_if: none_failed}
    """
    assert outlook(night(nodes, SETTINGS)) == ("safe", "01:20")


@pytest.mark.parametrize("is_reviewed", [True, False])
def test_a_promise_is_not_kept_while_a_failure_stands_above_its_cleanup(night, is_reviewed):
    n = night(CLEANUP, SETTINGS)
    n.go_to("01:00")
    finish(n, "load", code=1)
    play(n, {})
    assert n.states("load", "clean", "tidy", "publish") == ["failed", "waiting", "succeeded", "succeeded"]
    assert (outlook(n), view(n).key_instance.short_name) == (("blocked", "01:40"), "load")
    if is_reviewed:
        (alert,) = n.review()
        assert "load@2026-03-10T01:00 failed" in alert.title
        assert "m is blocked" in alert.title
    n.go_to("07:00")
    (result,) = read_records(n.workspace.state)[0].results
    assert (result.finished, result.cause_id) == (None, "load@2026-03-10T01:00")

    n.operate("rerun", "load")
    assert outlook(n) == ("overtime", "07:20")
    play(n, {})
    if is_reviewed:
        assert "m has finished, 1h20m late" in n.review()[0].title.replace("1h 20m", "1h20m")
    assert (outlook(n), view(n).finished) == (("overtime", "07:20"), True)
    assert outlook(n, at=on(0, "03:00")) == ("blocked", "03:20")
    assert [bar.instance.node for bar in n.workspace.baselines.key_path("m").path] == ["load", "clean"]
    (result,) = read_records(n.workspace.state)[0].results
    assert (clock(result.finished), result.cause_id) == ("07:20", "load@2026-03-10T01:00")
    n.go_to(on(1, "00:30"))
    assert (row(n).past[-1].status, clock(row(n).past[-1].finished)) == ("overtime", "07:20")


LATE_CLEANUP = CLEANUP.replace("run_if: all_done", "run_if: all_done, schedule: daily 02:00")


@pytest.mark.parametrize("how", ["marked", "failed in a rerun"])
@pytest.mark.parametrize(("fix", "finished"), [("rerun", "07:10"), ("mark-success", "07:00")])
def test_a_failure_stands_although_the_node_below_it_has_succeeded(night, how, fix, finished):
    n = night(LATE_CLEANUP, SETTINGS)
    n.go_to("01:00")
    if how == "failed in a rerun":
        play(n, {})
        n.operate("rerun", "load")
    finish(n, "load", code=1)
    if how == "marked":
        n.operate("mark-success", "clean")
    for time in ("01:30", "02:00", "03:00"):
        n.go_to(time)
        play(n, {})
        n.review()
        assert (view(n).status, view(n).key_instance.short_name) == ("blocked", "load"), time
    assert n.states("load", "clean", "tidy", "publish") == ["failed", *["succeeded"] * 3]
    n.go_to("07:00")
    assert [each.finished for each in read_records(n.workspace.state)[0].results] == [None]
    n.operate(fix, "load")
    play(n, {})
    assert (outlook(n), view(n).finished) == (("overtime", finished), True)
    assert outlook(n, at=on(0, "03:00"))[0] == "blocked"
    n.go_to(on(1, "00:30"))
    assert (row(n).past[-1].status, clock(row(n).past[-1].finished)) == ("overtime", finished)


def test_a_rerun_of_a_distant_ancestor_after_the_cleanup_does_not_delay_the_promise(night):
    n = night(CLEANUP, SETTINGS)
    for time, name in (("01:00", ""), ("01:10", "load"), ("01:20", "clean"), ("01:30", "tidy")):
        n.go_to(time)
        finish(n, name)
    n.operate("rerun", "load")
    play(n, {"load": 600})
    assert outlook(n) == ("safe", "01:40")


def test_a_cleanup_waits_for_a_distant_ancestor_that_runs_again(night):
    n = night(LATE_CLEANUP, SETTINGS)
    n.go_to("01:00")
    play(n, {})
    n.go_to("01:55")
    n.operate("rerun", "load")
    assert outlook(n) == ("safe", "02:25")
    n.executor.end(n["load"].id, Outcome(State.LOST, n.clock.now(), reason="its worker died"))
    n.go_to("02:10")
    assert n.states("tidy") == ["waiting"]
    assert (outlook(n), view(n).key_instance.short_name) == (("blocked", "02:40"), "load")


def test_a_failure_in_a_rerun_does_not_undo_a_kept_promise(night):
    n = night(CLEANUP, SETTINGS)
    n.go_to("01:00")
    play(n, {})
    n.operate("rerun", "clean")
    finish(n, "clean", code=1)
    assert (outlook(n), view(n).finished) == (("safe", "01:40"), True)


TRIGGERED = """
    publish: {shell: x, schedule: daily 01:00, expected: 10m}
    big: {shell: x, schedule: manual, expected: 5h30m, notify: [c]}
"""


def test_a_triggered_run_competes_for_slots_and_its_failure_is_reported(night):
    n = night(TRIGGERED, SETTINGS.replace("default: 4", "default: 1"))
    n.go_to("00:30")
    n.ask(Trigger("big"))
    (name,) = n.running
    assert outlook(n) == ("overtime", "06:10")
    n.go_to("02:00")
    assert outlook(n) == ("overtime", "06:10")
    assert view(n).reasons == ()
    assert n.workspace.baselines.key_path("m", with_advice=True).advice[0].kind == "add_slots"
    n.finish(name, code=1)
    assert f"{name} failed" in n.review()[0].title
    assert [each.id for each in n.workspace.baselines.board().other_failures] == [name]
    play(n, {})
    assert outlook(n, at=on(0, "00:20")) == ("safe", "01:10")
    assert outlook(n, at=on(0, "00:40")) == ("overtime", "06:10")
    largest = explain_promise(n.workspace.state, n.workspace.baselines, "m").causes[0]
    assert (largest.cause.kind, largest.remark) == ("slot", f"{name} held it longest")


def test_a_triggered_run_is_no_member_and_no_usual_duration(night):
    n = night(TRIGGERED, SETTINGS)
    n.ask(Trigger("publish"))
    play(n, {"publish": 30})
    n.ask(Trigger("publish"))
    n.finish(*n.running, code=1)
    assert (outlook(n), view(n).total) == (("safe", "01:10"), 1)
