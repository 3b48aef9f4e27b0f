"""Selecting all rows of a filter, and the rows of failures that have the same error."""

import threading

import pytest

from dawnline.tui.console.content import instance_reads
from tests.projects import DAY
from tests.tui.desk import desk_at
from tests.tui.outages import LOADS, REFUSED, outage

pytestmark = pytest.mark.usefixtures("pinned")


def targets(desk):
    return sorted(each.item or each.node for each in desk.console.pages[-1].targets)


async def test_failures_with_one_error_share_a_row_on_which_operations_apply_to_all(night):
    project = outage(night)
    async with desk_at(project) as desk:
        (row,) = [line for line in desk.lines if "▸ 4 failed" in line]
        assert "Connection refused" in row
        await desk.press(*"/load", "enter", "l")
        assert "port 5432" in desk.text
        before = len(project.workspace.audit(100))
        await desk.press("escape", "m", "y")
        assert project.states(*LOADS, "copy_old") == [*["succeeded"] * 4, "failed"]
        assert len(project.workspace.audit(100)) == before + 1


async def test_a_group_opens_into_its_instances_and_stays_open_when_one_leaves(night):
    project = outage(night)
    async with desk_at(project) as desk:
        await desk.press(*"/load", "enter", "enter", "j")
        first = desk.selected
        await desk.press("r", "y")
        assert project.running == [project[first].id]
        assert "▾ 3 failed" in desk.text
        await desk.press("g", "j", "left")
        assert "▸ 3 failed" in desk.text
        assert targets(desk) == sorted(set(LOADS) - {first})


async def test_a_selected_instance_that_joins_a_group_stays_the_only_one_selected(night):
    project = outage(night)
    project.operate("rerun", *LOADS[1:])
    async with desk_at(project) as desk:
        await desk.press(*"/load", "enter", "g")
        assert targets(desk) == LOADS[:1]
        for name in LOADS[1:]:
            project.write_log(name, REFUSED)
        project.finish(*LOADS[1:], code=1)
        await desk.settle()
        assert "▾ 4 failed" in desk.text
        assert targets(desk) == LOADS[:1]


async def test_the_list_does_not_wait_for_the_logs_of_many_failures(night, monkeypatch):
    monkeypatch.setattr(instance_reads, "_MOST_LOGS_AWAITED", 3)
    project = outage(night)
    async with desk_at(project) as desk:
        groups = desk.console.workspace.failure_groups
        may_read = threading.Event()
        read = groups.on_day
        monkeypatch.setattr(groups, "on_day", lambda day: may_read.wait(30) and read(day))
        assert "▸ 4 failed" in desk.text
        project.operate("rerun", LOADS[0])
        desk.console.reload()
        while "▸ 3 failed" not in desk.text:
            await desk.pilot.pause(0.01)
        assert desk.console.background.busy
        may_read.set()


@pytest.mark.parametrize("screen", "23")
async def test_one_key_selects_all_rows_of_a_filter(night, screen):
    project = outage(night)
    async with desk_at(project) as desk:
        await desk.press(screen, *"/connection:pg", "enter", "*")
        assert targets(desk) == ["late", *LOADS]
        await desk.press("*")
        assert not desk.console.pages[-1].body.marks
        before = len(project.workspace.audit(100))
        await desk.press("/", *" state:failed", "enter", "*", "r", "y")
        assert sorted(project.running) == [project[name].id for name in LOADS]
        assert len(project.workspace.audit(100)) == before + 1


async def test_the_connection_filter_works_in_other_lists(night):
    project = outage(night)
    async with desk_at(project) as desk:
        await desk.press(*"/report", "enter", "u", *"/connection:old", "enter")
        assert targets(desk) == []
        await desk.press("escape", *"/connection:pg", "enter", "*")
        assert targets(desk) == LOADS[:1]


async def test_selecting_all_includes_folded_cycles(night):
    project = night("tick: {shell: x, schedule: every 1h}")
    project.go_to("00:30")
    async with desk_at(project) as desk:
        await desk.press(*"/state:waiting", "enter", "*", "f", "y")
        frozen = [each for each in project.workspace.instances.on_day(DAY) if each.frozen]
        assert len(frozen) == 23


async def test_selecting_all_takes_the_matching_items_of_a_loop_and_not_the_loop(night):
    project = night("export: {shell: x, schedule: daily 00:00, for_each: [eu, us, apac]}")
    project.tick()
    project.finish(f"export@{DAY}T00:00[us]", code=1)
    async with desk_at(project) as desk:
        await desk.press("!", "*")
        assert targets(desk) == ["us"]
        await desk.press("r", "y")
        assert len(project.running) == 3
        project.finish(f"export@{DAY}T00:00[us]", code=1)
        project.finish_all()
        await desk.settle()
        await desk.press("*")
        assert targets(desk) == ["export", "us"]
        await desk.press("r", "y")
        assert project.running == [f"export@{DAY}T00:00[us]"]


async def test_the_board_says_only_once_that_a_loop_has_failed(night):
    project = night(
        "export: {shell: x, schedule: daily 00:00, for_each: [eu, us]}",
        "baselines: {morning: {nodes: [export], committed: '06:00'}}",
    )
    project.tick()
    project.finish(f"export@{DAY}T00:00[us]", code=1)
    project.finish_all()
    async with desk_at(project) as desk:
        assert "1 of 2 items failed: us" in desk.text
        assert "failed, 1 of" not in desk.text
