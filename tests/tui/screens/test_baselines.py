import re
import threading
from dataclasses import replace

import pytest

from dawnline.core.common.errors import UnreachableError
from dawnline.core.workspace.baselines import Baselines
from tests.tui.desk import WIDE, desk_at
from tests.tui.promises import NODES, promising, uncertain

pytestmark = pytest.mark.usefixtures("pinned")


@pytest.mark.slow
async def test_without_baselines_instances_are_home(shop):
    async with desk_at(shop) as desk:
        assert desk.selected == "fetch_payments"
        for keys in ("1", "4T", ["tab"], "n+"):
            await desk.press(*keys)
            assert "No baselines yet" in desk.text


@pytest.mark.slow
async def test_the_cursor_stays_with_its_baseline_as_the_order_changes(night):
    project = promising(night, "safe")
    async with desk_at(project) as desk:
        await desk.press("j", "f", "y")
        assert desk.lines[5].split()[:3] == ["■", "blocked", "suppliers"]
        assert desk.selected == "stock"
        assert "stock  frozen" in desk.text


@pytest.mark.slow
async def test_a_rerun_after_the_finish_is_shown_as_a_restatement(night):
    project = promising(night, "safe")
    project.finish_all()
    project.go_to("06:00")
    project.finish_all()
    project.go_to("15:00")
    project.operate("rerun", "report")
    project.finish("report", code=1)
    async with desk_at(project) as desk:
        assert "morning is safe" in desk.text
        assert "being restated, but held by report@" in desk.text
        await desk.press("r", "y")
        project.finish_all()
        await desk.until("restated at 15:00")
        assert "Finished   02:10" in desk.text


@pytest.mark.slow
async def test_the_board_says_why_a_baseline_is_not_safe(night):
    project = promising(night, "safe", NODES.replace("expected: 70m", "expected: 70m, timeout: 1h"))
    async with desk_at(project) as desk:
        assert "facts  will time out after 1h, as it needs 1h10m" in desk.text


@pytest.mark.slow
async def test_a_later_days_instances_are_only_planned(night):
    async with desk_at(promising(night, "safe")) as desk:
        await desk.press("]", "]", "l")
        assert "export@2026-03-12T01:00 is only planned" in desk.text
        await desk.press("enter", "r")
        assert "morning 03-12" in desk.text
        assert "export@2026-03-12T01:00 is only planned" in desk.text


@pytest.mark.slow
async def test_an_hourly_baseline_has_one_line_until_its_cycles_are_listed(night):
    project = night(
        "poll: {shell: x, schedule: hourly, expected: 5m}",
        "baselines: {fresh: {nodes: [poll], committed: ':40'}}",
        deployed="2026-03-09T23:59",
    )
    project.go_to("00:00")
    project.go_to("00:05")
    project.finish_all()
    async with desk_at(project) as desk:
        assert len(desk.console.pages[0].body.rows) == 1
        assert "fresh 01h ▸" in desk.text
        await desk.press("right", "j", "j", "j", "enter")
        assert "fresh 02h" in desk.lines[3]
        await desk.press("escape", "left")
        assert len(desk.console.pages[0].body.rows) == 1


@pytest.mark.slow
async def test_without_an_engine_the_estimate_says_so(night):
    project = promising(night, "safe")
    project.finish("clean")
    project.finish_all()
    project.stop_engine()
    async with desk_at(project, WIDE, read_only=True) as desk:
        assert "06:30 if an engine starts" in desk.text
        await desk.press("4")
        assert "* if an engine starts now" in desk.text


@pytest.mark.slow
async def test_the_last_forecast_stays_with_its_age_while_none_can_be_made(night, monkeypatch):
    def refuse(*_, **__):
        raise UnreachableError("the process that forecasts has ended")

    project = promising(night, "alert")
    async with desk_at(project) as desk:
        monkeypatch.setattr(Baselines, "board", refuse)
        project.clock.at += 120
        desk.console.reload()
        await desk.settle()
        assert "forecast 2m old" in desk.text
        assert "morning is in alert" in desk.text
        await desk.press("[")
        assert "This cannot be shown" in desk.text
        assert "morning" not in desk.text


@pytest.mark.slow
async def test_a_slow_forecast_does_not_hold_up_the_other_screens(night, monkeypatch):
    answered, board = threading.Event(), Baselines.board
    project = promising(night, "alert")
    async with desk_at(project) as desk:
        monkeypatch.setattr(Baselines, "board", lambda *a, **k: answered.wait(30) and board(*a, **k))
        await desk.pilot.press("]")
        assert desk.console.pages[0].age_text.plain == "forecasting…"
        await desk.pilot.press("2")
        assert desk.console.tab.value == "Instances"
        answered.set()


@pytest.mark.slow
async def test_the_demos_history_is_called_simulated(night):
    async with desk_at(promising(night, "safe"), demo=True) as desk:
        assert "simulated history" in desk.text


async def test_a_safe_baseline_that_may_well_be_late_does_not_look_calm(night):
    project = uncertain(night)
    (row,) = project.workspace.baselines.board().rows
    promise = row.baseline_view
    assert promise.status == "safe"
    async with desk_at(project) as desk:
        assert "safe" not in desk.text
        assert desk.lines[5].split()[:2] == ["△", "uncertain"]
        assert promise.chance_text in desk.lines[5]
        assert "48m on Tuesdays" in desk.text
        await desk.press("enter")
        assert f"{promise.chance_text} chance of being late" in desk.text
        assert "usually 20m; 48m on Tuesdays" in desk.text
        assert "10m so far, expected 48m" in desk.text
        assert re.search(r"finish .*├─+●[─┃]+┤", desk.text)


async def test_the_arrows_move_the_one_selection_into_the_chart_and_back(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        assert "›✗ payments" in desk.text
        await desk.press("right", "j", "j")
        assert (desk.selected, "›" in desk.text) == ("clean", False)
        await desk.press("G")
        assert desk.selected == "report"
        await desk.press("g", "j", "j")
        project.go_to("03:01")
        desk.console.reload()
        await desk.press("l")
        assert "cleaning orders" in desk.text
        await desk.press("escape", "left")
        assert desk.selected == "payments"
        await desk.press("j", "j", "k", "k")
        assert desk.selected == "payments"


async def test_a_failure_outside_every_baseline_is_on_the_board(night):
    extras = "".join(f"extra{n}: {{shell: x, schedule: daily 02:00, expected: 1m}}\n    " for n in range(4))
    project = promising(night, "safe", NODES + extras)
    project.finish("extra0", "extra1", "extra2", "extra3", code=2)
    async with desk_at(project) as desk:
        assert "✗ 4" in desk.lines[3]
        assert "extra0 has failed, outside every baseline" in desk.text
        assert "1 more" in desk.text
        await desk.press("r", "y")
        assert project.states("extra0") == ["running"]
        await desk.press("G")
        assert "suppliers is safe" in desk.text


@pytest.mark.slow
async def test_the_board_shows_one_range_although_its_chart_is_forecast_separately(night, monkeypatch):
    key_path = Baselines.key_path

    def with_a_later_end(*arguments, **options):
        path = key_path(*arguments, **options)
        times = path.baseline_view.finish_range
        view = replace(path.baseline_view, finish_range=times._replace(p90=times.p90 + 3600))
        return replace(path, baseline_view=view)

    monkeypatch.setattr(Baselines, "key_path", with_a_later_end)
    async with desk_at(uncertain(night)) as desk:
        in_facts, in_chart = re.findall(r"\d\d:\d\d–\d\d:\d\d", desk.text)
        assert in_facts == in_chart
