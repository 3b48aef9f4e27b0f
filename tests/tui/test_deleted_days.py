from datetime import timedelta

import pytest

from tests.projects import DAY
from tests.tui.desk import desk_at

NODES = "a: {shell: x, schedule: daily 01:00}\nb: {shell: x, schedule: daily 01:00, after: [a]}"
KEPT = 12


@pytest.fixture
def aged(night, pinned):
    """Its first day has been deleted, and no other."""
    project = night(NODES, f"retention: {KEPT}d\nbaselines: {{up: {{nodes: [b], committed: '06:00'}}}}")
    for number in range(KEPT + 2):
        project.go_to(f"{DAY + timedelta(number)}T02:00")
        project.finish_all()
    return project


@pytest.mark.slow
@pytest.mark.parametrize("screen", "246")
async def test_a_deleted_day_says_so_and_does_not_suggest_running_it(aged, screen):
    async with desk_at(aged) as desk:
        await desk.press(screen, *"[" * KEPT)
        assert "etention" not in desk.text
        await desk.press("[")
        assert "retention has deleted" in desk.text.lower()
        assert "dawnline run" not in desk.text


@pytest.mark.slow
async def test_a_day_that_was_never_run_still_suggests_running_it(aged):
    async with desk_at(aged) as desk:
        await desk.press("2", *"]" * 3)
        assert "dawnline run --day" in desk.text


@pytest.mark.slow
async def test_the_board_keeps_the_record_of_a_deleted_day(aged):
    async with desk_at(aged) as desk:
        await desk.press("1", *"[" * (KEPT + 1))
        assert "safe" in desk.text
