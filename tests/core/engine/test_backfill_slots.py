"""A backfill stays within its slots, and its preview says how long it takes and what it puts at risk."""

from datetime import date, timedelta

import pytest

from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import Backfill, BeginPause, ResumeBackfill, Run, Selection
from tests.projects import DAY, at

OLD = "shell: x, schedule: daily 23:00"
DUCKDB = "connections: {db: {type: duckdb, path: a.duckdb}}"
D1, D2, D3 = (date(2026, 3, day) for day in (1, 2, 3))
MONTH = (DAY - timedelta(31), DAY - timedelta(2))
DIAMOND = f"""
    a: {{{OLD}, expected: 2m}}
    b: {{{OLD}, expected: 5m, after: [a]}}
    c: {{{OLD}, expected: 3m, after: [a], previous: [self]}}
    d: {{{OLD}, expected: 1m, after: [b, c]}}
"""
MORNING = f"""
    old: {{{OLD}, expected: 50m}}
    report: {{shell: x, schedule: daily 01:00, expected: 30m}}
"""
PROMISE = "baselines: {m: {nodes: [report], committed: '02:00'}}"


def nodes_of(n):
    return sorted(name.partition("@")[0] for name in n.running)


def only(*names):
    return Selection(names)


def play_expected(n, number):
    """Let each task take its `expected` time. Return the most that ran at once."""
    most = 0
    while n.workspace.backfills.get(number).state == "running":
        most = max(most, len(n.running))
        ends = {name: a.started + job.node.expected for name, (a, job) in n.executor.running.items()}
        n.go_to(min(ends.values()))
        n.finish(*(name for name, end in ends.items() if end <= n.clock.now()))
    return most


def test_days_pools_items_and_retries_share_the_slots_across_a_restart(night):
    n = night(
        f"a: {{{OLD}, retries: 1, retry_delay: 0s}}\nb: {{{OLD}, pool: other, for_each: [x, y, z]}}",
        "pools: {default: 4, other: 4}",
    )
    number = n.ask(Backfill(D1, D3, parallel=3, slots=2)).request
    n.finish(f"a@{D1}", code=1)
    n.stop_engine()
    n.start_engine()
    (reason,) = n.workspace.instances.why(n[f"a@{D3}"].key)
    assert reason.text.startswith(f"waits for a slot of backfill {number}: 2 of 2 taken by ")
    widths = []
    while n.running:
        widths.append(len(n.running))
        n.finish(n.running[0])
    assert widths == [2] * 11 + [1]


@pytest.mark.slow
def test_no_live_task_waits_during_a_backfill_of_thirty_days(night):
    n = night(
        f"old: {{{OLD}}}\nx: {{shell: x, schedule: '*/5 1 * * *'}}\ny: {{shell: x, schedule: '*/5 1 * * *'}}",
        "pools: {default: 4}",
    )
    n.ask(Backfill(*MONTH, only("old"), parallel=30, slots=2))
    for minute in range(0, 60, 5):
        n.go_to(f"01:{minute:02}")
        assert nodes_of(n) == ["old", "old", "x", "y"]
        n.finish(*n.running)


def test_it_leaves_a_database_file_to_a_live_task_that_is_queued_in_a_full_pool(night):
    n = night(
        f"""
        busy: {{shell: x, schedule: daily 00:00}}
        live: {{shell: x, schedule: daily 00:10, uses: [db]}}
        old: {{{OLD}, uses: [db], pool: other}}
        """,
        f"{DUCKDB}\npools: {{default: 1, other: 2}}",
    )
    n.go_to("00:10")
    n.ask(Backfill(D1, D1, only("old"), slots=1))
    assert (nodes_of(n), n.why(f"old@{D1}")[0][1]) == (["busy"], "backfill")
    n.finish("busy")
    assert nodes_of(n) == ["live"]
    n.finish("live")
    assert nodes_of(n) == ["old"]


def test_what_was_waiting_behind_an_old_failure_counts_towards_the_slots(night):
    n = night(f"a: {{{OLD}}}\nb: {{{OLD}, after: [a]}}\nc: {{{OLD}, after: [a]}}")
    n.ask(Run(D1))
    n.finish(f"a@{D1}", code=1)
    n.ask(Backfill(D1, D1, slots=1))
    n.finish(f"a@{D1}")
    assert len(n.running) == 1


def test_a_resume_changes_the_slots_of_a_running_backfill(night):
    n = night(f"a: {{{OLD}}}")
    number = n.ask(Backfill(D1, D3, parallel=3, slots=1)).request
    n.ask(ResumeBackfill(number, slots=2))
    assert len(n.running) == 2


def test_the_preview_says_where_a_live_task_may_still_wait(night):
    n = night(
        f"a: {{{OLD}}}\nb: {{{OLD}, uses: [db]}}\nc: {{{OLD}, max_parallel: 2}}",
        f"{DUCKDB}\npools: {{default: 4}}",
    )

    def sharing(node, slots):
        found = n.workspace.backfills.preview(Backfill(D1, D2, only(node), slots=slots)).sharing
        return found.left_free["default"][0], [text.partition(", so ")[0] for text in found.warnings]

    assert sharing("a", 3) == (1, [])
    assert sharing("a", 4) == (0, ["it can fill pool default (4 slots)"])
    assert sharing("b", 1) == (3, ["it shares a.duckdb"])
    assert (sharing("c", 1), sharing("c", 2)) == ((3, []), (2, ["it can reach max_parallel of c"]))
    number = n.ask(Backfill(D3, D3, only("a"), slots=2)).request
    assert sharing("a", 1) == (1, [])
    assert sharing("a", 2) == (0, [f"with backfill {number}, it can fill pool default (4 slots)"])


@pytest.mark.parametrize(("slots", "finish"), [(None, "02:10"), (1, "01:30")])
def test_the_forecast_keeps_a_backfill_within_its_slots(night, slots, finish):
    n = night(MORNING, f"{PROMISE}\npools: {{default: 2}}")
    n.ask(Backfill(D1, D1 + timedelta(5), only("old"), parallel=6, slots=slots))
    (row,) = n.workspace.baselines.board(None, None).rows
    assert row.baseline_view.estimate == pytest.approx(at(finish), abs=300)


@pytest.mark.slow
@pytest.mark.parametrize(("parallel", "slots"), [(1, None), (3, None), (3, 2), (12, 3)])
def test_the_expected_duration_is_what_the_engine_takes(night, monkeypatch, parallel, slots):
    n = night(DIAMOND, "pools: {default: 4}")
    request = Backfill(DAY - timedelta(13), DAY - timedelta(2), parallel=parallel, slots=slots)
    simulated = n.workspace.backfills.preview(request).estimate.seconds
    monkeypatch.setattr("dawnline.core.workspace.backfill_estimates.MOST_SIMULATED", 24)
    extended = n.workspace.backfills.preview(request).estimate.seconds
    assert play_expected(n, n.ask(request).request) <= (slots or 4)
    took = n.clock.now() - at("00:00")
    assert (simulated, extended) == (pytest.approx(took, rel=0.02), pytest.approx(took, rel=0.15))


def test_the_duration_counts_the_items_of_a_loop_and_admits_missing_history(night):
    n = night(
        f"a: {{{OLD}, expected: 10m}}\nnew: {{{OLD}, after: [a]}}\nloop: {{{OLD}, for_each: [x, y, z]}}"
    )

    def estimate(*names):
        found = n.workspace.backfills.preview(Backfill(D2, D3, only(*names), slots=1)).estimate
        return found.seconds, found.unknown

    assert (estimate("new"), estimate("a", "new")) == ((None, ["new"]), (1200, ["new"]))
    n.ask(Run(D1, only("loop")))
    n.go_to("00:01")
    n.finish_all()
    assert estimate("loop") == (pytest.approx(360), [])


def test_the_preview_names_a_baseline_that_it_puts_at_risk_and_the_night_agrees(night):
    n = night(MORNING, f"{PROMISE}\npools: {{default: 2}}")
    request = Backfill(D1, D1 + timedelta(5), only("old"), parallel=2)
    within_one_slot = Backfill(D1, D1 + timedelta(5), only("old"), parallel=2, slots=1)
    assert n.workspace.backfills.preview(within_one_slot).estimate.at_risk == []
    (risk,) = n.workspace.backfills.preview(request).estimate.at_risk
    assert (risk.baseline, risk.day, risk.status, risk.status_without) == ("m", DAY, "overtime", "safe")
    play_expected(n, n.ask(request).request)
    assert n["report"].finished == at("02:10") == pytest.approx(risk.estimate, abs=300)


def test_a_day_whose_turn_comes_after_the_promise_does_not_put_it_at_risk(night):
    n = night(
        "report: {shell: x, schedule: daily 01:00, expected: 30m, previous: [self]}",
        f"{PROMISE}\npools: {{default: 2}}",
    )
    yesterday = DAY - timedelta(1)
    assert n.workspace.backfills.preview(Backfill(D1, yesterday)).estimate.at_risk == []
    (risk,) = n.workspace.backfills.preview(Backfill(D1, yesterday, parallel=9)).estimate.at_risk
    assert (risk.day, risk.status) == (DAY, "overtime")


def test_the_duration_counts_a_pause_that_ends_and_warns_of_one_that_does_not(night):
    n = night(f"a: {{{OLD}, expected: 10m}}")
    pool = PauseTarget(PauseScope.POOL, "default")
    n.ask(BeginPause(pool, at("01:00")))
    assert n.workspace.backfills.preview(Backfill(D1, D2)).estimate.finish == at("01:20")
    n.ask(BeginPause(pool))
    assert n.workspace.backfills.preview(Backfill(D1, D2)).warnings == [
        "pool default is paused, and the duration assumes that it is resumed now"
    ]
