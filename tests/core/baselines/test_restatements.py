"""The first finish of a promise stands. A later one is a restatement."""

from datetime import timedelta
from urllib.request import urlopen

import pytest

from dawnline.core.model.requests import Backfill, Run, Selection
from dawnline.core.workspace.metrics import serving_metrics
from tests.projects import DAY, at

NODES = """
    load: {shell: x, schedule: daily 01:00, expected: 1h}
    report: {shell: x, schedule: daily 01:00, expected: 1h, after: [load]}
"""
TOMORROW = DAY + timedelta(days=1)


def settings(committed="06:00", nodes="report"):
    return f"""
        channels: {{c: 'json://127.0.0.1:9'}}
        baselines: {{m: {{nodes: [{nodes}], committed: '{committed}', notify: [c]}}}}
    """


def finished_night(night, committed="06:00"):
    """`report` finishes at 03:00, and then it is 15:00. Nothing has reviewed the baseline."""
    n = night(NODES, settings(committed))
    n.go_to("01:00")
    for time, node in (("02:00", "load"), ("03:00", "report")):
        n.go_to(time)
        n.finish(node)
    n.go_to("15:00")
    return n


def baseline_view(n, day=DAY, time=None):
    (row,) = n.workspace.baselines.board(day, time and at(time)).rows
    return row.baseline_view


def record(n):
    found = baseline_view(n)
    return found.status, found.finished and found.estimate, found.committed


KEPT = ("safe", at("03:00"), at("06:00"))


@pytest.mark.slow
@pytest.mark.parametrize("reviewed", [True, False])
def test_a_kept_promise_stays_kept_through_a_rerun(night, reviewed):
    n = finished_night(night)
    if reviewed:
        n.review()
    n.operate("rerun", "load", downstream=True)
    assert record(n) == KEPT
    assert baseline_view(n).restatement == "being restated, estimate 17:00"
    assert n.review() == []

    n.go_to("15:30")
    n.finish_all()
    assert record(n) == KEPT
    assert (baseline_view(n).restated, baseline_view(n).restating) == (at("15:30"), None)

    n.operate("rerun", "report")
    assert baseline_view(n).restated == at("15:30")
    n.go_to("16:00")
    n.finish_all()
    n.review()
    n.go_to("2026-03-11T00:30")
    (row,) = n.workspace.baselines.board().rows
    assert (record(n), baseline_view(n).restated) == (KEPT, at("16:00"))
    assert (row.past[-1].status, row.usual_finish) == ("safe", at("2026-03-11T03:00"))


def test_a_rerun_that_fails_is_an_error_but_not_a_late_baseline(night):
    n = finished_night(night)
    n.operate("rerun", "report")
    n.finish("report", code=1)
    (alert,) = n.review()
    assert record(n) == KEPT
    assert baseline_view(n).restatement == f"being restated, but held by {n['report'].id}"
    assert "late" not in alert.title
    assert "finished 03:00 (3h early), being restated" in alert.body
    assert [event.kind for event in n.workspace.events.on_day(None)] == ["error"]

    n.go_to("15:10")
    n.operate("mark-success", "report")
    assert (record(n), baseline_view(n).restated) == (KEPT, at("15:10"))
    (recovery,) = n.review()
    assert "restated at 15:10" in recovery.body


def test_a_backfill_of_today_is_a_restatement(night):
    n = finished_night(night)
    n.ask(Backfill(DAY, DAY))
    assert record(n) == KEPT
    n.finish_all()
    assert (record(n), baseline_view(n).restated) == (KEPT, at("15:00"))


@pytest.mark.slow
def test_the_metrics_go_by_the_first_finish_and_show_the_restatement(night):
    n = finished_night(night)
    n.operate("rerun", "report")

    def metrics():
        with (
            serving_metrics(n.workspace, "127.0.0.1", 0) as port,
            urlopen(f"http://127.0.0.1:{port}") as page,
        ):
            lines = (line.rpartition(" ") for line in page.read().decode().splitlines() if line[0] != "#")
            return {name.removeprefix("dawnline_baseline_"): float(value) for name, _, value in lines}

    kept = {'status{baseline="m",status="safe"}': 1, 'margin_seconds{baseline="m"}': 3 * 3600}
    assert metrics().items() >= {**kept, 'restating{baseline="m"}': 1}.items()
    n.finish_all()
    restated = {'restating{baseline="m"}': 0, 'restated_timestamp_seconds{baseline="m"}': at("15:00")}
    assert metrics().items() >= (kept | restated).items()


def test_a_rerun_of_a_check_does_not_move_the_time_at_which_it_usually_passes(night):
    n = night("report: {check: {path: f}, schedule: daily 01:00}", settings())
    n.go_to("01:00")
    n.go_to("02:00")
    n.finish_all()
    n.go_to("15:00")
    n.operate("rerun", "report")
    n.finish_all()
    assert baseline_view(n, TOMORROW).estimate == at("2026-03-11T02:00")


def test_a_missed_promise_keeps_its_first_finish(night):
    n = finished_night(night, "02:30")
    n.operate("rerun", "report")
    n.finish_all()
    n.deploy(NODES, settings("23:00"))
    n.review()
    assert record(n) == ("overtime", at("03:00"), at("02:30"))


def test_a_rerun_with_no_engine_loses_no_finish(night):
    n = finished_night(night)
    n.stop_engine()
    n.operate("rerun", "report")
    assert record(n) == KEPT
    assert baseline_view(n).restatement == "being restated, but no engine is alive"


def test_a_finish_by_mark_success_stands(night):
    n = night(NODES, settings())
    n.go_to("03:00")
    n.operate("mark-success", "report")
    n.go_to("15:00")
    n.operate("rerun", "report")
    n.finish_all()
    assert (record(n), baseline_view(n).restated) == (KEPT, at("15:00"))


@pytest.mark.parametrize(
    ("nodes", "new_settings"),
    [
        (NODES, settings("02:00")),
        (NODES, settings(nodes="load")),
        (NODES + "    late: {shell: x, schedule: daily 20:00}", settings(nodes="report, late")),
        (NODES.replace("report", "summary"), settings(nodes="summary")),
        (NODES.replace("report: {", "summary: {renamed_from: report, "), settings(nodes="summary")),
        (NODES.replace("[load]", "[load, hand]") + "    hand: {shell: x, schedule: manual}", settings()),
    ],
    ids=["earlier time", "other node", "added node", "renamed node", "renamed_from", "added parent"],
)
def test_a_deploy_does_not_change_a_finished_promise(night, nodes, new_settings):
    n = finished_night(night)
    n.deploy(nodes, new_settings)
    assert record(n) == KEPT
    assert not [alert for alert in n.review() if "late" in alert.title]
    n.go_to("2026-03-11T00:30")
    assert record(n) == KEPT
    assert n.workspace.baselines.board(TOMORROW).rows[0].past[-1].status == "safe"


@pytest.mark.parametrize("new_settings", [settings("23:00"), settings(nodes="load")], ids=["time", "nodes"])
def test_a_deploy_does_not_undo_a_miss(night, new_settings):
    n = night(NODES, settings())
    n.go_to("01:00")
    n.finish("load")
    n.go_to("07:00")
    n.deploy(NODES, new_settings)
    n.review()
    n.finish_all()
    assert record(n) == ("overtime", at("07:00"), at("06:00"))


def test_a_time_that_was_already_over_when_it_was_deployed_can_be_corrected(night):
    n = night(NODES, settings("23:00"))
    n.go_to("01:00")
    for committed, status in (("00:30", "overtime"), ("23:00", "safe")):
        n.deploy(NODES, settings(committed))
        n.review()
        assert baseline_view(n).status == status


def test_each_hourly_cycle_keeps_its_own_first_finish(night):
    nodes = "report: {shell: x, schedule: hourly :10, expected: 5m}"
    n = night(nodes, settings(":40"))
    for time in ("00:10", "01:10"):
        n.go_to(time)
        n.finish_all()
    n.operate("rerun", f"report@{DAY}T00:10")
    n.finish_all()
    n.deploy(nodes, settings().replace("'06:00'", "{5: ':40'}"))
    cycles = [row.baseline_view for row in n.workspace.baselines.board().rows if row.baseline_view.finished]
    assert [(each.status, each.estimate, each.restated) for each in cycles] == [
        ("safe", at("00:10"), at("01:10")),
        ("safe", at("01:10"), None),
    ]


def test_a_past_time_knows_only_the_finishes_before_it(night):
    n = finished_night(night)
    n.operate("rerun", "report")
    n.go_to("15:30")
    n.finish_all()
    n.review()
    views = [baseline_view(n, DAY, time) for time in ("02:30", "12:00", "15:10", "16:00")]
    assert [(each.status, each.finished, bool(each.restating), each.restated) for each in views] == [
        ("safe", False, False, None),
        ("safe", True, False, None),
        ("safe", True, True, None),
        ("safe", True, False, at("15:30")),
    ]


@pytest.mark.parametrize("member", ["report", "ready"])
def test_skipped_instances_make_no_finish(night, member):
    nodes = """
        report: {shell: x, schedule: daily 01:00, catchup: none}
        ready: {schedule: daily 03:00, after: [report]}
    """
    n = night(nodes, settings(nodes=member))
    n.stop_engine()
    n.clock.at = at("02:00")
    n.start_engine().go_to("03:00")
    n.review()
    assert n.states("report", "ready") == ["succeeded", "succeeded"]
    assert baseline_view(n).status == "empty"
    assert n.workspace.baselines.board(TOMORROW).rows[0].past[-1].status == "empty"

    n.go_to("15:00")
    n.ask(Backfill(DAY, DAY))
    n.finish_all()
    assert (record(n), baseline_view(n).restated) == (("overtime", at("15:00"), at("06:00")), None)


def test_a_day_of_which_only_one_node_was_run_has_not_finished(night):
    n = night(NODES, settings(nodes="load, report"))
    day = DAY - timedelta(days=9)
    n.ask(Run(day, Selection(("load",))))
    n.finish_all()
    n.operate("rerun", f"load@{day}")
    assert not baseline_view(n, day).finished


def test_a_virtual_node_has_not_finished_on_a_day_that_never_ran(night):
    n = night("report: {schedule: daily 01:00, previous: [self]}", settings())
    n.ask(Run(DAY - timedelta(days=2)))
    rows = n.workspace.baselines.board(DAY - timedelta(days=1)).rows
    assert not any(row.baseline_view.finished for row in rows)
    assert baseline_view(n, DAY - timedelta(days=2)).finished
