"""Provides a terminal driver that keeps working after its terminal has closed, as when SSH disconnects.

Textual's input thread then loops forever or crashes, and its output thread dies, which blocks the app.
The fix overrides private parts of Textual's driver, so pyproject.toml pins Textual's minor version.
"""

import os
import signal
import sys
from contextlib import suppress
from enum import Enum, auto
from typing import Any, TextIO, cast

import textual
from textual.drivers.linux_driver import LinuxDriver

from dawnline.core.common.errors import DawnlineError

_OVERRIDDEN_METHODS = ("run_input_thread", "_sigtstp_application", "_sigcont_application")


class ExitMode(Enum):
    """Says what happens to scheduling when the console that runs the engine exits."""

    STOP = auto()
    HAND_OVER = auto()  # Scheduling continues in a background process.


def check_textual_version() -> None:
    """Raise DawnlineError if Textual no longer has a method that TerminalDriver overrides."""
    for name in _OVERRIDDEN_METHODS:
        if not hasattr(LinuxDriver, name):
            raise DawnlineError(
                f"the console cannot use Textual {textual.__version__}, which has no LinuxDriver.{name}. "
                "Install the version of Textual that Dawnline requires"
            )


class _DroppingOutput:
    """Wraps the terminal's output, and drops what can no longer be written."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()

    def fileno(self) -> int:
        return self._file.fileno()


class TerminalDriver(LinuxDriver):
    """Survives the loss of its terminal, and can refuse to be suspended."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # This raises AttributeError if Textual has renamed `_file`.
        self._file = cast(Any, _DroppingOutput(cast(TextIO, self._file)))
        self.may_suspend = True
        self._suspended = False

    @property
    def lost(self) -> bool:
        """Return whether the terminal has hung up. This works even if no signal was sent."""
        return not os.isatty(self.fileno)

    def run_input_thread(self) -> None:
        with suppress(OSError):
            super().run_input_thread()

    def _sigtstp_application(self, *_: object) -> None:
        if self.may_suspend:
            self._suspended = True
            super()._sigtstp_application()

    def _sigcont_application(self, *_: object) -> None:
        # A hang-up sends SIGCONT too, and resuming then would start a second input thread that never ends.
        if self._suspended:
            self._suspended = False
            super()._sigcont_application()


def release_lost_terminal() -> None:
    """Send the output to /dev/null if the terminal is gone, so that the process can exit cleanly."""
    if not os.isatty(0):
        with open(os.devnull, "w") as null:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(null.fileno(), stream.fileno())
        signal.signal(signal.SIGHUP, lambda *_: None)
