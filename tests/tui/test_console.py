"""The real command on a real terminal."""

import os
import signal

import psutil
import pytest

from dawnline.core.workspace.views import Role
from dawnline.core.workspace.workspace import Workspace
from tests.commands import DAWNLINE, is_alive, wait_until
from tests.projects import write_project
from tests.terminal import Terminal


@pytest.fixture
def start(tmp_path):
    terminals = []

    def make(*arguments, controlling=True, ready="in this console"):
        terminals.append(Terminal([*DAWNLINE, *arguments], tmp_path, controlling=controlling))
        terminals[-1].expect(ready)
        return terminals[-1]

    yield make
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def workspace(tmp_path):
    with Workspace.open(
        write_project(tmp_path / "shop", "load: {shell: 'true', schedule: manual}")
    ) as opened:
        yield opened
        if (engine := opened.overview().engine).role is Role.SERVE:
            os.kill(engine.pid, signal.SIGTERM)
            wait_until(lambda: opened.overview().engine.role is None)


@pytest.mark.slow
def test_quitting_can_leave_scheduling_in_the_background(workspace, start):
    terminal = start("-C", str(workspace.root))
    terminal.type("qy")
    assert terminal.exit_code() == 0
    engine = workspace.overview().engine
    assert engine.role is Role.SERVE
    restored = terminal.read().rpartition(b"\x1b[?1049l")[2]
    assert f"To stop it: kill {engine.pid}".encode() in restored


@pytest.mark.slow
@pytest.mark.parametrize("controlling", [True, False], ids=["with SIGHUP", "without SIGHUP"])
def test_a_lost_terminal_leaves_scheduling_in_the_background(workspace, start, controlling):
    terminal = start("-C", str(workspace.root), controlling=controlling)
    terminal.hang_up()
    assert terminal.exit_code() == 0
    assert workspace.overview().engine.role is Role.SERVE


@pytest.mark.slow
@pytest.mark.parametrize(
    "end", [Terminal.hang_up, lambda s: s.process.terminate()], ids=["hang-up", "SIGTERM"]
)
def test_the_demo_leaves_nothing_behind(start, tmp_path, end):
    terminal = start("demo", ready="morning_report")
    tasks = wait_until(lambda: psutil.Process(terminal.process.pid).children(recursive=True))
    end(terminal)
    terminal.exit_code()
    wait_until(lambda: not any(is_alive(task.pid) for task in tasks))
    assert not list(tmp_path.iterdir())
