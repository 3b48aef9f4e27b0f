"""The jobs of somebody on call, each from the home screen and within its number of keys."""

import pytest

from tests.tui.copies import copying
from tests.tui.desk import NARROW, desk_at
from tests.tui.promises import promising

pytestmark = [pytest.mark.usefixtures("pinned"), pytest.mark.parametrize("size", [NARROW, (200, 50)])]


@pytest.mark.slow
async def test_whether_we_will_be_late_takes_no_key(night, size):
    async with desk_at(promising(night, "overtime"), size) as desk:
        assert desk.lines[5].split()[:4] == ["✗", "overtime", "morning", "06:00"]
        assert "late" in desk.lines[5]
        assert "▶ clean" in desk.lines[5]


@pytest.mark.slow
async def test_the_culprits_log_takes_one_key(night, size):
    async with desk_at(promising(night, "blocked"), size) as desk:
        await desk.press("l")
        assert "› log" in desk.lines[2]
        assert "503 from the gateway" in desk.text


@pytest.mark.slow
async def test_reading_a_failure_and_fixing_it_takes_three_keys(night, size):
    project = promising(night, "blocked")
    async with desk_at(project, size) as desk:
        await desk.press("l", "r", "y")
        assert project.states("payments") == ["running"]
        await desk.press("escape")
        assert "morning is in alert" in desk.text
        assert desk.selected == "clean"


@pytest.mark.slow
async def test_why_it_has_not_started_takes_one_key(night, size):
    project = night(
        """
        hog: {shell: x, schedule: daily 01:00, expected: 1h}
        report: {shell: x, schedule: daily 01:10, expected: 5m}
        """,
        "pools: {default: 1}\nbaselines: {morning: {nodes: [report], committed: '06:00'}}",
    )
    project.go_to("01:00")
    project.go_to("01:20")
    async with desk_at(project, size) as desk:
        await desk.press("w")
        assert "What holds report@" in desk.text
        assert "slot" in desk.text
        assert "hog" in desk.text


@pytest.mark.slow
async def test_killing_and_rerunning_a_hung_job_takes_four_keys(night, size):
    project = promising(night, "alert")
    async with desk_at(project, size) as desk:
        await desk.press("x", "y", "r", "y")
        assert (project["clean"].state, project["clean"].attempts) == ("running", 2)


async def test_a_hung_job_behind_a_failure_takes_three_keys(night, size):
    project = promising(night, "blocked")
    async with desk_at(project, size) as desk:
        await desk.until("O other")
        await desk.press("O", "A", "y")
        assert project.states("payments", "clean") == ["failed", "running"]
        assert project["clean"].attempts == 2


async def test_a_hung_job_that_is_slow_to_die_takes_no_more_keys(night, size, monkeypatch):
    project = promising(night, "alert")
    die = project.executor.stop
    monkeypatch.setattr(project.executor, "stop", lambda key: None)
    async with desk_at(project, size) as desk:
        await desk.press("x", "y")
        assert project.states("clean") == ["killing"]
        assert "r rerun" in desk.lines[-1]
        await desk.press("r", "y")
        die(project["clean"].key)
        project.tick()
        assert (project["clean"].state, project["clean"].attempts) == ("running", 2)


@pytest.mark.slow
async def test_from_a_comparisons_rows_to_rerunning_its_producer_takes_five_keys(night, size):
    project = copying(night)
    async with desk_at(project, size) as desk:
        await desk.press("6", "enter")
        assert "10.50 ≠ 10.40" in desk.text
        await desk.press("u", "R", "y")
        assert project.states("copy", "check_copy") == ["running", "waiting"]
        assert desk.audited[1] == "copy@2026-03-10T01:00 with downstream"
