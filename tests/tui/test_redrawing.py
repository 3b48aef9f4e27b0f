"""A move of the cursor draws only some lines again, and must leave none stale."""

import pytest

from tests.tui.copies import copying
from tests.tui.desk import desk_at
from tests.tui.promises import promising

pytestmark = pytest.mark.usefixtures("pinned")


def drawn(widget):
    return [list(strip) for strip in widget.render_lines(widget.size.region)]


async def check_moves(desk):
    rows = desk.console.pages[-1].body
    assert len(rows.rows) > 1
    rows.move_to_edge(end=False)
    for step in (1, 1, -1, 99, -1, -99):
        drawn(rows)
        rows.move(step)
        moved = drawn(rows)
        rows.refresh()
        assert moved == drawn(rows)


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["1", "2", "3", "4", ["4", "tab"], "5", "R", ":"])
async def test_no_line_of_a_list_or_the_chart_is_left_stale(night, keys):
    async with desk_at(promising(night, "blocked")) as desk:
        await desk.press(*keys)
        await check_moves(desk)


@pytest.mark.parametrize("keys", ["6", "v"])
async def test_no_line_of_comparisons_or_differences_is_left_stale(night, keys):
    async with desk_at(copying(night)) as desk:
        await desk.press(*keys)
        await check_moves(desk)
