"""Tests the code for large days. The thresholds are lowered, so that a small project counts as large."""

from datetime import timedelta

import pytest

from dawnline.core.baselines.live import forecast_process
from dawnline.core.engine import background_jobs, engine, ranks
from dawnline.core.model.requests import Run, Selection
from dawnline.core.scheduling.dispatcher import Dispatcher
from dawnline.core.store import edges, forecast_cache
from tests.commands import wait_until
from tests.projects import DAY, at

HOURLY = "\n".join(f"n{n}: {{shell: x, schedule: hourly, after: [n{n + 1}]}}" for n in range(5))
HOURLY += "\nn5: {shell: x, schedule: hourly, previous: [self]}"
LATER = DAY + timedelta(2)


def stored(n, day):
    keys = [view.key for view in n.workspace.instances.matching(day)]
    with n.workspace.state.snapshot() as look:
        return len(keys), len(edges.to_parents(look.connection, keys))


def at_midnight(night, monkeypatch):
    monkeypatch.setattr(background_jobs, "SLICE", 24)
    n = night(HOURLY, deployed="23:30")
    n.clock.at = at(f"{DAY + timedelta(1)}T00:00")
    n.engine.mark_awake()
    n.engine.step(0)
    return n


def test_tasks_start_while_tomorrow_is_being_stored(night, monkeypatch):
    n = at_midnight(night, monkeypatch)
    assert (len(n.running), stored(n, LATER)) == (1, (24, 24))
    n.tick()
    assert stored(n, LATER) == (144, 144)


def test_a_half_stored_day_is_finished_by_the_next_engine(night, monkeypatch):
    n = at_midnight(night, monkeypatch)
    n.stop_engine()
    n.start_engine().tick()
    assert stored(n, LATER) == (144, 144)


def test_requests_may_meet_a_half_stored_day(night, monkeypatch):
    n = at_midnight(night, monkeypatch)
    n.ask(Run(LATER, Selection(("n3",))))
    assert stored(n, LATER) == (144, 144)


def test_the_engine_holds_only_what_could_start_soon(night, monkeypatch):
    dispatchers = []

    def create_dispatcher(nodes, pools):
        dispatchers.append(Dispatcher(nodes, pools))
        return dispatchers[-1]

    monkeypatch.setattr(engine, "Dispatcher", create_dispatcher)
    n = night(HOURLY)
    assert (len(dispatchers[-1].instances), stored(n, DAY)[0]) == (6, 144)
    n.finish_all()
    n.go_to("00:55")
    assert (len(dispatchers[-1].instances), n.running) == (6, [])
    n.go_to("01:00")
    assert n.running == [f"n5@{DAY}T01:00"]


@pytest.mark.slow
def test_a_large_day_is_ranked_aside_and_a_new_engine_goes_by_those_ranks_at_once(night, monkeypatch):
    monkeypatch.setattr(ranks, "LARGE", 1)
    monkeypatch.setattr(forecast_process, "LARGE_PROJECT_NODES", 1)
    nodes = "\n".join(f"{name}: {{shell: x, schedule: daily 01:00}}" for name in ("a", "b", "urgent"))
    n = night(nodes, "pools: {default: 1}\nbaselines: {up: {nodes: [urgent], committed: '06:00'}}")

    def is_ranked():
        n.tick()
        with n.workspace.state.snapshot() as look:
            return forecast_cache.read_ranks(look.connection, DAY)

    wait_until(is_ranked)
    n.stop_engine()
    n.clock.at = at("01:00")
    assert n.start_engine().running == [f"urgent@{DAY}T01:00"]
