import pytest
from rich.cells import cell_len

from dawnline.core.workspace.instances import Instances
from dawnline.tui.console.content import instance_cells
from dawnline.tui.console.screens import instance_columns
from tests.tui.desk import SHOP, WIDE, desk_at


@pytest.mark.slow
async def test_an_untouched_cursor_goes_to_new_trouble_and_a_steered_one_stays(night, pinned):
    project = night("\n".join(f"{name}: {{shell: x, schedule: daily 01:00}}" for name in "abc"))
    project.go_to("01:00")
    async with desk_at(project) as desk:
        project.finish("c", code=1)
        await desk.settle()
        assert desk.selected == "c"
        await desk.press("j")
        project.finish("b", code=1)
        await desk.settle()
        assert (desk.listed, desk.selected) == (["b", "c", "a"], "a")


@pytest.mark.slow
async def test_a_filter_narrows_as_it_is_typed_and_escape_clears_it(shop):
    async with desk_at(shop) as desk:
        await desk.press(*"/state:succ,fail owner:DATA-ENG")
        assert desk.listed == ["export_orders", "clean_orders"]
        await desk.press("ctrl+u", *"ledger@2026-03-10T02:00", "enter")
        assert desk.listed == ["ledger"]
        await desk.press("escape")
        assert (len(desk.listed), desk.selected) == (6, "ledger")


@pytest.mark.slow
async def test_trouble_includes_what_is_frozen(shop):
    shop.operate("freeze", "report")
    async with desk_at(shop) as desk:
        await desk.press("!")
        assert desk.listed == ["fetch_payments", "report"]
        assert "frozen" in desk.text


@pytest.mark.slow
async def test_sorting_keeps_the_selection(shop):
    async with desk_at(shop) as desk:
        await desk.press("s", "s")
        assert desk.listed == sorted(desk.listed)
        await desk.press("s")
        assert desk.listed[:3] == ["订单汇总", "clean_orders", "export_orders"]
        await desk.press("S")
        assert (desk.listed[-1], desk.selected) == ("订单汇总", "fetch_payments")


@pytest.mark.slow
async def test_after_midnight_it_shows_the_new_day_and_points_to_yesterdays_trouble(shop):
    async with desk_at(shop) as desk:
        shop.go_to("2026-03-11T00:05")
        await desk.settle()
        assert "2026-03-11 today" in desk.text
        assert "[ yesterday ✗ 1" in desk.text
        await desk.press("[")
        assert "✗ failed" in desk.text


async def test_wide_names_keep_the_columns_aligned(shop):
    async with desk_at(shop) as desk:
        rows = [line for line in desk.lines if "订单汇总" in line or "ledger" in line]
        assert len(rows) == 2
        assert len({cell_len(line[: line.index("02:00")]) for line in rows}) == 1


@pytest.mark.slow
async def test_a_huge_day_draws_only_what_is_in_view(shop, monkeypatch):
    model = shop["report"]
    day = [model._replace(key=model.key + (1 + n) * 2**40, node=f"n{n}") for n in range(100_000)]
    drawn = set()
    monkeypatch.setattr(Instances, "on_day", lambda *_: day)
    monkeypatch.setattr(
        instance_columns,
        "duration_text",
        lambda row, now: drawn.add(row.key) or instance_cells.duration_text(row, now),
    )
    async with desk_at(shop) as desk:
        await desk.press("G")
        assert "n99999" in desk.text
        assert "100,000/100,000" in desk.text
        assert len(drawn) < 100


@pytest.mark.slow
async def test_the_pane_follows_the_cursor_and_goes_when_the_terminal_shrinks(shop):
    async with desk_at(shop, WIDE) as desk:
        assert "ERROR 503" in desk.text
        await desk.press("j", "j")
        assert "Held by    fetch_payments@2026-03-10T01:30 failed" in desk.text
        await desk.pilot.resize_terminal(80, 24)
        await desk.settle()
        assert "Held by" not in desk.text


@pytest.mark.slow
async def test_it_says_when_the_files_differ_from_what_is_live(night, pinned):
    project = night(SHOP)
    (project.root / "dawnline.yaml").write_text("project: another\n")
    async with desk_at(project) as desk:
        assert "files differ: D deploy" in desk.lines[2]


@pytest.mark.slow
async def test_short_names_leave_room_for_the_note(night, pinned):
    project = night("extract: {shell: x, schedule: daily 01:00}")
    project.go_to("01:00")
    project.finish("extract", code=1)
    async with desk_at(project) as desk:
        heading = next(line for line in desk.lines if "NOTE" in line)
        assert heading.index("NOTE") <= 50
