import pytest

from tests.tui.desk import desk_at


@pytest.mark.slow
async def test_it_opens_at_the_end_follows_and_holds_still_when_scrolled(shop):
    shop.write_log("订单汇总", b"".join(b"row %d\n" % n for n in range(500)))
    async with desk_at(shop) as desk:
        await desk.press("j", "l")
        assert "row 499" in desk.text
        shop.write_log("订单汇总", b"fresh\n")
        await desk.settle()
        assert "fresh" in desk.text
        await desk.press("k")
        shop.write_log("订单汇总", b"later\n")
        await desk.settle()
        assert "later" not in desk.text
        await desk.press("G")
        assert "later" in desk.text


@pytest.mark.slow
async def test_a_search_starts_at_the_last_match_and_wraps_round(shop):
    shop.write_log("订单汇总", b"Warn one\n" + b"row\n" * 99 + b"warn two\n" + b"row\n" * 99)
    async with desk_at(shop) as desk:
        await desk.press("j", "l", *"/WARN", "enter")
        assert "▌warn two" in desk.text
        await desk.press("n")
        assert "▌Warn one" in desk.text
        await desk.press(*"/[/]", "enter")
        assert "Not in this log: [/]" in desk.text


@pytest.mark.slow
async def test_attempts_can_be_switched_and_a_rerun_goes_to_the_new_one(shop):
    shop.operate("rerun", "fetch_payments")
    shop.write_log("fetch_payments", b"second try\n")
    shop.finish("fetch_payments", code=1)
    async with desk_at(shop) as desk:
        await desk.press("l")
        assert "second try" in desk.text
        await desk.press("[", "[")
        assert "ERROR 503" in desk.text
        assert "There is no earlier attempt." in desk.text
        await desk.press("r", "y")
        assert "attempt 3 of 3" in desk.text
        assert "No output yet" in desk.text


@pytest.mark.slow
async def test_a_deleted_log_is_reported(shop):
    shop.workspace.instances.attempts(shop["fetch_payments"].key)[0].log.unlink()
    async with desk_at(shop) as desk:
        await desk.press("l")
        assert "The log cannot be read" in desk.text
