import random

import pytest

from dawnline.tui.console.keymap import ACTIONS
from tests.tui.desk import NARROW, WIDE, desk_at


@pytest.mark.slow
async def test_why_leads_to_the_cause_where_it_can_be_fixed(shop):
    async with desk_at(shop) as desk:
        await desk.press(*"/report", "enter", "w", "enter")
        assert (desk.console.pages[-1].breadcrumb, desk.selected) == ("details", "fetch_payments")
        await desk.press("r", "y")
        assert shop.states("fetch_payments") == ["running"]


@pytest.mark.slow
async def test_why_names_a_failure_ten_levels_up_and_enter_goes_there(night, pinned):
    chain = [f"step{n}: {{shell: x, schedule: daily 01:00, after: [step{n - 1}]}}" for n in range(1, 11)]
    project = night("\n".join(["step0: {shell: x, schedule: daily 01:00}", *chain]))
    project.go_to("01:00")
    project.finish("step0", code=1)
    async with desk_at(project) as desk:
        await desk.press(*"/step10", "enter", "w")
        assert "step0@2026-03-10T01:00" in desk.text
        assert "10 levels upstream" in desk.text
        await desk.press("U")
        assert "Only a direct parent" in desk.text
        await desk.press("enter")
        assert (desk.console.pages[-1].breadcrumb, desk.selected) == ("details", "step0")


@pytest.mark.slow
async def test_a_definition_tells_its_tables_and_where_each_edge_came_from(night, pinned):
    nodes = """
        load: {shell: x, schedule: daily 01:00, outputs: [shop.orders]}
        facts:
          sql: {connection: wh, text: insert into facts select * from orders join rates using (day)}
          schedule: daily 01:00
          outputs: [shop.spare]
          previous: [self]
        report: {shell: x, schedule: daily 01:00, after: [shop.facts]}
        """
    async with desk_at(night(nodes, "connections: {wh: {type: sqlite, path: wh.db}}"), (80, 50)) as desk:
        await desk.press(*":facts", "enter", "i")
        assert {
            "load SQL reads shop.orders",
            "facts previous cycle",
            "report after shop.facts",
            "shop.rates external: no node outputs it",
            "shop.facts → report",
            "shop.spare no node consumes it",
        } <= {" ".join(line.split()) for line in desk.lines}


@pytest.mark.slow
async def test_u_and_d_walk_the_graph_and_escape_retraces_it(shop):
    async with desk_at(shop) as desk:
        await desk.press("d", "d")
        assert desk.selected == "report"
        await desk.press("d", "l")
        assert "It has no children." in desk.text
        await desk.press("escape", "escape", "escape", "u")
        assert desk.selected == "export_orders"


@pytest.mark.slow
async def test_the_palette_jumps_to_a_node_and_runs_an_action(shop):
    async with desk_at(shop) as desk:
        await desk.press(*":clnord", "enter")
        assert "WORKFLOW / NODE" in desk.text
        assert desk.selected == "clean_orders"
        await desk.press(*":copy its", "enter")
        assert desk.console.clipboard == "clean_orders@2026-03-10T01:00"


@pytest.mark.slow
async def test_the_tree_opens_children_across_workflows_and_follows_a_deploy(shop):
    async with desk_at(shop) as desk:
        await desk.press(*":export_orders", "enter", "right")
        assert desk.text.count("fetch_payments") == 2
        await desk.press("left")
        assert desk.text.count("fetch_payments") == 1
        shop.deploy({"extra": "archive: {shell: x, schedule: manual}"})
        await desk.press(*":archive", "enter")
        await desk.press("escape", *":archive", "enter", "l")
        assert "archive has no instance today." in desk.text


@pytest.mark.slow
async def test_a_key_that_cannot_act_says_why(shop):
    async with desk_at(shop) as desk:
        await desk.press("W")
        assert "W does nothing here. Log: turn wrapping of long lines" in desk.text
        await desk.press("3", "r")
        assert "Select a node first." in desk.text


@pytest.mark.slow
@pytest.mark.parametrize("size", [NARROW, WIDE, (20, 6)])
async def test_no_run_of_keys_breaks_it(shop, size):
    keys = [key for action in ACTIONS if action.name not in ("quit", "suspend") for key in action.keys]
    chance = random.Random(size[0])
    async with desk_at(shop, size) as desk:
        for _ in range(25):
            await desk.press(*chance.choices([*keys, *["escape"] * 8], k=8))
        await desk.press("escape", "escape", "2")
        assert desk.console.is_running
        assert len(desk.console.pages) == 1


async def test_why_shows_the_log_of_the_cause_or_else_its_details(shop):
    async with desk_at(shop, WIDE) as desk:
        await desk.press(*"/report", "enter", "w")
        assert "ERROR 503" in desk.text
        await desk.press("j")
        assert (desk.selected, "ERROR 503" in desk.text) == ("report", False)
        assert "Held by" in desk.text
        await desk.press("k")
        await desk.pilot.resize_terminal(80, 14)
        await desk.settle()
        assert "ERROR 503" not in desk.text
        assert "fetch_payments" in desk.text


async def test_a_slash_filters_the_tree_as_it_filters_instances(shop):
    async with desk_at(shop) as desk:
        await desk.press("3", *"/owner:data-eng clean", "enter")
        assert (desk.selected, "export_orders" in desk.text) == ("clean_orders", False)
        await desk.press("/", "ctrl+u", *"state:failed", "enter")
        assert desk.selected == "fetch_payments"
        await desk.press("/", "x")
        assert "There is no state failedx" in desk.text
        await desk.press("escape", "escape")
        assert (desk.selected, "export_orders" in desk.text) == ("fetch_payments", True)


async def test_i_shows_the_definition_on_any_instance(shop):
    async with desk_at(shop) as desk:
        await desk.press("l", "i")
        assert "log › definition" in desk.text
        assert "./fetch.sh" in desk.text
