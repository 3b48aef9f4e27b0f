import os
from collections import Counter
from datetime import date, timedelta
from unittest.mock import patch

import pytest
import yaml

from dawnline.core.baselines.forecast.promises import wall_time
from dawnline.core.common.clock import ManualClock
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.workspace.demo import fast_forward, open_demo
from dawnline.core.workspace.demo_history import DemoHistory
from dawnline.core.workspace.deploys import read_deploy
from dawnline.core.workspace.explanations import explain_promise
from dawnline.core.workspace.kept_promises import read_records
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.samples import copy_shop
from dawnline.core.workspace.trends import find_trends
from dawnline.core.workspace.workspace import Workspace

MONDAY = date(2026, 3, 9)


@pytest.fixture(params=[MONDAY, MONDAY + timedelta(3)], ids=["heavy Monday", "Thursday"])
def demo(request):
    """As it opens, but on a clock that the test moves."""
    with patch.dict(os.environ), open_demo(request.param) as opened:
        del os.environ["SHOP_SPEED"]
        with Workspace.open(opened.root, clock=ManualClock(opened.clock.shown)) as workspace:
            yield workspace


@pytest.mark.slow
def test_the_report_goes_from_blocked_to_alert_to_safe_for_a_user_who_takes_three_minutes(demo):
    clock, opening = demo.clock, demo.clock.at

    def go_to(minutes, hanging=()):
        fast_forward(demo.state, clock, opening + 60 * minutes, hanging)

    def operate(verb, node, **options):
        submit_request(demo.state, Operation(verb, (demo.instances.find(node).key,), **options), node)

    def report():
        return next(
            r for r in demo.baselines.board(at=clock.at).rows if r.baseline_view.name == "morning_report"
        )

    def standing():
        return report().baseline_view.status, report().key_instance.node

    assert Counter(day.status for day in report().past) == {"safe": 10, "alert": 3, "overtime": 1}
    assert {(v.imported, v.reason) for v in demo.instances.on_day(report().past[0].day) if v.attempts} == {
        (True, "simulated")
    }
    assert not any(view.imported for view in demo.instances.matching(None))
    assert standing() == ("blocked", "fetch_payments")

    tonight = explain_promise(demo.state, demo.baselines, "morning_report")
    assert (tonight.causes[0].instance.node, tonight.causes[0].cause.kind) == ("fetch_clicks", "slow")

    operate(OperationType.RERUN, "fetch_payments")
    assert standing() == ("blocked", "compare_ledger")
    copy = demo.comparisons.get(demo.instances.find("compare_ledger")).report.rows
    assert (copy.only_source > 0, next(iter(copy.by_column))) == (True, "amount")

    operate(OperationType.RERUN, "copy_to_ledger", downstream=True)
    assert standing() == ("alert", "fetch_clicks")
    events = {(event.kind, event.instance.node) for event in demo.events.on_day(None)}
    assert ("slow", "fetch_clicks") in events
    assert demo.instances.find("prices_arrived").state == "running"
    assert not list(demo.root.glob("data/landing/*/supplier_prices.csv"))
    for minutes, status in ((40, "alert"), (65, "overtime")):
        go_to(minutes, hanging=["fetch_clicks"])
        assert standing() == (status, "fetch_clicks")
    assert list(demo.root.glob("data/landing/*/supplier_prices.csv"))
    assert [each.report.passed for each in demo.comparisons.on_day(demo.overview().today)] == [True, True]

    operate(OperationType.KILL, "fetch_clicks")
    operate(OperationType.RERUN, "fetch_clicks")
    assert standing() == ("safe", "fetch_clicks")
    go_to(135)
    assert (report().baseline_view.status, report().baseline_view.finished) == ("safe", True)
    assert len(list(demo.root.glob("data/reports/*.txt"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("day", [MONDAY + timedelta(days) for days in range(7)], ids=lambda day: f"{day:%a}")
def test_the_history_has_something_for_each_screen_on_every_day_of_the_week(tmp_path, day):
    root = tmp_path / "shop"
    copy_shop(root)
    clock = ManualClock(wall_time(day, 0, "Asia/Shanghai"))
    with Workspace.open(root, clock=clock, deploy_if_new=False) as workspace:
        state = workspace.state
        settings = yaml.safe_load((root / "demo.yaml").read_bytes())["history"]
        DemoHistory(state, settings, day).store(read_deploy(root, 0))

        report, orders = read_records(state)
        assert [miss.cause.kind for miss in report.misses] == ["slow", "engine", "slot", "slow", "person"]
        assert [miss.cause.kind for miss in orders.misses] == ["check", "check"]
        last_miss = explain_promise(state, workspace.baselines, report.name, report.misses[-1].day)
        assert [view.cause.kind for view in last_miss.causes[:3]] == ["person", "slow", "engine"]

        reorder = workspace.baselines.key_path(orders.name).path[-1]
        assert f"on {day:%A}s" in reorder.timing.adjustments

        trends = {trend.node: trend for trend in find_trends(state, 30, in_process=True).trends}
        assert trends.keys() == {"build_sessions", "publish_report", "fetch_fx_rates"}
        assert trends["build_sessions"].deploy.changed_node
        assert [miss.baseline for miss in trends["publish_report"].misses] == [report.name]
