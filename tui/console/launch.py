"""Opens the console, and stops or hands over its engine when the console closes."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dawnline.core.common.command_hints import with_environment
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.app import ConsoleApp
from dawnline.tui.console.terminal import ExitMode, check_textual_version, release_lost_terminal

_SIGNALS = {signal.SIGHUP: ExitMode.HAND_OVER, signal.SIGTERM: ExitMode.STOP, signal.SIGINT: ExitMode.STOP}
_EXIT_WAIT_SECONDS = 5  # On exit, background calls get this long to finish.
# Handling one key takes about twelve thread switches. Each can wait this long while the engine's thread or a
# reader's thread is busy, so the interval is shorter than Python's default.
_THREAD_SWITCH_SECONDS = 0.0005


def open_console(workspace: Workspace, *, demo: bool = False) -> None:
    check_textual_version()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    console = ConsoleApp(workspace, demo=demo)
    with _exit_on_signals(console), _hide_logging():
        exit_mode = console.run(mouse=False)  # Without the mouse, the terminal can select text as usual.
        release_lost_terminal()
        console.background.wait(_EXIT_WAIT_SECONDS)
        if console.poller.runs_schedule and not demo:
            if exit_mode is ExitMode.STOP:
                _stop(workspace)
            else:  # This includes a crash of the console, which is no reason to stop scheduling.
                _hand_over(workspace)
    if console.return_code:
        raise SystemExit(console.return_code)


def _stop(workspace: Workspace) -> None:
    workspace.hosting.stop()
    print(
        with_environment(
            "Scheduling has stopped. Running tasks continue. To resume, run `dawnline` or `dawnline serve`."
        )
    )


def _hand_over(workspace: Workspace) -> None:
    """Move this console's engine to a `serve` process in the background."""
    program = [sys.executable, "-P", "-m", "dawnline.tui.cli", "-C", str(workspace.root)]
    if environment := workspace.overview().environment:  # `default: true` may have moved since the start.
        program += ["--env", environment]
    pid = workspace.hosting.hand_over([*program, "serve", "--for-console"])
    release_lost_terminal()
    print(f"Scheduling goes on in the background (pid {pid}). To stop it: kill {pid}")


@contextmanager
def _exit_on_signals(console: ConsoleApp) -> Iterator[None]:
    def request_exit(number: int, _: object) -> None:
        console.exit_request = console.exit_request or _SIGNALS[signal.Signals(number)]

    old_handlers = {number: signal.signal(number, request_exit) for number in _SIGNALS}
    try:
        yield
    finally:
        # After a signal the handlers stay, so that a second signal cannot interrupt the caller's clean-up.
        if console.exit_request is None:
            for number, handler in old_handlers.items():
                signal.signal(number, handler)


@contextmanager
def _hide_logging() -> Iterator[None]:
    """Keep log messages off the screen. The engine writes its own log file."""
    root = logging.getLogger()
    old_handlers = root.handlers
    root.handlers = [logging.NullHandler()]
    try:
        yield
    finally:
        root.handlers = old_handlers
