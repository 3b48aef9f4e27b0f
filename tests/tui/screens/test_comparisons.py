import threading

import pytest

from dawnline.core.tasks.compare.differences import Differences
from tests.tui.copies import SOURCE, copying, finish_comparing, write_sides
from tests.tui.desk import desk_at


@pytest.fixture
def copies(night, pinned):
    return copying(night)


@pytest.mark.slow
async def test_the_differing_cells_are_one_key_from_a_failed_comparison_on_any_screen(copies):
    copies.review()
    async with desk_at(copies) as desk:
        for way in ("1", "2 g", "4", "5", "1 l", "1 w", "2 g enter"):
            await desk.press(*way.split())
            assert "v differences" in desk.lines[-1], desk.text
            await desk.press("v")
            assert "10.50 ≠ 10.40" in desk.text


@pytest.mark.slow
async def test_a_rerun_of_the_producer_with_downstream_mends_a_copy_and_the_old_report_stays(copies):
    async with desk_at(copies) as desk:
        assert "4 rows changed" in desk.text
        await desk.press("v", "u", "R", "y")
        await desk.press("escape")
        assert copies.states("copy", "check_copy") == ["running", "waiting"]
        assert "the report of attempt 1 is out of date" in desk.text
        write_sides(copies.root, target=SOURCE)
        copies.finish("copy")
        await desk.until("still running")
        finish_comparing(copies, "check_copy")
        await desk.until("✓ rows")
        await desk.press("[")
        assert ("attempt 1 of 2" in desk.text, "10.50 ≠ 10.40" in desk.text) == (True, True)


@pytest.mark.slow
async def test_rows_are_filtered_by_kind_or_column(copies):
    async with desk_at(copies) as desk:
        await desk.press("v")
        for keys, expected in (
            ("n", "row 1 of 4"),
            ("/ t a r enter", "广州"),
            ("/ c i t y enter", "[bold] ≠ [/]"),
            ("/ z enter", "matches z"),
            ("escape", "row 1 of 6"),
        ):
            await desk.press(*keys.split())
            assert expected in desk.text


@pytest.mark.slow
async def test_moving_through_a_million_differences_waits_for_no_read_and_holds_few(
    night, pinned, monkeypatch
):
    rows = "select range as id, {} as amount from range(1000000)"
    copies = copying(night, source=rows.format("range"), target=rows.format("range + 1"))
    answered, page, sizes = threading.Event(), Differences.page, []

    def held_up(differences, start, size, *rest):
        sizes.append(size)
        return answered.wait(30) and page(differences, start, size, *rest)

    async with desk_at(copies) as desk:
        await desk.press("v")
        assert ["≠ changed" in line for line in desk.text.splitlines() if line.endswith("▐")] == [True]
        monkeypatch.setattr(Differences, "page", held_up)
        await desk.pilot.press("G", "k")
        assert "row 999,999 of 1,000,000" in desk.text
        assert "999998" not in desk.text
        answered.set()
        await desk.until("999998 ≠ 999999")
        assert sizes == [300]


@pytest.mark.slow
async def test_a_wide_table_leads_with_its_changes_and_pans_to_its_last_column(night, pinned):
    row = "select 1 as id, 1 as amount, " + ", ".join(f"'值{n}' as 列{n}" for n in range(60))
    long = ", repeat('x', 500) || '{}' as essay"
    copies = copying(night, source=row + long.format("one"), target=row + long.format("two"))
    async with desk_at(copies) as desk:
        await desk.press("v")
        assert ("xone ≠ …" in desk.text, "more →" in desk.text) == (True, True)
        await desk.press(*["right"] * 62)
        assert ("值59" in desk.text, "no more columns" in desk.text) == (True, True)


@pytest.mark.slow
async def test_deleted_files_are_named_as_the_cause(copies):
    async with desk_at(copies) as desk:
        next(copies.root.glob(".dawnline/logs/*/*.parquet")).unlink()
        await desk.press("v")
        assert "differing rows has been deleted" in desk.text
        await desk.press("tab")
        assert "✗ sum(amount)" in desk.text
        for file in copies.root.glob(".dawnline/logs/*/*"):
            file.unlink()
        await desk.press("6")
        assert "has lost its report" in desk.text
