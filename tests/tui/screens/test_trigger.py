"""The trigger form, and triggered instances in the lists."""

import pytest

from dawnline.core.common.env_references import for_display
from dawnline.core.model.requests import Trigger
from dawnline.tui.console.content.instance_listing import ListOptions, Order, listing_of
from tests.projects import DAY, at
from tests.tui.desk import desk_at

NODES = """
    load: {shell: x, schedule: hourly, max_parallel: 1, params: {region: eu, key: "${env:KEY}"}}
    sum: {shell: x, schedule: manual, after: [load]}
    """


@pytest.fixture
def n(night, pinned):
    n = night(NODES)
    n.finish_all()
    n.go_to("00:30")
    return n


async def test_the_form_sends_only_what_was_changed_and_then_shows_the_run(n):
    typed = "[/b] ${env:X} 北京"
    async with desk_at(n) as desk:
        await desk.press("X", "ctrl+u", *typed, "up", "right", "enter")
        assert f"region = {typed}" in desk.text
        assert "2 instances" in desk.text
        await desk.press("y")
        [(name, (_, job))] = n.executor.running.items()
        assert for_display(job.values["region"]) == typed
        assert job.values["key"] == "${env:KEY}"
        assert desk.listed == ["load", "sum"]
        assert f"Triggered: {name}" in desk.text
        await desk.press("z")
        assert name.partition("@")[2] in desk.text
        await desk.press("escape", "escape")
        assert len(desk.console.pages) == 1


async def test_a_manual_node_is_triggered_from_the_tree_or_the_palette(n):
    async with desk_at(n) as desk:
        await desk.press("3", "G", "X", "enter", "y")
        await desk.press(":", *"trigger a", "enter", "enter", "y")
        assert [name.partition("@")[0] for name in n.running] == ["sum", "sum"]


async def test_a_read_only_console_and_a_paused_node_refuse(n):
    async with desk_at(n, read_only=True) as desk:
        await desk.press("X")
        assert "This console is read-only." in desk.text
    async with desk_at(n) as desk:
        await desk.press("p", "y", "X", "enter")
        assert "not done" in desk.text
        assert "paused" in desk.text
    assert not n.running


async def test_a_long_form_scrolls(night, pinned):
    params = ", ".join(f"p{number}: v{number}" for number in range(30))
    n = night(f"load: {{shell: x, schedule: daily 09:00, params: {{{params}}}}}")
    async with desk_at(n) as desk:
        await desk.press("X", "up", "up")
        assert "› v29" in desk.text
        assert "field 30 of 31" in desk.text


async def test_many_triggered_instances_share_a_row_apart_from_the_cycles(n):
    for _ in range(6):
        n.ask(Trigger("load"))
    n.finish(*n.running, code=1)
    n.finish(*n.running)
    async with desk_at(n) as desk:
        assert "▸ 24 cycles" in desk.text
        assert "▸ 4 runs" in desk.text
        assert "3 queued · 1 done" in desk.text
        assert desk.text.count("load@run-") == 2
        await desk.press("j", "j", "right")
        assert desk.text.count("load@run-") == 6
    by_time = listing_of(n.workspace.instances.on_day(DAY), ListOptions(order=Order.TIME), at("00:30")).rows
    assert [row.run is not None for row in by_time[:8]] == [False, *[True] * 6, False]
