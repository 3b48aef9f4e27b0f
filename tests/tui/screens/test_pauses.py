"""Pausing and resuming in the console, and how the header shows pauses and environments."""

import pytest

from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import BeginPause
from tests.projects import at
from tests.repositories import commit
from tests.tui.desk import desk_at
from tests.tui.outages import BASELINE, LOADS, outage

pytestmark = pytest.mark.usefixtures("pinned")


def paused(project):
    return [(str(pause.target), pause.until) for pause in project.workspace.overview().pauses]


async def test_a_pause_shows_in_the_header_the_list_and_the_reasons(night):
    project = outage(night, BASELINE)
    async with desk_at(project) as desk:
        assert "C pause pg" in desk.lines[-1]
        await desk.press("C", "p", "#", *"db down", "enter", "y")
        assert desk.audited[1:] == ("connection pg", "db down")
        project.go_to("01:40")
        assert project.running == []
        for keys in ("1", "5", "3", "2"):
            await desk.press(keys)
            assert "PAUSED  connection pg by ops until resumed" in desk.lines[1]
        await desk.press(*"/late", "enter")
        assert "paused: pg" in desk.text
        await desk.press("w")
        assert "connection pg is paused by ops" in desk.text
        await desk.press("C", "r")
        assert "4 of them will wait, because connection pg is paused" in desk.text


async def test_the_selected_failures_connection_is_offered_first(night):
    project = outage(night)
    async with desk_at(project) as desk:
        await desk.press(*"/copy_old", "enter", "C")
        names = [row.target.name for row in desk.console.pages[-1].body.rows]
        assert names[:3] == ["pg_old", "pg", "archive"]
        assert "window Sun 03-15 02:00 until 04:00" in desk.text
        await desk.press("C", "escape", *"/report", "enter", "C", "p", "y")
        assert paused(project) == [("connection pg", None)]


async def test_a_pause_can_have_an_end_and_a_bad_end_changes_nothing(night):
    project = outage(night, BASELINE)
    async with desk_at(project) as desk:
        await desk.press("C", "p", "a", *"soon", "enter")
        assert "soon" in desk.lines[-2]
        assert paused(project) == []
        await desk.press("ctrl+u", *"04:00", "enter", "y")
        assert paused(project) == [("connection pg", at("04:00"))]
        await desk.press("p", "a", *"1h", "enter", "y")
        assert "connection pg by ops until 02:10" in desk.lines[1]
        project.go_to("02:10")
        await desk.settle()
        assert "PAUSED" not in desk.text
        assert project.states("late") == ["running"]


async def test_a_node_can_be_paused_until_a_time_and_resumed_with_the_same_key(night):
    project = outage(night)
    async with desk_at(project) as desk:
        await desk.press(*"/late", "enter", "p", "a", *"2h", "enter", "y")
        assert paused(project) == [("node late", at("03:10"))]
        await desk.press("p", "y")
        assert paused(project) == []


async def test_a_pool_a_workflow_and_everything_can_be_paused(night):
    project = outage(night)
    async with desk_at(project) as desk:
        await desk.press("C")
        for name in ("default", "finance", "everything"):
            await desk.press("/", "ctrl+u", *name, "enter", "p", "y")
        header = " ".join(desk.lines[1:4])
        for target in ("pool default", "workflow finance", "everything"):
            assert f"{target} by ops until resumed" in header


async def test_pauses_that_do_not_fit_are_counted_and_a_preview_keeps_its_keys(night):
    loads = [f"load_{number:02}" for number in range(12)]
    project = outage(night, loads=loads)
    for name in loads:
        project.ask(BeginPause(PauseTarget(PauseScope.NODE, name), at("04:00")))
    project.stop_engine()
    async with desk_at(project, read_only=True) as desk:
        header = " ".join(desk.lines[1:5])
        assert f"and {12 - header.count('until 04:00')} more" in header
        assert "1 Baselines" in desk.lines[5]
    project.start_engine()
    async with desk_at(project) as desk:
        await desk.press("!", "*", "r")
        assert "y confirm" in "\n".join(desk.lines[:-2])


async def test_an_open_window_is_in_the_header(night):
    project = outage(night)
    project.go_to("2026-03-15T02:30")
    async with desk_at(project) as desk:
        assert "connection archive for maintenance until 04:00" in desk.lines[1]


async def test_rerunning_a_connections_failures_takes_yesterdays_and_no_others(night):
    project = outage(night)
    keys = [project[name].key for name in (*LOADS, "copy_old")]
    project.go_to("2026-03-11T00:10")
    async with desk_at(project) as desk:
        await desk.press("C", "enter")
        assert sorted(desk.listed) == LOADS
        await desk.press("escape", "r", "y")
        attempts = {view.node: view.attempts for view in project.workspace.instances.get(keys)}
        assert attempts == {**dict.fromkeys(LOADS, 2), "copy_old": 1}


async def test_the_advice_to_resume_previews_the_resume(night):
    project = outage(night, BASELINE)
    project.ask(BeginPause(PauseTarget(PauseScope.CONNECTION, "pg")))
    project.operate("rerun", *LOADS)
    async with desk_at(project) as desk:
        await desk.until("A advice")
        await desk.press("A")
        assert "Resume connection pg" in desk.text
        await desk.press("y")
        assert project.states(*LOADS) == ["running"] * 4


async def test_a_read_only_console_lists_but_refuses(night):
    project = outage(night)
    async with desk_at(project, read_only=True) as desk:
        for key in "pr":
            await desk.press("C", key)
            assert "This console is read-only." in desk.text
            await desk.press("y", "C")
        assert paused(project) == []


async def test_the_header_and_the_previews_name_a_protected_environment(night, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    project = outage(night, "environments: {prod: {default: true, protected: true}, dev: {}}")
    async with desk_at(project) as desk:
        assert "prod · protected" in desk.lines[0]
        assert "engine live" in desk.lines[0]
        header = desk.console.screen._compositor.render_strips()[0]
        assert sum(each.cell_length for each in header if each.style.reverse) > 50
        for keys in ("r", "m", "b", "D", "Cp"):
            await desk.press(*keys)
            assert any("╭" in line and "prod · protected" in line for line in desk.lines), keys
            await desk.press("escape")


async def test_the_board_says_that_a_held_instance_has_also_failed(night):
    project = outage(night, BASELINE)
    async with desk_at(project) as desk:
        await desk.press("C", "p", "y", "1")
        line = next(line for line in desk.lines if "Held by" in line)
        assert "load_orders  failed, exit code 1 · is held" in line
        await desk.press("enter")
        assert any("load_orders" in line and "failed" in line for line in desk.lines)


async def test_a_deploy_that_needs_force_promises_no_new_version(night):
    project = outage(night, "environments: {prod: {default: true, protected: true}, dev: {}}")
    root = project.workspace.root
    commit(root)
    (root / "workflows/new.yaml").write_text("nodes: {extra: {shell: x}}")
    async with desk_at(project) as desk:
        await desk.press("D")
        assert "--force" in desk.text
        assert "This deploy is refused" in desk.text
        assert "will be live" not in desk.text
        assert "y confirm" not in desk.text
        await desk.press("y")
        assert project.workspace.overview().version == 1
        commit(root)
        await desk.press("escape", "D")
        assert "Version 2 will be live" in desk.text
