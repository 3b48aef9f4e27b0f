"""Mixed cycles, downtime and reruns, through the real engine and store."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.model.requests import Run
from tests.projects import DAY, at

TOMORROW = DAY + timedelta(days=1)


def test_a_daily_node_waits_for_all_of_its_hourly_parent(night):
    n = night("h: {shell: x, schedule: hourly}\nd: {shell: x, schedule: daily 12:30, after: [h]}")
    n.go_to("22:59")
    n.finish_all()
    assert n.why("d") == [(f"h@{DAY}T23:00", "time")]
    n.go_to("23:00")
    n.finish(f"h@{DAY}T23:00")
    assert n.states("d") == ["running"]


def test_it_waits_for_just_the_nearest_once_that_parent_depends_on_itself(night):
    n = night(
        "h: {shell: x, schedule: hourly, previous: [self]}\nd: {shell: x, schedule: daily 12:30, after: [h]}"
    )
    n.go_to("12:30")
    n.finish_all()
    assert n.executor.started == [*(f"h@{DAY}T{hour:02}:00" for hour in range(13)), n["d"].id]


def test_edges_go_by_scheduled_time_not_by_the_latest_success(night):
    n = night("p: {shell: x, schedule: '0 2,4 * * *'}\nc: {shell: x, schedule: '10 2,4 * * *', after: [p]}")
    n.go_to("04:00")
    n.finish(f"p@{DAY}T04:00", code=1)
    n.finish(f"p@{DAY}T02:00")
    n.go_to("04:10")
    assert n.why(f"c@{DAY}T04:10") == [(f"p@{DAY}T04:00", "failed")]


def test_rerunning_yesterday_with_one_slot_does_not_deadlock_today(night):
    n = night("a: {shell: x, previous: [self]}", "pools: {default: 1}")
    n.go_to("01:00")
    n.finish("a", code=1)
    n.go_to(f"{TOMORROW}T01:00")
    n.operate("rerun", f"a@{DAY}")
    n.finish_all()
    assert n.states(f"a@{DAY}", "a") == ["succeeded", "succeeded"]


def test_daily_children_of_a_weekly_node_go_on_through_its_dry_runs(night):
    n = night("w: {shell: x, schedule: weekly sun 03:00}\nd: {shell: x, after: [w]}")
    n.go_to("02:59")
    assert n.running == []
    n.go_to("03:00")
    assert (n["w"].state, n["w"].dry_run, n.running) == ("succeeded", "calendar", [n["d"].id])


def test_a_child_of_an_expired_node_waits_with_the_cause_missing(night):
    n = night("old: {shell: x, schedule: daily 01:00, valid_until: 2026-03-09}\nc: {shell: x, after: [old]}")
    n.go_to("02:00")
    assert n.why("c") == [(f"old@{DAY}T01:00", "missing")]


@pytest.mark.parametrize(("catchup", "minutes"), [("all", range(1, 11)), ("latest", [10]), ("none", [])])
def test_after_ten_minutes_down_the_backlog_follows_catchup(night, catchup, minutes):
    n = night(
        f"m: {{shell: x, schedule: every 1m, catchup: {catchup}}}", "pools: {default: 1}", deployed="00:00:30"
    )
    n.stop_engine()
    n.clock.at = at("00:10:30")
    backlog = n.workspace.hosting.backlog()
    assert (backlog.count if backlog else 0) == len(minutes)
    n.start_engine().finish_all()
    assert n.executor.started == [f"m@{DAY}T00:{minute:02}" for minute in minutes]
    assert n[f"m@{DAY}T00:05"].dry_run == (None if catchup == "all" else "catchup")


def test_days_of_downtime_are_caught_up_only_if_a_full_engine_has_run(night):
    for engine, expected in ((True, 4), (False, 1)):
        n = night("a: {shell: x}", engine=engine)
        n.stop_engine()
        n.clock.at = at("2026-03-13T01:00")
        n.start_engine().finish_all()
        assert len(n.executor.started) == expected


def test_run_makes_a_catchup_dry_run_real(night):
    n = night("a: {shell: x, catchup: none}")
    n.stop_engine()
    n.clock.at = at("01:00")
    n.start_engine().ask(Run(DAY))
    assert n.running == [n["a"].id]


def test_why_names_a_failure_ten_levels_up(night):
    n = night(
        "\n".join(["n0: {shell: x}", *(f"n{i}: {{shell: x, after: [n{i - 1}]}}" for i in range(1, 11))])
    )
    n.go_to("01:00")
    n.finish("n0", code=1)
    assert n.why("n10") == [(n["n0"].id, "failed")]


def test_rerun_with_downstream_crosses_workflows_and_only_through_follows_self_edges(night):
    n = night(
        {
            "stream": "h: {shell: x, schedule: '0 1,2,3 * * *', previous: [self]}",
            "reports": "report: {shell: x, schedule: daily 04:00, after: [{node: h, match: all}]}",
        }
    )
    n.go_to(f"{TOMORROW}T01:00")
    n.finish_all()
    second, report = f"h@{DAY}T02:00", f"report@{DAY}T04:00"
    assert n.operate("rerun", second, downstream=True) == [second, report]
    n.finish_all()
    assert n.operate("rerun", second, downstream=True, through=DAY) == [second, f"h@{DAY}T03:00", report]
    n.finish_all()
    assert f"h@{TOMORROW}T01:00" in n.operate("rerun", second, downstream=True, through=TOMORROW)


def test_rerun_with_downstream_kills_what_runs_and_keeps_the_order_across_one_left_out(night):
    n = night("a: {shell: x}\nb: {shell: x, after: [a]}\nc: {shell: x, after: [b]}")
    n.go_to("01:00")
    n.finish("a")
    n.finish("b")
    n.operate("rerun", "a", downstream=True, leave_out=frozenset({n["b"].key}))
    assert n.states("a", "b", "c") == ["running", "succeeded", "waiting"]
    n.finish_all()
    assert [each.state for each in n.workspace.instances.attempts(n["c"].key)] == ["killed", "succeeded"]


def random_nodes(rng):
    schedules = [
        "daily",
        "daily 02:30",
        "daily 13:00",
        "every 6h",
        "'0 2,10,18 * * *'",
        "weekly mon,sun 03:00",
    ]
    zones = ["UTC", "UTC", "America/New_York", "Asia/Shanghai", "Australia/Lord_Howe"]
    lines = []
    for number in range(6):
        after = [
            rng.choice(
                [f"n{p}", f"n{p}", f"{{node: n{p}, match: nearest}}", f"{{node: n{p}, from: -24h, to: -1h}}"]
            )
            for p in rng.sample(range(number), min(number, rng.randint(0, 2)))
        ]
        previous = rng.choice(["", "", "self", "children", f"n{rng.randrange(6)}"])
        lines.append(
            f"n{number}: {{shell: x, schedule: {rng.choice(schedules)}, timezone: {rng.choice(zones)}, "
            f"after: [{', '.join(after)}], previous: [{previous}], max_parallel: {rng.randint(1, 3)}}}"
        )
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(8), 47, 147, 188, 239])  # the last four meet across a deploy
def test_over_random_graphs_nothing_starts_before_its_parents_or_deadlocks(night, seed):
    """Across a change of the clocks, with failures, reruns, restarts and a deploy on the way."""
    rng = random.Random(seed)
    n = None
    while n is None:
        with suppress(ProjectError):  # a cycle among instances
            n = night(random_nodes(rng), "pools: {default: 2}", deployed="2026-03-06T00:00")
    instances, start = n.workspace.instances, n.executor.start

    def checked_start(attempt, job):
        detail = instances.detail(attempt.instance)
        assert detail.instance.scheduled <= n.clock.now()
        assert all(link.instance.state == "succeeded" for link in detail.parents if not link.note)
        start(attempt, job)
        assert len(n.running) <= 2

    n.executor.start = checked_start
    for step in range(24):
        n.go_to(n.clock.at + 4 * 3600)
        while n.running and (rng.random() < 0.9 or step > 20):
            name = rng.choice(n.running)
            key = n.executor.running[name][0].instance
            n.finish(name, code=(failed := rng.random() < 0.1))
            if failed:
                n.operate("rerun", instances.get([key])[0].id, downstream=rng.random() < 0.5)
        if step == 8:
            with suppress(ProjectError):
                n.deploy(random_nodes(rng), "pools: {default: 2}")
        if rng.random() < 0.2:
            n.stop_engine()
            n.start_engine()
    days = [DAY - timedelta(days=back) for back in (4, 3, 2)]
    left = [view for day in days for view in instances.matching(day) if view.state != "succeeded"]
    assert [(view.id, instances.why(view.key)) for view in left] == []
