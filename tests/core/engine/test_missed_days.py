"""After a long downtime, the missed days are stored little by little. The outcome must be the same."""

from datetime import timedelta

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.engine import missed_day_tracker, missed_days
from dawnline.core.model.requests import Run, Selection
from dawnline.core.store import instances
from tests.projects import DAY, at

DAYS = [DAY + timedelta(count) for count in range(9)]
BACK = f"{DAYS[-1]}T07:00"
MIXED = """
    load: {shell: x, schedule: every 12h}
    chain: {shell: x, schedule: every 12h, previous: [self], after: [load]}
    daily: {shell: x, schedule: daily 06:00, after: [load]}
    window: {shell: x, schedule: daily 06:00, after: [{node: load, from: -48h}], catchup: latest}
    weekly: {shell: x, schedule: weekly sat 23:00, catchup: latest}
    none: {shell: x, schedule: every 12h, previous: [self], catchup: none}
    cleanup: {shell: x, schedule: daily 06:00, after: [daily], run_if: all_done}
"""


@pytest.fixture(autouse=True)
def every_downtime_is_long(monkeypatch):
    monkeypatch.setattr(missed_days, "SHORT_DOWNTIME_INSTANCES", 0)
    monkeypatch.setattr(missed_day_tracker, "MOST_LOADED", 1)


def after_downtime(night, nodes, settings="pools: {default: 1}"):
    n = night(nodes, settings)
    n.finish_all()
    n.stop_engine()
    n.go_to(BACK)
    return n


def stored(n):
    with n.workspace.state.snapshot() as snapshot:
        found = instances.matching(snapshot.connection)
    return {snapshot.catalog.id_of(each.key): (each.state, each.dry_run) for each in found}


def work_off(n, *, restarts=False, failing=()):
    n.tick()
    while n.running:
        name = n.running[0]
        n.finish(name, code=int(name in failing))
        if restarts:
            n.stop_engine()
            n.start_engine().tick()


@pytest.mark.slow
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("failing", [(), (f"load@{DAYS[2]}T00:00",)])
def test_the_outcome_is_that_of_storing_all_days_at_once(night, monkeypatch, restarts, failing):
    n = after_downtime(night, MIXED).start_engine()
    assert f"load@{DAYS[6]}T00:00" not in stored(n)
    work_off(n, restarts=restarts, failing=failing)
    monkeypatch.setattr(missed_days, "SHORT_DOWNTIME_INSTANCES", 10_000)
    at_once = after_downtime(night, MIXED).start_engine()
    work_off(at_once, failing=failing)
    assert stored(n) == stored(at_once)
    assert sorted(n.executor.started) == sorted(at_once.executor.started)
    assert f"weekly@{DAYS[4]}T23:00" in n.executor.started
    for node in ("load", "chain", "daily"):
        started = [name for name in n.executor.started if name.startswith(node)]
        assert started == sorted(started)
    with n.workspace.state.snapshot() as snapshot:
        assert snapshot.lease.planned_through == DAYS[-1] + timedelta(1)


def test_today_does_not_wait_for_skips_unless_an_earlier_instance_has_failed(night):
    nodes = "\n".join(
        f"{name}: {{shell: x, schedule: daily 00:00, previous: [self], catchup: latest}}" for name in "ab"
    )
    n = night(nodes)
    n.finish("a")
    n.finish("b", code=1)
    n.stop_engine()
    n.go_to(BACK)
    n.start_engine()
    assert n.running == [f"a@{DAYS[-1]}T00:00"]
    n.tick()
    assert n.running == [f"a@{DAYS[-1]}T00:00"]
    assert n.why("b") == [(f"b@{DAY}T00:00", "failed")]


def test_why_explains_the_wait_for_missed_days(night):
    n = after_downtime(night, MIXED, "pools: {default: 50}").start_engine()
    n.tick()
    texts = {each.id: each.text for each in n.workspace.instances.why(n[f"chain@{DAYS[-1]}T00:00"].key)}
    assert "the older instances that were missed during downtime run first" in texts[f"load@{DAYS[-1]}T00:00"]
    assert "is not stored yet" in texts[f"chain@{DAYS[-2]}T12:00"]


def test_a_missed_day_is_stored_when_a_person_asks_for_it(night):
    n = after_downtime(night, MIXED)
    n.workspace.reconcile()
    assert n.workspace.hosting.backlog().count == 16 + 16 + 9 + 9 + 2
    assert n.states(f"daily@{DAYS[3]}") == ["waiting"]
    assert len(n.workspace.instances.matching(DAYS[4])) == 10
    assert len(n.workspace.instances.on_day(DAYS[5])) == 10
    n.workspace.state.read_only = True
    with pytest.raises(RefusedError, match="has not stored them yet"):
        n.workspace.instances.matching(DAYS[6])


def test_a_missed_day_that_was_run_by_hand_does_not_run_again(night):
    n = after_downtime(night, "a: {shell: x, schedule: daily 06:00}").start_engine()
    n.ask(Run(DAYS[6], Selection(("a",))))
    work_off(n)
    assert sorted(n.executor.started) == [f"a@{day}T06:00" for day in DAYS]


def test_a_deploy_moves_the_missed_days_and_gives_a_new_node_none(night):
    n = after_downtime(night, "a: {shell: x, schedule: daily 06:00, previous: [self]}")
    n.deploy("a: {shell: x, schedule: daily 05:00, previous: [self]}\nb: {shell: x, schedule: daily 05:00}")
    work_off(n.start_engine())
    assert [name.partition("T")[0] for name in n.executor.started] == [f"a@{day}" for day in DAYS]
    assert f"b@{DAYS[3]}T05:00" not in stored(n)


def test_retention_does_not_make_a_missed_day_run_again(night):
    nodes = "slow: {shell: x, schedule: daily 06:00, previous: [self]}\nquick: {schedule: daily 06:00}"
    n = after_downtime(night, nodes, "retention: 7d").start_engine()
    n.tick()
    finished = n[f"quick@{DAYS[5]}"].finished
    n.go_to(at(BACK) + 10 * 86400)
    work_off(n)
    assert n[f"quick@{DAYS[5]}"].finished == finished


@pytest.mark.parametrize("catchup", ["all", "latest"])
def test_the_forecast_is_that_of_storing_all_days_at_once(night, monkeypatch, catchup):
    nodes = f"""
    load: {{shell: x, schedule: daily 06:00, previous: [self], expected: 1m}}
    report: {{shell: x, schedule: daily 06:00, previous: [self], after: [load], catchup: {catchup},
      expected: 2m}}
    """
    settings = "baselines: {morning: {nodes: [report], committed: '09:00'}}"

    def forecast():
        n = after_downtime(night, nodes, settings).start_engine()
        view = n.workspace.baselines.board(DAYS[-1]).rows[0].baseline_view
        return f"load@{DAYS[6]}T06:00" in stored(n), view.status, view.estimate

    is_stored, *little_by_little = forecast()
    monkeypatch.setattr(missed_days, "SHORT_DOWNTIME_INSTANCES", 10_000)
    assert not is_stored
    assert forecast() == (True, *little_by_little)
    assert little_by_little[0] == "safe"
