"""The worked examples in docs/baselines.md give what the page says, with a real engine and forecast."""

from datetime import timedelta

import pytest

from tests.docs.manual import DOCS, prose_of, rows_under
from tests.projects import DAY, at

PAGE = DOCS / "baselines.md"
TEXT = " ".join(prose_of(PAGE).split())
BASELINE = "baselines: {morning: {nodes: [daily_report], committed: '06:00', margin: 30m}}"
CHAIN = """
    fetch_orders: {shell: x, schedule: daily 03:00, expected: 1h}
    clean_orders: {shell: x, schedule: daily 03:00, expected: 30m, after: [fetch_orders]}
    daily_report: {shell: x, schedule: daily 03:00, expected: 20m, after: [clean_orders]}
"""


def forecast(night):
    return night.workspace.baselines.key_path("morning", whole=True)


def finish_at(night, time, node):
    night.go_to(time)
    night.finish(node)


def night_with_history(night, nodes, minutes):
    """Every node starts at 04:00, and has taken these minutes on earlier days. It is 04:00 on DAY."""
    starts = [f"{DAY - timedelta(days=ago)}T04:00" for ago in range(len(minutes), 0, -1)]
    made = night(
        "\n".join(f"{node}: {{shell: x, schedule: daily 04:00}}" for node in nodes),
        f"pools: {{default: {len(nodes)}}}\n{BASELINE}",
        deployed=starts[0].replace("T04", "T00"),
    )
    for start, taken in zip(starts, minutes, strict=True):
        made.go_to(start)
        made.go_to(at(start) + taken * 60)
        made.finish_all()
    made.go_to("04:00")
    return made


def test_a_rerun_parent_leaves_the_scope(night):
    made = night(CHAIN, BASELINE)
    made.go_to("03:00")
    steps = [
        lambda: made.finish("fetch_orders"),
        lambda: made.finish("clean_orders"),
        lambda: made.operate("rerun", "clean_orders"),
    ]
    for step, (time, _, in_scope, estimate) in zip(steps, rows_under(PAGE, "Time"), strict=True):
        made.go_to(time)
        step()
        found = forecast(made)
        expected = {"daily_report"}
        if in_scope == "All three":
            expected |= {"fetch_orders", "clean_orders"}
        assert {bar.instance.node for bar in found.scope} == expected
        assert found.baseline_view.estimate == at(estimate)


@pytest.mark.parametrize(
    ("keys", "status"),
    [("", "unknown"), ("timeout: 71m", "unknown"), ("timeout: 70m", "safe"), ("expected: 10m", "safe")],
)
def test_a_new_node_that_takes_the_only_slot_makes_the_status_unknown(night, keys, status):
    assert "only slot of a pool at 04:00, and the 20-minute `daily_report` needs that slot at 04:30" in TEXT
    nodes = f"""
        new: {{shell: x, schedule: daily 04:00, {keys}}}
        daily_report: {{shell: x, schedule: daily 04:30, expected: 20m}}
    """
    made = night(nodes, f"pools: {{default: 1}}\n{BASELINE}")
    made.go_to("04:00")
    assert forecast(made).baseline_view.status == status


def test_a_later_finish_is_a_restatement(night):
    made = night("daily_report: {shell: x, schedule: daily 04:50, expected: 20m}", BASELINE)

    def assert_board_shows(time, restatement):
        view = forecast(made).baseline_view
        assert view.finished
        assert view.restatement.partition(",")[0] == restatement
        parts = [f"`{view.status}`", f"finished {view.clock(view.estimate)}", restatement]
        (row,) = (line for line in prose_of(PAGE).splitlines() if line.startswith(f"| {time} |"))
        assert row.endswith(f"| {', '.join(filter(None, parts))} |")

    made.go_to("04:50")
    finish_at(made, "05:10", "daily_report")
    assert_board_shows("05:10", "")
    made.go_to("14:00")
    made.operate("rerun", "daily_report")
    assert_board_shows("14:00", "being restated")
    finish_at(made, "14:20", "daily_report")
    assert_board_shows("14:20", "restated at 14:20")


def test_an_overdue_task_needs_as_long_as_its_longer_runs(night):
    made = night_with_history(night, ["daily_report"], [30] * 8 + [50, 60])
    made.go_to("04:40")
    minutes_left = (forecast(made).baseline_view.estimate - at("04:40")) / 60
    assert 10 < minutes_left < 20
    assert "gives this task 10 to 20 more minutes" in TEXT


def test_the_latest_times_count_back_from_the_alert_time(night):
    assert "20-minute report must start by 05:10, so its parents must finish by 05:10" in TEXT
    timings = {bar.instance.node: bar.timing for bar in forecast(night(CHAIN, BASELINE)).path}
    assert timings["daily_report"].latest_finish == at("05:30")
    assert timings["daily_report"].latest_start == timings["clean_orders"].latest_finish == at("05:10")
