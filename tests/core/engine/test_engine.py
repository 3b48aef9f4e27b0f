from datetime import timedelta

import pytest

from dawnline.core.engine.host import take_lease
from dawnline.core.model.requests import Run, Selection
from dawnline.core.store import lease
from dawnline.core.store.lease import LeaseLostError, Role
from tests.projects import DAY, at

CHAIN = """
    import: {shell: x, schedule: daily 13:00}
    transform: {shell: x, schedule: daily 13:00, after: [import]}
    export: {shell: x, schedule: daily 13:00, after: [transform]}
"""


def test_three_daily_nodes_run_in_order_and_not_before_their_time(night):
    n = night(CHAIN)
    n.go_to("12:59:59")
    assert n.running == []
    n.go_to("13:00")
    for name in ("import", "transform", "export"):
        assert n.running == [f"{name}@{DAY}T13:00"]
        n.finish(name)
    assert n.states("import", "transform", "export") == ["succeeded"] * 3


def test_today_and_tomorrow_always_exist(night):
    n = night(CHAIN)
    days = [DAY + timedelta(days=offset) for offset in range(-1, 4)]
    assert [len(n.workspace.instances.matching(day)) for day in days] == [0, 3, 3, 0, 0]
    n.go_to("2026-03-11T00:00")
    assert [len(n.workspace.instances.matching(day)) for day in days] == [0, 3, 3, 3, 0]


def test_a_child_goes_on_by_itself_when_only_its_failed_parent_is_rerun(night):
    n = night(CHAIN)
    n.go_to("13:00")
    n.finish("import", code=3)
    assert (n["import"].exit_code, n.states("import", "transform")) == (3, ["failed", "waiting"])
    n.operate("rerun", "import")
    n.finish("import")
    assert n.states("import", "transform") == ["succeeded", "running"]
    assert [(a.state, a.cause) for a in n.workspace.instances.attempts(n["import"].key)] == [
        ("failed", "schedule"),
        ("succeeded", "rerun"),
    ]


def test_a_retry_waits_for_its_delay_even_across_a_restart(night):
    n = night("a: {shell: x, schedule: daily 01:00, retries: 1, retry_delay: 5m}")
    n.go_to("01:00")
    n.finish("a", code=1)
    n.stop_engine()
    n.clock.at = at("01:04")
    n.start_engine()
    assert n.why("a") == [(n["a"].id, "retry")]
    n.go_to("01:05")
    n.finish("a", code=1)
    assert (n["a"].state, n["a"].attempts) == ("failed", 2)


def test_a_timeout_fails_the_instance_and_is_not_retried(night):
    n = night("a: {shell: x, schedule: daily 01:00, retries: 3, timeout: 10m}")
    n.go_to("01:00")
    n.go_to("01:10")
    assert (n["a"].state, n["a"].attempts, n["a"].reason) == ("failed", 1, "timed out after 10m")


def test_work_beyond_the_slots_is_queued_and_only_while_an_engine_is_alive(night):
    n = night("a: {shell: x}\nb: {shell: x, priority: 5}", "pools: {default: 1}")
    n.go_to("00:30")
    assert n.states("a", "b") == ["queued", "running"]
    assert n.why("a") == [(n["a"].id, "pool")]
    n.stop_engine()
    assert n.states("a", "b") == ["waiting", "running"]
    assert n.why("a") == [(n["a"].id, "engine")]


def test_an_engine_that_lost_the_lease_changes_and_starts_nothing(night, monkeypatch):
    n = night(CHAIN)
    with monkeypatch.context() as patched:
        patched.setattr(lease, "STALE_SECONDS", -1)
        assert take_lease(Role.SERVE, n.workspace.state.folder, n.workspace.state.database)
    with pytest.raises(LeaseLostError):
        n.go_to("13:00")
    assert (n.running, n.states("import")) == ([], ["waiting"])


def test_a_limited_engine_starts_only_what_was_asked_for_and_yields(night):
    n = night("a: {shell: x}\nb: {shell: x}", engine=False)
    n.clock.at = at("01:00")
    n.start_engine(Role.LIMITED)
    n.ask(Run(DAY, Selection(("a",))))
    assert n.states("a", "b") == ["running", "waiting"]
    assert take_lease(Role.SERVE, n.workspace.state.folder, n.workspace.state.database) is None
    n.tick()
    assert n.engine.yielded


def test_a_command_with_no_engine_applies_its_request_and_starts_nothing(night):
    n = night("a: {shell: x}\nb: {shell: x, after: [a]}", engine=False)
    n.clock.at = at("01:00")
    n.operate("mark-success", "a")
    assert n.states("a", "b") == ["succeeded", "waiting"]
    assert n.workspace.overview().engine.health == "none"


def test_an_engine_that_wakes_after_a_takeover_meets_the_fence_first(night, monkeypatch):
    n = night(CHAIN)
    sleeper = n.engine
    with monkeypatch.context() as patched:
        patched.setattr(lease, "STALE_SECONDS", -1)
        n.start_engine()
    n.go_to("13:00")
    with pytest.raises(LeaseLostError):
        sleeper.step(0)
    assert len(n.executor.started) == 1
