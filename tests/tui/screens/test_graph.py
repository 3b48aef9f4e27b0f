import re

import pytest

from dawnline.core.common.errors import UnreachableError
from dawnline.tui.console.screens import graph
from tests.tui.desk import NARROW, WIDE, desk_at
from tests.tui.promises import NODES, SETTINGS, promising
from tests.tui.test_snapshots import AsText


async def open_graph(desk, name):
    desk.console.open(graph.GraphPage(desk.night[name]))
    await desk.settle()


def picture(desk):
    """The page, without the frame around it."""
    return "\n".join(desk.lines[3:-2]) + "\n"


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
async def test_the_key_path_is_marked(night, pinned, snapshot, size):
    async with desk_at(promising(night, "blocked"), size) as desk:
        await open_graph(desk, "ready")
        assert picture(desk) == snapshot(extension_class=AsText)


async def test_arrows_walk_the_edges_and_retrace_their_way(shop):
    async with desk_at(shop) as desk:
        await desk.press("z")
        visited = [desk.selected]
        for key in ("right", "right", "right", "left", "left", "left", "left", "right", "down", "right"):
            await desk.press(key)
            visited.append(desk.selected)
        assert visited == [
            *("fetch_payments", "ledger", "report", "report", "ledger", "fetch_payments"),
            *("export_orders", "export_orders", "fetch_payments", "clean_orders", "ledger"),
        ]


async def test_keys_typed_ahead_act_on_the_box_that_they_reach(shop):
    async with desk_at(shop) as desk:
        await desk.press("z", "left", "z", "right", "down", "right", "x", "y")
        assert desk.audited[:2] == ("kill", "订单汇总@2026-03-10T02:00")


async def test_an_edge_can_be_unlinked_and_several_boxes_selected(shop):
    async with desk_at(shop) as desk:
        await desk.press("z", "right", "U", "y")
        assert desk.audited[0] == "unlink"
        assert "·· unlinked" in desk.text
        await open_graph(desk, "export_orders")
        await desk.press("right", "space", "space")
        assert {each.node for each in desk.console.pages[-1].targets} == {"fetch_payments", "clean_orders"}
        await desk.press("escape")
        assert [each.node for each in desk.console.pages[-1].targets] == ["clean_orders"]


async def test_n_marks_the_key_path_of_the_next_baseline(night, pinned):
    settings = SETTINGS + '  early: {nodes: [facts], committed: "07:00"}'
    async with desk_at(promising(night, "alert", NODES, settings)) as desk:
        await open_graph(desk, "clean")
        assert "key path of morning" in desk.text
        await desk.press("n")
        assert "key path of early" in desk.text


@pytest.mark.slow
async def test_200_parents_and_200_children(night, pinned, snapshot):
    parents = [f"抽取_华东区域_门店订单明细_{number:03}" for number in range(200)]
    nodes = [f"{name}: {{schedule: daily 01:00}}" for name in parents]
    nodes.append(f"hub: {{schedule: daily 01:00, after: [{', '.join(parents)}]}}")
    child = "a_very_long_name_of_a_regional_report_{:03}"
    nodes += [f"{child.format(number)}: {{schedule: daily 05:00, after: [hub]}}" for number in range(200)]
    nodes.append(f"last: {{schedule: daily 05:00, after: [{child.format(199)}]}}")
    nodes.append("broken: {shell: x, schedule: daily 01:00, after: [hub]}")
    project = night("\n".join(nodes))
    project.go_to("01:00")
    project.finish("broken", code=1)
    async with desk_at(project) as desk:
        await open_graph(desk, "hub")
        assert picture(desk) == snapshot(extension_class=AsText, name="top")
        await desk.press("right", "G")
        assert picture(desk) == snapshot(extension_class=AsText, name="end")
        await desk.press("right")
        assert desk.selected == "last"


async def test_earlier_cycles_absent_parents_and_no_edges(night, pinned, snapshot):
    project = night("""
        stock: {shell: x, schedule: hourly, previous: [self]}
        alone: {shell: x}
        """)
    project.go_to("00:30")
    async with desk_at(project) as desk:
        await open_graph(desk, "stock@2026-03-10T00:00")
        assert picture(desk) == snapshot(extension_class=AsText)
        await desk.press("left", "l")
        assert "stock@2026-03-09T23:00 does not exist." in desk.text
        await open_graph(desk, "alone")
        assert "It has no parents and no children." in desk.text


async def test_a_failed_read_says_why(shop, monkeypatch):
    def fail(*_, **__):
        raise UnreachableError("the database is down")

    monkeypatch.setattr(graph, "read_neighbourhood", fail)
    async with desk_at(shop) as desk:
        await desk.press("z", "right", "down", "space", "U")
        assert "the database is down" in desk.text


async def test_a_shortcut_does_not_break_the_line_of_the_key_path(night, pinned):
    nodes = """
        first: {shell: x, schedule: daily 01:00, expected: 10m}
        second: {shell: x, schedule: daily 01:00, expected: 10m, after: [first]}
        third: {shell: x, schedule: daily 01:00, expected: 10m, after: [first, second]}
        last: {shell: x, schedule: daily 01:00, expected: 10m, after: [third]}
        """
    project = night(nodes, 'baselines: {morning: {nodes: [last], committed: "06:00"}}')
    async with desk_at(project, WIDE) as desk:
        await open_graph(desk, "last")
        assert re.search(r"first +┣━+▸┃ second +┣━+▸┃ third +┣━+▸┃ last", desk.text)


async def test_the_key_path_stays_marked_when_it_leads_into_an_earlier_day(night, pinned):
    nodes = "stock: {shell: x, schedule: daily 01:00, expected: 10m, previous: [self]}"
    project = night(nodes, 'baselines: {morning: {nodes: [stock], committed: "06:00"}}')
    project.go_to("01:00")
    project.finish("stock", code=1)
    project.go_to("2026-03-11T02:00")
    async with desk_at(project) as desk:
        await open_graph(desk, "stock@2026-03-11T01:00")
        await desk.press("left", "z")
        assert desk.console.pages[-1].instance.id == "stock@2026-03-10T01:00"
        assert re.search(r"stock +┣━+▸┃ stock", desk.text)


async def test_the_log_gets_the_lines_that_the_picture_leaves_free(shop):
    async with desk_at(shop) as desk:
        await desk.press("z")
        assert "ERROR 503 [/]" in desk.text
        await desk.press("left")
        assert "ERROR 503 [/]" not in desk.text


async def test_from_the_board_it_marks_the_selected_baseline(night, pinned):
    settings = SETTINGS + '  early: {nodes: [facts], committed: "07:00"}'
    async with desk_at(promising(night, "alert", NODES, settings)) as desk:
        await desk.press("j", "z")
        assert "key path of early" in desk.text
