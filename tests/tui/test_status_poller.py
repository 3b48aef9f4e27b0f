import pytest

from dawnline.core.engine.host import take_lease
from dawnline.core.store import lease
from dawnline.core.store.lease import Role
from dawnline.core.workspace.hosting import Hosting
from dawnline.tui.console.global_handlers import quit_console
from dawnline.tui.console.terminal import ExitMode
from tests.commands import wait_until
from tests.projects import at
from tests.tui.desk import desk_at

NODE = "load: {shell: 'true', schedule: daily 01:00}"


@pytest.fixture
def missed(night, pinned):
    project = night(NODE)
    project.go_to("00:30")
    project.stop_engine()
    project.clock.at = at("03:00")
    return project


@pytest.mark.slow
async def test_with_a_backlog_it_asks_before_starting_the_engine(missed):
    async with desk_at(missed) as desk:
        assert "runs 1 instance" in desk.text
        await desk.press("n")
        assert "NO ENGINE: nothing is being scheduled. Press E" in desk.text
        assert missed.states("load") == ["waiting"]
        await desk.press("E")
        await desk.press("y")
        await desk.until("✓ succeeded")
        assert "● engine live in this console" in desk.text


async def test_the_demo_asks_nothing(missed):
    async with desk_at(missed, demo=True) as desk:
        await desk.until("✓ succeeded")
        quit_console(desk.console.pages[-1])
        assert len(desk.console.pages) == 1


@pytest.mark.slow
async def test_it_waits_out_a_restart_of_serve_and_takes_over_only_when_asked(night, pinned):
    project = night(NODE)
    async with desk_at(project) as desk:
        project.stop_engine()
        await desk.until("NO ENGINE: nothing is being scheduled. Press E, or restart `dawnline serve`.")
        assert not project.workspace.hosting.is_started
        project.start_engine()
        await desk.until("● engine live")
        assert "in this console" not in desk.text
        project.stop_engine()
        await desk.until("NO ENGINE")
        await desk.press("E")
        await desk.until("● engine live in this console")


async def test_a_console_opened_while_serve_restarts_starts_no_engine(night, pinned):
    project = night(NODE)
    project.stop_engine()
    async with desk_at(project) as desk:
        await desk.until("NO ENGINE")
        assert not project.workspace.hosting.is_started
        assert not desk.console.poller.runs_schedule


async def test_it_yields_to_serve_and_does_not_take_the_engine_back(night, pinned):
    project = night(NODE, engine=False)
    state = project.workspace.state
    async with desk_at(project) as desk:
        await desk.until("● engine live in this console")
        wait_until(lambda: take_lease(Role.SERVE, state.folder, state.database))
        with state.database.write() as connection:
            lease.release(connection, lease.read(connection).epoch)
        await desk.until("Press E, or restart `dawnline serve`")
        assert not desk.console.poller.runs_schedule


async def test_it_names_what_ran_while_the_clock_was_ahead(night, pinned):
    project = night(NODE)
    project.go_to("01:00")
    project.finish("load")
    project.clock.at = at("00:10")
    project.tick()
    async with desk_at(project) as desk:
        await desk.until("THE CLOCK WAS AHEAD: load@2026-03-10T01:00 ran early.")


@pytest.mark.slow
async def test_it_takes_over_when_another_console_dies_and_then_guards_it(night, pinned):
    project = night(NODE, engine=False).start_engine(Role.CONSOLE)
    async with desk_at(project) as desk:
        assert "pid 4242" in desk.lines[0]
        project.stop_engine()
        await desk.until("in this console")
        await desk.press("ctrl+z")
        assert "Suspending would stop the engine" in desk.text
        await desk.press("q")
        assert "Leave scheduling running?" in desk.text
        await desk.press("escape", "q")
        await desk.pilot.press("n")
    assert desk.console.return_value is ExitMode.STOP


async def test_a_limited_or_stalled_engine_gets_a_banner(night, pinned, monkeypatch):
    project = night(NODE, engine=False).start_engine(Role.LIMITED)
    async with desk_at(project, read_only=True) as desk:
        assert "NOT SCHEDULING: the engine (pid 4242 on etl-1) serves only" in desk.text
        monkeypatch.setattr(lease, "STALE_SECONDS", -1)
        await desk.settle()
        assert "ENGINE STALLED: pid 4242 on etl-1 has been silent for 45s" in desk.text


async def test_an_engine_that_keeps_failing_gets_a_banner(shop, monkeypatch):
    monkeypatch.setattr(Hosting, "trouble", "no space left on [/]")
    async with desk_at(shop) as desk:
        assert "ENGINE IN TROUBLE: states may be out of date. No space left on [/]." in desk.text
