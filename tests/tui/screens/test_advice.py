import threading

import pytest

from dawnline.core.common.errors import UnreachableError
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import BeginPause
from dawnline.core.workspace.baselines import Baselines
from tests.projects import write_project
from tests.tui.copies import copying
from tests.tui.desk import WIDE, desk_at
from tests.tui.promises import promising

pytestmark = pytest.mark.usefixtures("pinned")
PAIR = """
    a: {shell: x, schedule: daily 01:00, expected: 1h}
    b: {shell: x, schedule: daily 01:00, expected: 1h}
    """
MORNING = "baselines: {morning: {nodes: [a, b], committed: '02:30'}}"


async def test_one_key_carries_out_the_first_advice_and_then_the_next(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        await desk.until("Advice 1/2 Rerun payments  needed")
        await desk.press("A")
        assert "morning cannot finish without this" in desk.text
        assert project.states("payments") == ["failed"]
        await desk.press("y", "A")
        await desk.until("It will be killed, then run again")
        assert "The work done so far is lost" in desk.text
        await desk.press("y")
        assert project.states("payments", "clean") == ["running", "running"]
        assert project["clean"].attempts == 2


async def test_another_advice_can_be_chosen_on_the_key_path(night):
    project = promising(night, "blocked")
    async with desk_at(project, WIDE) as desk:
        await desk.press("4")
        await desk.until("Restart clean")
        assert "503 from the gateway" in desk.text
        await desk.press("O", "A", "y")
        assert (project["payments"].state, project["clean"].attempts) == ("failed", 2)


async def test_an_early_start_is_previewed_with_its_warning(night):
    project = night(PAIR, MORNING.replace("02:30", "01:30"))
    async with desk_at(project) as desk:
        await desk.press("A")
        await desk.until("its data may be incomplete")
        assert project.running == []
        await desk.press("y")
        assert project.states("a", "b") == ["running", "running"]


async def test_more_slots_say_what_to_change_and_lead_to_the_deploy(night):
    project = night(PAIR, f"pools: {{default: 1}}\n{MORNING}")
    project.go_to("01:00")
    async with desk_at(project) as desk:
        await desk.press("A")
        await desk.until("Set `default: 2` under `pools` in dawnline.yaml")
        write_project(project.root, PAIR, f"pools: {{default: 2}}\n{MORNING}")
        await desk.press("y", "y")
        assert project.states("a", "b") == ["running", "running"]


async def test_the_chart_and_the_keys_do_not_wait_for_the_advice(night, monkeypatch):
    answered, advice = threading.Event(), Baselines.advice
    async with desk_at(promising(night, "alert")) as desk:
        monkeypatch.setattr(Baselines, "advice", lambda *a, **k: answered.wait(30) and advice(*a, **k))
        await desk.pilot.press("4")
        while "▒" not in desk.text or "Limits" not in desk.text:
            await desk.pilot.pause(0.01)
        await desk.pilot.press("j")
        assert (desk.selected, "Restart" in desk.text) == ("facts", False)
        answered.set()
        await desk.until("Restart clean")


async def test_it_says_why_there_is_no_advice(night, monkeypatch):
    def refuse(*_, **__):
        raise UnreachableError("the forecast process has ended")

    async with desk_at(promising(night, "safe")) as desk:
        await desk.press("A")
        assert "morning is safe. Its key path shows" in desk.text
        monkeypatch.setattr(Baselines, "advice", refuse)
        await desk.press("4")
        await desk.until("cannot be read: the forecast process has ended")


def test_a_comparison_that_found_differences_is_rerun_only_after_its_data_has_changed(night):
    project = copying(night)

    def advised():
        return [each.text for each in project.workspace.baselines.advice("morning")]

    assert advised() == []
    project.operate("rerun", "copy")
    project.go_to(project.clock.at + 60)
    project.finish("copy")
    assert advised() == ["Rerun check_copy"]


@pytest.mark.slow
async def test_the_board_says_how_to_fix_a_bad_copy_that_has_no_advice(night):
    project = copying(night)
    async with desk_at(project) as desk:
        await desk.until("To fix     Press u to list what wrote its data, and then R to rerun that.")
        await desk.press("A")
        await desk.until("There is no advice, but morning is blocked")
        await desk.press("u", "R", "y", "escape")
        assert project.states("copy", "check_copy") == ["running", "waiting"]
        assert "To fix" not in desk.text


async def test_the_advice_resumes_a_pause_and_the_board_warns_of_a_coming_window(night):
    connection = "connections: {crm: {type: sqlite, path: crm.db, maintenance: ['sun 00:30-04:00']}}"
    project = night(PAIR.replace("1h}", "10m, uses: [crm]}"), f"{MORNING}\n{connection}")
    project.ask(BeginPause(PauseTarget(PauseScope.CONNECTION, "crm")))
    async with desk_at(project) as desk:
        await desk.until("Resume connection crm")
        await desk.until("morning will be late on Sun 2026-03-15")
        await desk.press("A")
        await desk.until("only if the reason is gone")
        await desk.press("y")
        assert not project.workspace.overview().pauses
