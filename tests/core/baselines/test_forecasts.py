"""Forecasts, through the real store."""

import random
from datetime import timedelta

import pytest

from dawnline.core.baselines.forecast.spans import SpanKind
from dawnline.core.baselines.live import forecast_process
from dawnline.core.common.errors import UsageError
from dawnline.core.model.polls import Poll
from dawnline.core.model.requests import Backfill
from dawnline.core.store import polls
from tests.projects import DAY, at, write_project

CHAIN = """
    a: {shell: x, schedule: daily 01:00, expected: 1h}
    b: {shell: x, schedule: daily 01:00, expected: 30m, after: [a]}
    report: {shell: x, schedule: daily 01:00, expected: 30m, after: [b]}
    side: {shell: x, schedule: daily 01:00, after: [a]}
"""


def promise(committed="06:00", more=""):
    return f"baselines: {{m: {{nodes: [report], committed: '{committed}', {more}}}}}"


def row(n, day=None, time=None):
    (only,) = n.workspace.baselines.board(day, time and at(time)).rows
    return only


def baseline_view(n, *arguments):
    return row(n, *arguments).baseline_view


def play(n, minutes, until):
    """Let each attempt take its node's minutes."""
    while True:
        ends = {
            name: a.started + 60 * minutes[job.node.name] for name, (a, job) in n.executor.running.items()
        }
        next_time = min([*ends.values(), n.engine.next_timer, at(until)])
        n.clock.at = max(next_time, n.clock.at)
        n.engine.mark_awake()
        n.finish(*(name for name, end in ends.items() if end <= next_time))
        if next_time >= at(until):
            return


def test_the_latest_times_of_the_worked_example(night):
    n = night(
        """
        B: {shell: x, schedule: daily 00:00, expected: 2h}
        C: {shell: x, schedule: daily 00:00, expected: 30m, after: [B]}
        D: {shell: x, schedule: daily 00:00, expected: 20m, after: [C]}
        E: {shell: x, schedule: daily 00:00, expected: 2h, after: [B]}
        F: {shell: x, schedule: daily 00:00, expected: 1h30m}
        """,
        "baselines: {A: {nodes: [D], committed: '05:15'}, B: {nodes: [E, F], committed: '06:15'}}",
    )
    paths = [n.workspace.baselines.key_path(name, whole=True) for name in "AB"]
    timings = {bar.instance.node: bar.timing for path in paths for bar in path.scope}
    starts = {"B": "02:00", "C": "04:10", "D": "04:40", "E": "04:00", "F": "04:30"}
    assert {name: each.latest_start for name, each in timings.items()} == {
        k: at(v) for k, v in starts.items()
    }
    assert timings["B"].latest_finish == at("04:00")
    assert [[bar.instance.node for bar in path.path] for path in paths] == [["B", "C", "D"], ["B", "E"]]


@pytest.mark.parametrize(
    ("committed", "status"),
    [("03:15", "safe"), ("03:14", "alert"), ("03:00", "alert"), ("02:59", "overtime")],
)
def test_the_status_follows_from_the_estimate(night, committed, status):
    found = baseline_view(night(CHAIN, promise(committed)))
    assert (found.status, found.estimate, found.key_instance.id) == (status, at("03:00"), f"a@{DAY}T01:00")


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["kill", "freeze"])
def test_a_killed_or_frozen_ancestor_is_never_safe(night, verb):
    n = night(CHAIN, promise())
    n.operate(verb, "b")
    found = baseline_view(n)
    assert (found.status, found.blocked_by, found.estimate) == ("blocked", [found.key_instance], at("03:00"))
    assert (found.key_instance.id, found.proviso) == (n["b"].id, "if b is fixed now")
    n.go_to("05:10")
    assert baseline_view(n).status == "overtime"


@pytest.mark.slow
def test_a_missing_parent_blocks_and_a_failed_side_branch_does_not(night):
    n = night(CHAIN + "    hand: {shell: x, schedule: manual}", promise())
    play(n, {"a": 60, "b": 30, "side": 99}, "02:10")
    n.finish("side", code=1)
    assert baseline_view(n).status == "safe"
    n.deploy(CHAIN.replace("[b]", "[b, hand]") + "    hand: {shell: x, schedule: manual}", promise())
    assert (baseline_view(n).status, baseline_view(n).blocked_by[0].id[:5]) == ("blocked", "hand@")


def test_a_failure_behind_an_instance_marked_as_succeeded_no_longer_blocks(night):
    n = night(CHAIN, promise())
    n.go_to("01:00")
    n.finish("a", code=1)
    n.operate("mark-success", "b")
    assert (baseline_view(n).status, baseline_view(n).estimate) == ("safe", at("01:30"))


def test_with_no_engine_the_present_is_blocked_but_a_stated_time_is_not(night):
    n = night(CHAIN, promise(), engine=False)
    assert [baseline_view(n).status, baseline_view(n, None, "00:00").status] == ["blocked", "safe"]


@pytest.mark.slow
def test_unknown_names_its_nodes_unless_the_known_part_is_late(night):
    nodes = CHAIN.replace("expected: 30m, after: [a]", "after: [a]")
    assert (baseline_view(n := night(nodes, promise())).status, baseline_view(n).unknown) == (
        "unknown",
        ["b"],
    )
    assert baseline_view(night(nodes, promise("02:00"))).status == "overtime"


def test_a_day_of_dry_runs_is_empty(night):
    assert baseline_view(night("report: {shell: x, schedule: weekly sun 01:00}", promise())).status == "empty"


def test_an_overdue_instance_is_never_taken_as_ended(night):
    n = night(CHAIN, promise())
    n.go_to("01:00")
    n.go_to("04:00")
    assert baseline_view(n).estimate > at("05:00")


def test_competing_work_and_the_clock_are_counted_and_shown_as_waiting(night):
    n = night(
        """
        hog: {shell: x, schedule: daily 00:30, expected: 2h}
        a: {shell: x, schedule: daily 01:00, expected: 10m}
        report: {shell: x, schedule: daily 04:00, expected: 10m, after: [a]}
        """,
        promise() + "\npools: {default: 1}",
    )
    first, second = (bar.timing for bar in n.workspace.baselines.key_path("m").path)
    assert (first.seconds(SpanKind.QUEUED), second.seconds(SpanKind.CLOCK), second.finish) == (
        5400,
        4800,
        at("04:10"),
    )


@pytest.mark.slow
def test_work_that_spills_into_tomorrow_competes_with_tomorrows(night):
    n = night(
        """
        a: {shell: x, schedule: daily 23:00, expected: 2h, pool: other}
        report: {shell: x, schedule: daily 23:00, expected: 10m, after: [a]}
        hog: {shell: x, schedule: daily 00:30, expected: 3h}
        """,
        promise("30:00") + "\npools: {default: 1, other: 1}",
    )
    assert baseline_view(n).estimate == at("2026-03-11T03:40")


@pytest.mark.slow
def test_an_unfinished_earlier_cycle_is_in_scope(night):
    n = night("report: {shell: x, expected: 1m, previous: [self]}", promise())
    n.go_to("01:00")
    n.finish("report", code=1)
    assert baseline_view(n, DAY + timedelta(days=1)).blocked_by[0].id == n["report"].id


@pytest.mark.slow
def test_history_gives_the_median_the_usual_finish_and_what_was_known_at_a_time(night):
    n = night("report: {shell: x, schedule: daily 01:00, expected: 9h}", promise("02:00"))
    for day, minutes in zip(range(10, 14), (10, 20, 90, 50), strict=True):
        play(n, {"report": minutes}, f"2026-03-{day}T12:00")
    today = DAY + timedelta(days=3)
    finished, then = row(n), row(n, today, f"{today}T01:05")
    assert (finished.baseline_view.finished, finished.baseline_view.status) == (True, "alert")
    assert [each.status for each in finished.past[-4:]] == ["empty", "safe", "safe", "overtime"]
    assert (then.baseline_view.finished, then.key_instance.state) == (False, "running")
    assert then.usual_finish == at(f"{today}T01:40")
    # The median is 20 minutes. It has already run for 5, which rules out the quickest possible nights.
    assert at(f"{today}T01:20") <= then.baseline_view.estimate <= at(f"{today}T01:25")
    assert then.baseline_view.pessimistic == at(f"{today}T02:30")
    assert baseline_view(n, DAY, "00:30").estimate == at("10:00")


@pytest.mark.slow
def test_at_a_past_time_a_failure_that_was_fixed_later_blocks(night):
    n = night(CHAIN, promise())
    n.go_to("01:00")
    n.go_to("01:10")
    n.finish("a", code=1)
    n.go_to("01:30")
    n.operate("rerun", "a")
    play(n, {"a": 60, "b": 30, "report": 30, "side": 1}, "12:00")
    assert [baseline_view(n, DAY, time).status for time in ("01:05", "01:20", "01:40")] == [
        "safe",
        "blocked",
        "safe",
    ]


@pytest.mark.slow
def test_a_days_record_outlasts_a_backfill_and_a_new_committed_time(night):
    n = night(CHAIN, promise())
    play(n, {"a": 60, "b": 30, "report": 30, "side": 1}, "12:00")
    n.review()
    n.go_to("2026-03-11T00:10")
    n.deploy(CHAIN, promise("02:00"))
    n.ask(Backfill(DAY, DAY))
    n.finish_all()
    n.review()
    found = baseline_view(n, DAY)
    assert (found.status, found.estimate, found.committed) == ("safe", at("03:00"), at("06:00"))


def test_an_hourly_baseline_makes_a_promise_for_each_real_hour(night):
    nodes = "report: {shell: x, schedule: hourly :10, expected: 20m}"
    n = night(nodes, promise(":40", "margin: 5m") + "\ntimezone: America/New_York")
    rows = n.workspace.baselines.board(DAY.replace(month=11, day=1), at("2026-11-01T04:00")).rows
    assert (
        len({each.baseline_view.committed for each in rows}),
        {each.baseline_view.spare for each in rows},
    ) == (
        25,
        {600},
    )


@pytest.mark.parametrize(
    ("what_if", "estimate"), [("A=10m", "02:10"), ("b=skip", "02:30"), ("pool:default=1", "03:00")]
)
def test_what_if(night, what_if, estimate):
    found = night(CHAIN, promise()).workspace.baselines.key_path("m", what_if=[what_if])
    assert (found.baseline_view.estimate, found.without_what_if.estimate) == (at(estimate), at("03:00"))


@pytest.mark.parametrize("what_if", ["a", "a=soon", "zz=1m", "pool:default=0", "pool:zz=1"])
def test_a_bad_what_if_is_an_error(night, what_if):
    with pytest.raises(UsageError):
        night(CHAIN, promise()).workspace.baselines.key_path("m", what_if=[what_if])


@pytest.mark.slow
def test_a_large_forecast_gives_the_same_from_a_process_of_its_own(night, monkeypatch):
    n = night(CHAIN, promise())
    here = n.workspace.baselines.board()
    monkeypatch.setattr(forecast_process, "LARGE_PROJECT_NODES", 0)
    assert n.workspace.baselines.board() == here
    assert n.workspace.baselines._forecast_process._process is not None
    with pytest.raises(UsageError, match="unknown baseline"):
        n.workspace.baselines.key_path("nobody")


def test_a_deploy_that_breaks_a_promise_says_so(night):
    n = night(CHAIN, promise())
    write_project(n.root, CHAIN.replace("side: {", "side: {retries: 1, "), promise())
    preview = n.workspace.deploys.preview()
    assert (preview.review.baselines, preview.warnings) == ([], [])
    write_project(
        n.root,
        CHAIN.replace("a: {shell: x, schedule: daily 01", "a: {shell: x, schedule: daily 05"),
        promise(),
    )
    preview = n.workspace.deploys.preview()
    assert preview.review.baselines == ["m"]
    assert preview.warnings[0].startswith(
        "baseline m would be missed on 2026-03-11 (overtime): estimate 07:00"
    )


@pytest.mark.parametrize("priority", [1, 7])
def test_with_one_slot_a_baselines_ancestors_go_first(night, priority):
    rivals = "".join(
        f"    r{i}: {{shell: x, schedule: daily 01:00, priority: {min(priority, 6)}}}\n" for i in range(3)
    )
    n = night("\n" + rivals + CHAIN, promise(more=f"priority: {priority}") + "\npools: {default: 1}")
    n.go_to("01:00")
    n.finish_all()
    assert [name.partition("@")[0] for name in n.executor.started[:3]] == ["a", "b", "report"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_with_fixed_durations_the_forecast_starts_what_the_engine_starts(night, seed):
    rng = random.Random(seed)
    minutes = {f"n{i}": rng.choice([5, 10, 10, 25, 40]) for i in range(14)}
    lines = [
        f"{name}: {{shell: x, expected: {length}m, priority: {rng.choice([1, 1, 4])}, "
        f"schedule: {rng.choice(['daily 01:00', 'daily 01:00', 'daily 01:30', '0 1-3 * * *'])}, "
        f"pool: {rng.choice(['default', 'small'])}, max_parallel: 1, "
        f"after: [{', '.join(rng.sample(list(minutes)[:i], min(i, rng.randint(0, 2))))}]}}"
        for i, (name, length) in enumerate(minutes.items())
    ]
    n = night(
        "\n".join(lines),
        f"""
        pools: {{default: {rng.randint(1, 3)}, small: 1}}
        baselines:
          all: {{nodes: [{", ".join(minutes)}], committed: "23:00"}}
          one: {{nodes: [{rng.choice(list(minutes))}], committed: "04:00", priority: {rng.choice([1, 5])}}}
        """,
    )
    play(n, minutes, rng.choice(["00:30", "01:42"]))
    foreseen = {
        bar.instance.id: bar.timing.start for bar in n.workspace.baselines.key_path("all", whole=True).scope
    }
    play(n, minutes, "23:59")
    assert foreseen == {view.id: view.started for view in n.workspace.instances.matching(DAY)}


@pytest.mark.slow
def test_a_check_passes_at_its_usual_time_of_day_whenever_it_starts_and_takes_no_slot(night):
    n = night(
        """
        a: {shell: x, schedule: daily 01:00}
        file: {check: {path: f}, schedule: daily 01:00, after: [a]}
        report: {shell: x, schedule: daily 01:00, after: [file]}
        """,
        promise() + "\npools: {default: 1}",
    )
    play(n, {"a": 10, "file": 110, "report": 10}, "2026-03-11T00:30")
    estimates = [
        n.workspace.baselines.key_path("m", what_if=[f"a={a}"]).baseline_view.estimate
        for a in ("1m", "1h", "3h")
    ]
    assert estimates == [at(f"2026-03-11T{time}") for time in ("03:10", "03:10", "04:10")]
    play(n, {"a": 60, "file": 999}, "2026-03-11T03:30")
    assert baseline_view(n).estimate == pytest.approx(at("2026-03-11T04:10"), abs=300)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "estimate"), [("every: 30m", "01:30"), ("every: 30m, unchanged_for: 1h", "02:30")]
)
def test_a_check_cannot_pass_before_its_next_probe_or_before_it_has_rested(night, keys, estimate):
    n = night(f"report: {{check: {{path: f, {keys}}}, schedule: daily 01:00, expected: 1m}}", promise())
    n.go_to("01:00")
    with n.workspace.state.database.write() as connection:
        polls.save(connection, [Poll(n["report"].key, 1, "f", at("23:00"), at("01:30"), probes=1)])
    assert baseline_view(n).estimate == at(estimate)


@pytest.mark.slow
def test_a_backfill_changes_neither_the_record_nor_the_usual_finish_of_a_day_that_nobody_watched(night):
    n = night("report: {shell: x, schedule: daily 01:00}", promise())
    play(n, {"report": 60}, "2026-03-11T12:00")
    n.ask(Backfill(DAY, DAY))
    n.finish_all()
    assert (baseline_view(n, DAY).estimate, row(n, DAY + timedelta(days=2)).usual_finish) == (
        at("02:00"),
        at("2026-03-12T02:00"),
    )


@pytest.mark.slow
def test_yesterdays_promise_for_this_morning_is_on_the_board_of_a_past_time(night):
    n = night("report: {shell: x, schedule: daily 23:00, expected: 1h}", promise("30:00"))
    play(n, {"report": 600}, "2026-03-11T12:00")
    then = at("2026-03-11T05:00")
    found = [
        (each.baseline_view.day, each.baseline_view.status)
        for each in n.workspace.baselines.board(at=then).rows
    ]
    assert found == [(DAY, "overtime"), (DAY + timedelta(days=1), "safe")]
    assert n.workspace.baselines.key_path("m", at=then, what_if=["report=7h"]).baseline_view.day == DAY


def test_a_large_project_with_no_baseline_starts_no_process_for_forecasts(night, monkeypatch):
    monkeypatch.setattr(forecast_process, "LARGE_PROJECT_NODES", 0)
    monkeypatch.setattr(forecast_process, "ChildProcess", lambda *_, **__: pytest.fail("a process started"))
    assert night(CHAIN).review() == []
