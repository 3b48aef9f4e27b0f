"""With the thresholds lowered, so that a small project takes the ways of a large one."""

from contextlib import ExitStack

import pytest

from dawnline.core.baselines.live import forecast_process
from dawnline.core.workspace import instances
from tests.projects import DAY
from tests.tui.desk import desk_at

NODES = """
a: {shell: x, schedule: hourly, expected: 1m}
b: {shell: x, schedule: daily 01:00, after: [a], expected: 1m}
"""
PROMISE = "baselines: {up: {nodes: [b], committed: '06:00'}}"


def test_a_glance_has_the_trouble_and_what_is_next(night, monkeypatch):
    monkeypatch.setattr(instances, "LARGE_DAY", 1)
    n = night(NODES)
    n.finish_all()
    n.go_to("01:00")
    n.finish(*n.running, code=1)
    n.go_to("22:30")
    n.finish_all()
    assert [(each.id[-5:], each.state) for each in n.workspace.instances.first_rows_of_large_day(DAY)] == [
        ("01:00", "failed"),
        ("23:00", "waiting"),
    ]


@pytest.mark.slow
async def test_the_whole_day_follows_the_glance(night, monkeypatch):
    monkeypatch.setattr(instances, "LARGE_DAY", 1)
    n = night(NODES)
    n.go_to("22:30")
    n.finish_all()
    async with desk_at(n) as desk:
        await desk.until("24 cycles")
        assert "reading the rest" not in desk.text


@pytest.mark.slow
async def test_the_engines_last_forecast_stands_in_only_until_there_is_a_board(night, monkeypatch):
    monkeypatch.setattr(forecast_process, "LARGE_PROJECT_NODES", 1)
    n = night(NODES, PROMISE)
    with ExitStack() as stack:
        stack.push(n.monitor)  # Leaving the block ends its forecast process. Its thread never starts.
        n.review()
    [sketched], [whole] = n.workspace.baselines.last_board().rows, n.workspace.baselines.board().rows
    assert (sketched.baseline_view.estimate, sketched.key_instance) == (
        whole.baseline_view.estimate,
        whole.key_instance,
    )
    async with desk_at(n) as desk:
        await desk.until("14 days")
    n.stop_engine()
    assert n.workspace.baselines.last_board() is None
