import re
from xml.etree import ElementTree

import pytest

from dawnline.tui.console.content.chart_rows import ChartQuery, read_chart, remarks
from tests.tui.desk import desk_at
from tests.tui.pictures import picture
from tests.tui.promises import promising

pytestmark = pytest.mark.usefixtures("pinned")


def lane(desk, node):
    return next(line for line in desk.lines[6:] if line[3:].startswith(node))


@pytest.mark.slow
async def test_the_cursor_starts_on_the_key_instance_even_off_the_path(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        await desk.press("4")
        assert desk.selected == "payments"
        await desk.press("r", "y")
        assert desk.selected == "clean"
        await desk.press("x", "y")
        assert project.states("payments", "clean") == ["running", "killed"]


@pytest.mark.slow
async def test_it_turns_to_the_baseline_that_was_chosen_last(night):
    async with desk_at(promising(night, "alert")) as desk:
        await desk.press("j", "4")
        assert desk.selected == "stock"
        await desk.press("n", "2", "4")
        assert desk.selected == "clean"
        await desk.press("escape", "enter")
        assert desk.selected == "stock"


@pytest.mark.slow
async def test_a_what_if_says_what_it_buys_and_changes_nothing(night):
    project = promising(night, "alert")
    async with desk_at(project) as desk:
        await desk.press("4")
        before = desk.text
        await desk.press("T", *"skip facts = 1h", "enter")
        assert "✓ safe   due 06:00   estimate 04:40" in desk.text
        assert re.search(r"saves \w+ against 05:\d\d ▲ alert", desk.text)
        assert "▶ clean" in desk.text
        await desk.press("escape")
        assert desk.text == before
        assert project.states("clean") == ["running"]


@pytest.mark.slow
async def test_a_mistake_in_a_what_if_is_mended_in_place(night):
    async with desk_at(promising(night, "alert")) as desk:
        await desk.press("4", "j", "T", *"30", "enter")
        assert "'30' is not a duration" in desk.lines[-2]
        assert desk.lines[-1] == " What if facts=30"
        await desk.press("m", "enter")
        assert "saves 40m" in desk.text


@pytest.mark.slow
async def test_zooming_widens_the_bars_and_panning_moves_them(night):
    async with desk_at(promising(night, "alert")) as desk:
        await desk.press("4")
        whole = lane(desk, "clean")
        await desk.press("+")
        assert lane(desk, "clean").count("█") > whole.count("█") * 1.5
        assert lane(desk, "report").endswith("›")
        await desk.press(*["right"] * 9)
        assert "█" not in lane(desk, "clean")
        assert "‹" in lane(desk, "export")
        assert "▒" in lane(desk, "report")
        await desk.press("-")
        assert lane(desk, "clean") == whole
        await desk.press(*"++++++++++++0")
        assert lane(desk, "clean") == whole


@pytest.mark.slow
async def test_waiting_for_a_slot_is_told_from_waiting_for_the_clock_without_colour(night, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    project = night(
        """
        hog: {shell: x, schedule: daily 01:00, expected: 2h}
        load: {shell: x, schedule: daily 02:00, expected: 20m}
        report: {shell: x, schedule: daily 04:00, expected: 20m, after: [load]}
        """,
        "pools: {default: 1}\nbaselines: {morning: {nodes: [report], committed: '05:00'}}",
    )
    project.go_to("01:00")
    project.go_to("02:00")
    async with desk_at(project) as desk:
        await desk.press("4")
        assert "░▒" in lane(desk, "load")
        assert "·▒" in lane(desk, "report")
        assert "waits 1h for a slot" in desk.text


@pytest.mark.slow
async def test_a_failure_and_the_wait_for_its_rerun_are_drawn_as_such(night):
    project = promising(night, "blocked")
    project.operate("rerun", "payments")
    project.go_to("03:05")
    project.finish("payments")
    async with desk_at(project) as desk:
        await desk.press("4", "tab")
        assert re.search("✗━+█ waited 55m for a person", lane(desk, "payments"))
        assert "━━ needs a person" in desk.text
        assert "░" not in desk.text


@pytest.mark.slow
async def test_a_skipped_parent_has_its_own_sign(night):
    project = night(
        """
        load: {shell: x, schedule: weekly sun 01:00}
        report: {shell: x, schedule: daily 01:00, expected: 20m, after: [load]}
        """,
        "baselines: {morning: {nodes: [report], committed: '05:00'}}",
    )
    project.go_to("01:00")
    async with desk_at(project) as desk:
        await desk.press("4", "g")
        assert lane(desk, "load").count("»") == 2
        assert "» skipped" in desk.text


@pytest.mark.slow
async def test_a_large_scope_is_forecast_in_another_process_and_scrolls(night):
    names = [f"part{number:03}" for number in range(400)]
    nodes = "".join(f"{name}: {{shell: x, schedule: daily 01:00, expected: 1m}}\n" for name in names)
    project = night(
        nodes + f"report: {{shell: x, schedule: daily 01:00, expected: 9m, after: [{', '.join(names)}]}}",
        "baselines: {morning: {nodes: [report], committed: '06:00'}}",
    )
    async with desk_at(project) as desk:
        await desk.press("4", "tab", "G")
        assert len(desk.console.pages[0].body.rows) == 401
        assert "▒" in lane(desk, "report")


@pytest.mark.slow
async def test_the_manuals_picture_stands_alone(night):
    async with desk_at(promising(night, "alert")) as desk:
        await desk.press("4")
        drawn = picture(desk.console.screen._compositor.render_strips(), "a <title>")
    assert "▲alertdue06:00" in "".join("".join(ElementTree.fromstring(drawn).itertext()).split())
    assert drawn.count("://") == 1


@pytest.mark.slow
async def test_a_failure_that_was_rerun_is_shown_as_lost_time(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        await desk.press("4")
        assert "Delays     failed after 5m · waited 55m for a person" in desk.text
        await desk.press("r", "y", "tab", *"/payments", "enter")
        assert "Delays     lost 5m to 1 failed attempt · waited 55m for a person" in desk.text
        assert "failed after" not in desk.text


def test_the_usual_duration_is_rounded_as_in_the_forecast(night):
    project = promising(night, "safe")
    chart = read_chart(project.workspace, ChartQuery("morning"))
    row = next(each for each in chart.rows if each.view.node == "clean")
    timing = row.bar.timing._replace(usual=28.8 * 60, adjustments="usually 29m; was 18m before 03-01")
    row = row._replace(bar=row.bar._replace(timing=timing))
    assert remarks(row, project.clock.now())[0].plain == "10m so far, usually 29m"
