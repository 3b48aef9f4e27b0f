"""The forecast counts pauses and maintenance windows, and agrees with nights of a real engine."""

import random
from datetime import timedelta

import pytest

from dawnline.core.baselines.forecast.spans import SpanKind
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.monitor.review import review
from dawnline.core.config.loading import load_project
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import BeginPause, EndPause
from dawnline.core.workspace.explanations import explain_promise
from dawnline.core.workspace.promise_changes import baseline_warnings
from tests.core.baselines.flow_nights import clock, on, outlook, play, short_name, view
from tests.projects import DAY, at, write_project

CRM = PauseTarget(PauseScope.CONNECTION, "crm")
NODES = """
    fetch: &task {shell: x, schedule: daily 01:00, expected: 10m}
    load: {<<: *task, after: [fetch], uses: [crm]}
    publish: {<<: *task, after: [load]}
"""
SUNDAY = DAY + timedelta(5)  # DAY is a Tuesday.


def settings(*windows, slots=4):
    return f"""
        pools: {{default: {slots}}}
        connections:
          crm: {{type: postgres, host: 127.0.0.1, database: d, user: u, maintenance: {list(windows)}}}
        baselines: {{m: {{nodes: [publish], committed: '06:00', margin: 30m}}}}
    """


def run_until_published(n, minutes):
    """Run the engine from event to event. Return when `publish` finished."""
    while n["publish"].finished is None:
        ends = {
            name: attempt.started + 60 * minutes.get(short_name(name), 10)
            for name, (attempt, _) in n.executor.running.items()
        }
        n.clock.at = min([*ends.values(), n.engine.next_timer or float("inf")])
        n.engine.mark_awake()
        n.finish(*(name for name, end in ends.items() if end <= n.clock.now()))
    return n["publish"].finished


def bar_of(n, node, **options):
    return next(
        bar for bar in n.workspace.baselines.key_path("m", **options).path if bar.instance.node == node
    )


def cause_kinds(n):
    causes = explain_promise(n.workspace.state, n.workspace.baselines, "m", DAY).causes
    return [each.cause.kind for each in causes]


def advice(n):
    return [(each.text, each.command) for each in n.workspace.baselines.advice("m")]


@pytest.mark.parametrize("kind", ["window", "pause"])
def test_the_wait_is_forecast_with_its_cause_and_the_engine_agrees(night, kind):
    n = night(NODES, settings("tue 01:05-05:50") if kind == "window" else settings())
    if kind == "pause":
        n.ask(BeginPause(CRM, at("05:50")))
    assert outlook(n) == ("overtime", "06:10")
    assert view(n).blocked_by == []
    assert not [text for text, _ in advice(n) if "Resume" in text]
    (reason,) = view(n).reasons
    assert reason.startswith("load@2026-03-10T01:00 waits until 05:50 for ")
    timing = bar_of(n, "load").timing
    assert [(span.kind, clock(span.end)) for span in timing.spans] == [
        ("paused", "05:50"),
        ("running", "06:00"),
    ]
    assert "connection crm" in timing.paused_by[0]
    assert clock(run_until_published(n, {})) == "06:10"
    assert bar_of(n, "load").timing.seconds(SpanKind.PAUSED) == at("05:50") - at("01:10")
    assert outlook(n, day=DAY, at=at("01:02")) == ("overtime", "06:10")
    assert cause_kinds(n)[0] == "paused"


def test_a_task_that_has_started_goes_on_in_a_window(night):
    n = night(NODES, settings("tue 01:19-05:50"))
    assert outlook(n) == ("safe", "01:30") == ("safe", clock(run_until_published(n, {})))


@pytest.mark.parametrize("slots", [1, 4])
def test_the_chance_of_being_late_has_the_nights_that_just_miss_the_window(night, slots):
    n = night(
        NODES.replace("01:00, expected: 10m", "01:00, expected: 50m"),
        settings("tue 01:53-05:50", slots=slots),
    )
    found = view(n)
    assert (found.status, found.is_uncertain, found.margin_text) == ("safe", True, "2m to spare")
    assert 0.3 < found.chance_late < 0.4  # `fetch` is 6% slow in 35% of the nights.
    assert found.finish_range.p50 < at("03:31") < at("07:30") < found.finish_range.p90
    assert "must start before 01:53" in found.reasons[0]
    assert [bar_of(n, node).timing.latest_start for node in ("fetch", "load")] == [
        at("01:02:59"),
        at("01:52:59"),
    ]


def test_a_task_that_misses_the_window_leaves_its_slot_to_others(night):
    nodes = """
        fetch: &task {shell: x, schedule: daily 01:00, expected: 50m}
        other: {<<: *task, after: [fetch], uses: [crm], expected: 5m}
        publish: {<<: *task, schedule: daily 03:00}
    """
    assert view(night(nodes, settings("tue 01:53-07:00", slots=1))).chance_late < 0.01


def test_a_free_slot_goes_to_the_task_that_must_start_before_a_window(night):
    nodes = """
        long: &task {shell: x, schedule: daily 01:00, expected: 1h}
        load: {<<: *task, uses: [crm], expected: 10m}
        publish: {<<: *task, after: [long, load], expected: 10m}
    """
    n = night(nodes, settings("tue 01:30-07:00", slots=1))
    assert outlook(n) == ("safe", "02:20") == ("safe", clock(run_until_published(n, {"long": 60})))


def test_a_pause_with_no_end_blocks_and_the_advice_is_to_resume(night):
    n = night(NODES, settings())
    n.ask(BeginPause(CRM), "disk full")
    found = view(n)
    assert (found.status, clock(found.estimate)) == ("blocked", "01:30")
    assert found.proviso == "if connection crm is resumed now"
    assert "connection crm is paused by" in found.reasons[0]
    assert "disk full" in found.reasons[0]
    assert advice(n)[0] == ("Resume connection crm", "dawnline resume --connection crm")
    n.go_to("01:00")
    play(n, {})
    n.go_to("02:00")
    n.ask(n.workspace.baselines.advice("m")[0].request)
    assert outlook(n) == ("safe", "02:20")
    assert bar_of(n, "load").timing.seconds(SpanKind.PAUSED) == 50 * 60
    assert outlook(n, at=at("01:30")) == ("blocked", "01:50")


def test_held_work_outside_the_scope_takes_no_slot(night):
    nodes = """
        hog: &task {shell: x, schedule: daily 00:30, expected: 9h, uses: [crm]}
        publish: {shell: x, schedule: daily 01:00, expected: 10m}
    """
    n = night(nodes, settings(slots=1))
    assert outlook(n)[0] == "overtime"
    n.ask(BeginPause(CRM))
    assert outlook(n) == ("safe", "01:10")


def test_windows_that_leave_no_gap_block_the_promise(night):
    days = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
    n = night(
        NODES, settings(*(f"{day} {times}" for day in days for times in ("00:00-12:00", "12:00-00:00")))
    )
    assert view(n).status == "blocked"
    assert "can never start" in view(n).reasons[0]
    assert not [text for text, _ in advice(n) if "Resume" in text]


def test_a_restart_is_not_advised_if_a_pause_would_hold_it(night):
    n = night(NODES, settings())
    n.go_to("01:00")
    n.go_to("01:10")
    n.finish("fetch")
    n.go_to("04:00")
    assert advice(n)[0][0] == "Restart load"
    for until in (at("09:00"), None):
        n.ask(BeginPause(CRM, until))
        assert (advice(n), view(n).blocked_by) == ([], [])


def test_a_window_holds_the_later_items_of_a_loop(night):
    loop = f"uses: [crm], for_each: {[f'v{number}' for number in range(12)]}, max_parallel: 2"
    n = night(NODES.replace("uses: [crm]", loop), settings("tue 01:45-05:00"))
    assert outlook(n)[1] == "05:30"
    assert "waits until 05:00" in view(n).reasons[0]
    assert clock(run_until_published(n, {})) == "05:30"
    assert cause_kinds(n)[0] == "paused"


def test_a_slow_night_leaves_the_last_items_of_a_loop_for_after_the_window(night):
    loop = f"uses: [crm], for_each: {[f'v{number}' for number in range(12)]}, max_parallel: 1"
    n = night(NODES.replace("uses: [crm]", loop), settings("tue 03:07-07:00"))
    assert outlook(n) == ("safe", "03:20")
    assert 0.3 < view(n).chance_late < 0.4


@pytest.mark.parametrize("seed", range(6))
def test_random_projects_finish_when_the_simulation_says(night, seed):
    chance = random.Random(seed)
    minutes = {f"n{number}": chance.randint(5, 60) for number in range(8)}
    lines = []
    for number, (name, length) in enumerate(minutes.items()):
        after = [f"n{each}" for each in range(number) if chance.random() < 0.25]
        uses = ["crm"] if chance.random() < 0.5 else []
        lines.append(
            f"{name}: {{shell: x, schedule: daily 01:00, expected: {length}m, after: {after}, uses: {uses}}}"
        )
    lines.append(f"publish: {{shell: x, schedule: daily 01:00, expected: 10m, after: {list(minutes)}}}")
    n = night("\n".join(lines), settings("tue 01:40-03:00", "tue 03:30-04:10", slots=2))
    n.ask(BeginPause(PauseTarget(PauseScope.NODE, "n1"), at("02:10")))
    n.go_to("00:30")
    with n.workspace.state.snapshot() as snapshot:
        assessment = Forecaster(n.workspace.state).assess(snapshot, [DAY])
    (forecast,) = assessment.promise_forecasts
    finish = run_until_published(n, minutes)
    assert assessment.simulated.predicted[n["publish"].key].finished == finish
    assert forecast.odds.finish_range.p10 <= finish <= forecast.odds.finish_range.p90


def test_a_weekly_window_is_reported_days_ahead(night, tmp_path):
    late = settings("sun 01:05-05:50")
    n = night(NODES, settings())
    project = load_project(write_project(tmp_path / "new", NODES, late))
    warning = (
        "baseline m would be missed on 2026-03-15 (overtime): estimate 06:10, committed 06:00; {}load waits"
        " until 05:50 for the maintenance of connection crm (sun 01:05-05:50)"
    )
    assert baseline_warnings(None, project, n.clock.now()) == [warning.format("")]
    with n.workspace.state.snapshot() as snapshot:
        warnings = baseline_warnings(snapshot, project, snapshot.now)
    assert warnings == [warning.format("without this deploy safe, 01:30; ")]
    assert not n.workspace.baselines.board().coming
    n.deploy(NODES, late)
    assert outlook(n) == outlook(n, day=SUNDAY - timedelta(1)) == ("safe", "01:30")
    assert outlook(n, day=SUNDAY) == outlook(n, at=on(5, "00:30")) == ("overtime", "06:10")
    assert [each.text for each in n.workspace.baselines.board().coming] == [
        "m will be late on Sun 2026-03-15 because of the maintenance of connection crm (sun 01:05-05:50):"
        " estimate 06:10, committed 06:00."
    ]


def test_a_pause_into_tomorrow_is_reported_before_and_after_it_is_made(night):
    n = night(NODES, settings())
    run_until_published(n, {})

    def warnings(until):
        return n.workspace.pauses.preview(BeginPause(CRM, until)).warnings

    assert warnings(on(1, "03:00")) == []
    assert warnings(on(1, "07:00")) == [
        "The baseline m would be missed on 2026-03-11: estimate 07:20, committed 06:00."
    ]
    assert warnings(None) == ["The baseline m would be blocked on 2026-03-11: committed 06:00."]
    n.ask(BeginPause(CRM, on(1, "07:00")))
    assert [each.day for each in n.workspace.baselines.board().coming] == [DAY + timedelta(1)]
    n.ask(EndPause(CRM))
    assert not n.workspace.baselines.board().coming


def test_the_monitor_sees_a_new_pause_and_wakes_for_the_next_change(night):
    n = night(NODES, settings("tue 00:40-00:50"))

    def reviewed():
        return review(Forecaster(n.workspace.state), -1, served=True)

    before = reviewed()
    assert before.steady_until == at("00:40")
    n.ask(BeginPause(CRM))
    after = reviewed()
    assert after.change_number != before.change_number
    assert [each.status for each in after.observations] == ["blocked"]


CHECK = """
    ready: {{check: {{sql: select 1, connection: crm, every: 1m, {}}}, schedule: daily 01:00, expected: 1h}}
    publish: {{shell: x, schedule: daily 01:00, expected: 10m, after: [ready]}}
"""


@pytest.mark.parametrize("limit", ["until: '02:30'", "for: 90m"])
def test_a_check_passes_after_the_window_and_does_not_give_up_in_it(night, limit):
    n = night(CHECK.format(limit), settings("tue 01:30-04:00"), deployed="2026-03-09T00:00")
    n.go_to(on(-1, "01:00"))
    play(n, {"ready": 60})
    for time in ("00:30", "01:00", "01:20", "01:30", "03:00", "04:00"):
        n.go_to(time)
        assert outlook(n) == ("safe", "04:10"), time
    n.go_to("04:00:05")
    n.finish("ready")
    run_until_published(n, {})
    assert outlook(n, at=at("02:00")) == ("safe", "04:10")
    assert [span.kind for span in bar_of(n, "ready").timing.spans] == ["running", "paused", "running"]
    assert cause_kinds(n)[0] == "paused"


def test_a_check_must_pass_before_a_window_that_ends_too_late(night):
    n = night(CHECK.format("until: '09:00'"), settings("tue 02:10-07:00"))
    assert 0.1 < view(n).chance_late < 0.2
    assert "must pass before 02:10" in view(n).reasons[0]


def test_a_longer_pause_warns_of_today_although_today_is_already_late(night):
    n = night(NODES, settings())
    n.ask(BeginPause(CRM, at("07:00")))
    for until in (at("09:00"), None):
        (warning,) = n.workspace.pauses.preview(BeginPause(CRM, until)).warnings
        assert f"on {DAY}:" in warning
