import pytest

from tests.tui.desk import desk_at

LAST_TWO_DAYS = ("b", "left", "left", "tab", "left")


@pytest.mark.slow
async def test_a_backfill_runs_its_days_in_order_and_the_frame_follows_it(shop):
    async with desk_at(shop) as desk:
        await desk.press(*LAST_TWO_DAYS, "enter", "#", *"new rates", "enter", "y")
        assert desk.audited == ("backfill", "2026-03-08 to 2026-03-09 of fetch_payments", "new rates")
        assert len(desk.console.pages) == 1
        assert "backfill ┄┄┄┄┄ 0/2" in desk.lines[2]
        shop.finish("fetch_payments@2026-03-08")
        await desk.press("7", "enter")
        assert "1/2" in desk.lines[2]
        assert desk.console.pages[-1].instance.id == "fetch_payments@2026-03-09T01:30"
        shop.finish("fetch_payments@2026-03-09")
        await desk.until("has succeeded")
        assert "2/2" not in desk.lines[2]


@pytest.mark.slow
async def test_several_are_backfilled_together_newest_first_and_side_by_side(shop):
    async with desk_at(shop) as desk:
        await desk.press(" ", " ", "b", "ctrl+u", *"2026-03-01", "down", "ctrl+u", *"2026-03-03")
        await desk.press("tab", "tab", "right", "tab", " ", "enter", "y")
        assert {name for name in shop.running if "03-10" not in name} == {
            f"{node}@2026-03-0{day}T{time}"
            for node, time in (("fetch_payments", "01:30"), ("订单汇总", "02:00"))
            for day in (2, 3)
        }
        assert "selected" not in desk.text


@pytest.mark.slow
async def test_mistakes_are_told_in_the_form_which_keeps_what_was_typed(shop):
    async with desk_at(shop) as desk:
        await desk.press("b", "right", "enter")
        assert "From is after To" in desk.text
        await desk.press("left", "left", "tab", "ctrl+u", *"2027-01-01", "enter")
        assert "2027-01-01 has not come yet" in desk.text
        await desk.press("ctrl+u", *"today", "tab", "tab", "backspace", "0", "up", "enter")
        assert "give a number from 1" in desk.text
        await desk.press("backspace", "3", "enter")
        assert "2 days, 3 at a time" in desk.text
        await desk.press("escape")
        assert "2026-03-09" in desk.text
        assert "today" in desk.text
        await desk.press("escape")
        assert len(desk.console.pages) == 1
        assert shop.workspace.backfills.recent() == []


@pytest.mark.slow
async def test_a_failed_day_is_announced_on_any_page(shop):
    async with desk_at(shop) as desk:
        await desk.press(*LAST_TWO_DAYS, "enter", "y")
        shop.finish("fetch_payments@2026-03-08", code=1)
        await desk.until("has stopped because a day failed")
        await desk.press("7", "enter", "r", "y")
        assert shop.states("fetch_payments@2026-03-08") == ["running"]


@pytest.mark.slow
async def test_x_cancels_a_backfill_and_leaves_what_runs(shop):
    async with desk_at(shop) as desk:
        await desk.press("7", "x")
        assert "There have been no backfills." in desk.text
        await desk.press("2", *LAST_TWO_DAYS, "tab", "y", "enter", "y", "7", "x", "y")
        (backfill,) = shop.workspace.backfills.recent()
        assert desk.audited == ("cancel", f"backfill {backfill.id}", None)
        assert [(each.node, each.state) for each in backfill.instances] == [("fetch_payments", "running")]
        assert "■ cancelled" in desk.text
        await desk.press("x")
        assert "has already ended" in desk.text


@pytest.mark.slow
async def test_the_page_opens_on_a_backfill_begun_since_it_was_last_seen(shop):
    async with desk_at(shop) as desk:
        await desk.press(*LAST_TWO_DAYS, "enter", "y", "7")
        await desk.press("2", *"/report", "enter", *LAST_TWO_DAYS, "enter", "y")
        await desk.press("7", "enter")
        assert desk.selected == "report"


@pytest.mark.slow
async def test_a_backfill_keeps_going_in_one_slot_and_r_resumes_its_failed_day(shop):
    async with desk_at(shop) as desk:
        await desk.press(*LAST_TWO_DAYS, "tab", "tab", "tab", "tab", "y", "tab", "1", "enter")
        assert "at most 1 slot" in desk.text
        assert "Duration" in desk.text
        await desk.press("y", "7")
        shop.finish("fetch_payments@2026-03-08", code=1)
        shop.finish("fetch_payments@2026-03-09")
        await desk.until("has ended with 1 of 2 days done")
        await desk.until("press r, or run dawnline backfill --resume")
        await desk.press("r", "enter", "y")
        assert shop.states("fetch_payments@2026-03-08") == ["running"]
        assert shop.workspace.backfills.recent()[0].slots == 1
