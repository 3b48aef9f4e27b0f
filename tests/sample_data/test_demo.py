import os
from collections import Counter
from unittest.mock import patch

import pytest

from dawnline.core.common.clock import ManualClock
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.workspace.demo import fast_forward, open_demo
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.workspace import Workspace


@pytest.fixture
def demo():
    """As it opens, but on a clock that the test moves."""
    with patch.dict(os.environ), open_demo() as opened:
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
    for minutes, status in ((40, "alert"), (60, "overtime")):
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
