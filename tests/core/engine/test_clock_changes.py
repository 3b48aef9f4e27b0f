"""The clock is days ahead for a moment, and is then put right."""

from datetime import timedelta

import pytest

from dawnline.core.model.requests import Trigger
from tests.projects import DAY, at

NODES = """
    none: {shell: x, schedule: daily 05:00, catchup: none}
    latest: {shell: x, schedule: daily 05:00, catchup: latest}
    join: {schedule: daily 05:00, after: [none]}
    report: {shell: x, schedule: daily 05:00, after: [join], catchup: none}
"""
DAYS = [DAY + timedelta(count) for count in range(4)]


def set_clock(n, time):
    n.clock.at = at(time)
    if n.engine:
        n.tick()


@pytest.mark.parametrize("restart", [False, True])
def test_instances_that_were_only_skipped_run_at_their_times(night, restart):
    n = night(NODES)
    n.go_to("01:00")
    set_clock(n, f"{DAYS[3]}T01:00")
    n.finish_all()
    if restart:
        n.stop_engine()
    set_clock(n, "01:01")
    if restart:
        n.start_engine()
    assert [view.id for view in n.workspace.instances.ran_early()] == [f"latest@{DAYS[2]}T05:00"]
    assert n.states("none", "latest", "join", "report") == ["waiting"] * 4
    for day in DAYS:
        n.go_to(f"{day}T05:00")
        assert f"report@{day}T05:00" not in n.running
        n.finish_all()
    expected = [f"{node}@{day}T05:00" for day in DAYS for node in ("latest", "none", "report")]
    assert sorted(n.executor.started) == sorted(expected)


def test_what_was_queued_does_not_start_early_and_a_rerun_waits_for_its_time(night):
    n = night("a: {shell: x, schedule: daily 05:00}", "pools: {default: 1}")
    n.go_to("01:00")
    set_clock(n, f"{DAYS[3]}T01:00")
    set_clock(n, "01:01")
    n.finish_all()
    assert n.executor.started == [f"a@{DAY}T05:00"]
    n.operate("rerun", "a")
    assert (n.running, n.workspace.instances.ran_early()) == ([], [])
    n.go_to("05:00")
    assert n.running == [f"a@{DAY}T05:00"]


def test_a_node_deployed_meanwhile_is_not_skipped_for_days(night):
    old = "a: {shell: x, schedule: daily 05:00, catchup: none}"
    n = night(old)
    n.go_to("01:00")
    set_clock(n, f"{DAYS[3]}T06:00")
    n.deploy(f"{old}\nb: {{shell: x, schedule: daily 05:00}}")
    set_clock(n, "01:01")
    for day in DAYS:
        n.go_to(f"{day}T05:00")
        assert sorted(n.running) == [f"a@{day}T05:00", f"b@{day}T05:00"]
        n.finish_all()


def test_a_retry_does_not_wait_for_the_wrong_time(night):
    n = night("a: {shell: x, schedule: daily 00:30, retries: 1, retry_delay: 5m, catchup: none}")
    n.go_to("01:00")
    set_clock(n, f"{DAYS[3]}T01:00")
    n.finish(*n.running, code=1)
    set_clock(n, "01:01")
    n.go_to("01:06")
    assert n.running == [f"a@{DAY}T00:30"]


def test_a_clock_from_before_the_project_changes_nothing(night):
    n = night("a: {shell: x, schedule: daily 05:00}", deployed="06:00")
    set_clock(n, "2001-01-01T00:00")
    set_clock(n, "06:01")
    assert (n.executor.started, n["a"].dry_run, n["a"].state) == ([], "before_deploy", "succeeded")


def test_an_instance_that_a_person_ran_early_or_marked_stays_as_it_is(night):
    n = night("a: {shell: x, schedule: daily 05:00, catchup: none}")
    n.operate("mark-success", f"a@{DAYS[1]}")
    set_clock(n, f"{DAYS[3]}T01:00")
    set_clock(n, "01:01")
    assert n.states("a", f"a@{DAYS[1]}") == ["waiting", "succeeded"]
    assert n.workspace.instances.ran_early() == []


def test_a_run_under_the_wrong_clock_does_not_miss_a_future_promise(night):
    n = night("a: {shell: x, schedule: daily 05:00}", "baselines: {m: {nodes: [a], committed: '23:00'}}")
    set_clock(n, f"{DAYS[3]}T01:00")
    n.finish_all()
    n.review()
    set_clock(n, "01:01")
    assert [row.baseline_view.status for row in n.workspace.baselines.board(DAY).rows] == ["empty"]
    n.operate("rerun", "a")
    n.go_to("05:00")
    n.finish_all()
    assert [row.baseline_view.status for row in n.workspace.baselines.board(DAY).rows] == ["safe"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_triggered_run_and_its_items_go_on_after_the_clock_is_put_back(night, restart):
    n = night("""
        loop: {shell: x, schedule: manual, for_each: [a, b], max_parallel: 1}
        child: {shell: x, schedule: manual, after: [loop]}
    """)
    set_clock(n, "05:00")
    n.ask(Trigger("loop", downstream=True))
    if restart:
        n.stop_engine()
    set_clock(n, "01:00")
    if restart:
        n.start_engine()
    n.finish_all()
    assert [name.split("@")[0] for name in n.executor.started] == ["loop", "loop", "child"]
