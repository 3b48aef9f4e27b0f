import pytest

from dawnline.core.store import outbox
from tests.tui.desk import desk_at
from tests.tui.promises import promising

pytestmark = pytest.mark.usefixtures("pinned")


@pytest.mark.slow
async def test_an_event_is_acknowledged_for_a_stated_time(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        assert "5 Events ●2" in desk.lines[1]
        await desk.press("5", "a", "a", "2", "enter")
        assert "'2' is not a duration" in desk.text
        await desk.press("h", "enter", "#", *"told them", "enter", "y")
        assert "muted by ops until 05:00" in desk.text
        assert "5 Events ●1" in desk.lines[1]
        assert desk.audited[2] == "told them"
        await desk.press("g", "I", "y")
        assert "●" not in desk.lines[1]
        states = {event.kind: event.state for event in project.workspace.events.on_day(None)}
        assert (states["error"], states["slow"]) == ("acknowledged", "ignored")


@pytest.mark.slow
async def test_the_keys_for_an_instance_work_on_its_event(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        await desk.press("5", "r", "y")
        project.finish("payments")
        project.review()
        await desk.settle()
        await desk.press("a")
        assert "is over, so there is nothing to mute" in desk.text
        await desk.press("enter")
        assert "payments@2026-03-10T02:00  ✓ succeeded" in desk.text


@pytest.mark.slow
async def test_a_read_only_console_mutes_nothing(night):
    async with desk_at(promising(night, "blocked"), read_only=True) as desk:
        await desk.press("5", "a")
        assert "This console is read-only." in desk.text


@pytest.mark.slow
async def test_an_alert_that_cannot_be_delivered_shows_on_every_screen(night):
    project = promising(night, "alert")
    (alert,) = project.workspace.events.alerts()
    alert.tries, alert.error = 2, "connection refused [/]"
    with project.workspace.state.database.write() as connection:
        outbox.save(connection, alert)
    async with desk_at(project) as desk:
        for key in "1234?75":
            await desk.press(key)
            assert "✗ 1 alert cannot be delivered" in desk.lines[2]
        await desk.press("tab", "enter")
        assert "connection refused [/]" in desk.text
        assert "Key instance: clean@2026-03-10T02:00" in desk.text


@pytest.mark.slow
async def test_a_refused_alert_is_shown_as_failed(night):
    project = promising(night, "alert")
    (alert,) = project.workspace.events.alerts()
    alert.state, alert.tries, alert.error = outbox.AlertState.FAILED, 2, "HTTP 400"
    with project.workspace.state.database.write() as connection:
        outbox.save(connection, alert)
    async with desk_at(project) as desk:
        await desk.press("5", "tab")
        for wanted in ("✗ 1 alert cannot be delivered", "✗ failed", "refused on try 2", "HTTP 400"):
            assert wanted in desk.text


async def test_an_error_shows_its_rerun_until_that_ends(night):
    project = promising(night, "blocked")
    async with desk_at(project) as desk:
        await desk.press("5", "r", "y")
        project.review()
        await desk.settle()
        assert "▶ rerunning" in desk.text
        project.finish("payments", code=1)
        await desk.settle()
        assert "rerunning" not in desk.text


def test_a_rerun_that_cannot_start_is_not_called_running(night):
    project = promising(night, "blocked")

    def rerun():
        return next(event.rerun for event in project.workspace.events.on_day(None) if event.kind == "error")

    project.stop_engine()
    project.operate("rerun", "payments")
    assert rerun() == "waiting"
    project.operate("freeze", "payments")
    assert rerun() == "frozen"


@pytest.mark.slow
async def test_an_event_shows_when_it_will_be_escalated_and_that_it_was(night):
    project = night(
        "a: {shell: x, schedule: daily 01:00, owner: ingest}",
        "channels: {pager: 'json://127.0.0.1:9'}\nowners: {ingest: {escalate: {after: 20m, to: pager}}}",
    )
    project.go_to("01:00")
    project.finish("a", code=1)
    project.review()
    async with desk_at(project) as desk:
        await desk.press("5")
        assert "It is due at 01:20, unless somebody acknowledges or fixes it." in desk.text
    project.go_to("01:20")
    project.review()
    async with desk_at(project) as desk:
        await desk.press("5")
        assert "▲ escalated" in desk.text
        assert "It was escalated to pager at 01:20." in desk.text
