import pytest
from textual import events

from tests.tui.desk import desk_at


async def test_cursor_keys_edit_a_prompt_in_the_same_burst_that_opens_it(shop):
    async with desk_at(shop) as desk:
        await desk.press(*"/xepot", "left", "r", "home", "delete", "r", "right", "end", "z", "backspace")
        assert desk.lines[-1] == " / report"
        assert desk.listed == ["report"]
        await desk.press("enter")
        assert "? help" in desk.lines[-1]


async def test_a_long_text_scrolls_to_the_cursor(shop):
    async with desk_at(shop) as desk:
        await desk.press("/", *"start", *"订" * 50, *"end")
        assert desk.lines[-1].endswith("订end")
        await desk.press("home")
        assert desk.lines[-1].startswith(" / start订")


async def test_pasted_text_goes_to_the_cursor_of_a_prompt_that_was_typed_ahead(shop):
    async with desk_at(shop) as desk:
        for key in ("r", "#", *"()", "left"):
            desk.console.post_message(events.Key(key, key if len(key) == 1 else None))
        desk.console.post_message(events.Paste("[b]y[/]\n"))
        await desk.press("enter", "y")
        assert desk.audited[2] == "([b]y[/])"


@pytest.mark.slow
async def test_arrows_step_a_day_until_home_moves_the_cursor_into_it(shop):
    async with desk_at(shop) as desk:
        await desk.press("b", "left", "home", *["right"] * 7, "left", "delete", "2")
        assert "2026-02-09" in desk.text
        await desk.press("end", "right")
        assert "2026-02-10" in desk.text
