"""Opens the console on the terminal, and sees to the engine when it closes."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.app import Console
from dawnline.tui.terminal import Ending, release_lost_terminal

_SIGNALS = {signal.SIGHUP: Ending.HAND_OVER, signal.SIGTERM: Ending.STOP, signal.SIGINT: Ending.STOP}
_LAST_CALLS_SECONDS = 5
_TURN_SECONDS = 0.0005  # a key needs a dozen turns, each after the engine's or a reader's


def open_console(workspace: Workspace, *, demo: bool = False) -> None:
    sys.setswitchinterval(_TURN_SECONDS)
    console = Console(workspace, demo=demo)
    with _ending_on_signals(console), _logging_off_the_screen():
        ending = console.run(mouse=False)  # which leaves selecting text to the terminal
        release_lost_terminal()
        console.background.wait(_LAST_CALLS_SECONDS)
        # With no ending it has crashed, and that is no reason for the night to stop.
        if console.lookout.needed and not demo:
            _stop(workspace) if ending is Ending.STOP else _hand_over(workspace)
    if console.return_code:
        raise SystemExit(console.return_code)


def _stop(workspace: Workspace) -> None:
    workspace.hosting.stop()
    print("Scheduling has stopped; running tasks go on. `dawnline` or `dawnline serve` resumes it.")


def _hand_over(workspace: Workspace) -> None:
    serve = [sys.executable, "-P", "-m", "dawnline.tui.cli", "-C", str(workspace.root), "serve"]
    pid = workspace.hosting.hand_over([*serve, "--for-console"])
    release_lost_terminal()
    print(f"Scheduling goes on in the background (pid {pid}). To stop it: kill {pid}")


@contextmanager
def _ending_on_signals(console: Console) -> Iterator[None]:
    def note(number: int, _: object) -> None:
        console.told_to_end = console.told_to_end or _SIGNALS[signal.Signals(number)]

    before = {number: signal.signal(number, note) for number in _SIGNALS}
    try:
        yield
    finally:
        if console.told_to_end is None:  # otherwise a second signal must not cut the caller's tidying short
            for number, handler in before.items():
                signal.signal(number, handler)


@contextmanager
def _logging_off_the_screen() -> Iterator[None]:
    """The engine keeps a log file of its own."""
    root = logging.getLogger()
    before, root.handlers = root.handlers, [logging.NullHandler()]
    try:
        yield
    finally:
        root.handlers = before
