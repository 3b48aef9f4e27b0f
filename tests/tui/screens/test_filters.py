import pytest

from tests.tui.desk import desk_at
from tests.tui.promises import promising

pytestmark = pytest.mark.usefixtures("pinned")


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["1", "2", "3", "5", ["5", "tab", "tab"], "2d"])
async def test_a_slash_filters_every_list_and_escape_shows_all_rows_again(night, keys):
    async with desk_at(promising(night, "blocked")) as desk:
        await desk.press(*keys)
        rows = desk.console.pages[-1].body
        before = len(rows.rows)
        await desk.press(*"/[zzz]", "enter")
        assert "Nothing matches [zzz]" in desk.text
        assert any(line.startswith(" / [zzz]") and line.endswith("Esc clears") for line in desk.lines)
        await desk.press("escape")
        assert len(rows.rows) == before > 0
        assert "zzz" not in desk.text


async def test_events_are_filtered_by_their_text_or_their_instance_and_still_all_counted(night):
    async with desk_at(promising(night, "blocked")) as desk:
        await desk.press("5", *"/state:failed error", "enter")
        page = desk.console.pages[0]
        assert [(event.kind, event.instance.node) for event in page.body.rows] == [("error", "payments")]
        assert "2 open" in desk.text
        await desk.press("/", "ctrl+u", *"state:nope")
        assert "There is no state nope" in desk.text
        await desk.press("escape")
        assert len(page.body.rows) == 1


async def test_a_screen_without_a_list_says_so(shop):
    async with desk_at(shop) as desk:
        await desk.press("enter", "/")
        assert "This screen has no list to filter." in desk.text
