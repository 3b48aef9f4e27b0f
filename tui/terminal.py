"""The terminal driver, made to outlive its terminal.

When a terminal goes away, Textual's reader spins or panics, and its writer dies and then blocks the app.
"""

import os
import signal
import sys
from contextlib import suppress
from enum import Enum, auto
from typing import Any, TextIO, cast

from textual.drivers.linux_driver import LinuxDriver


class Ending(Enum):
    STOP = auto()
    HAND_OVER = auto()  # scheduling goes on in the background, if it depends on this console


class _Output:
    """Drops what can no longer be written."""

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


class Terminal(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._file = cast(Any, _Output(cast(TextIO, self._file)))
        self.may_suspend = True
        self._suspended = False

    @property
    def lost(self) -> bool:
        """A terminal that has hung up is no longer a terminal, whether or not a signal said so."""
        return not os.isatty(self.fileno)

    def run_input_thread(self) -> None:
        with suppress(OSError):
            super().run_input_thread()

    def _sigtstp_application(self, *_: object) -> None:
        if self.may_suspend:
            self._suspended = True
            super()._sigtstp_application()

    def _sigcont_application(self, *_: object) -> None:
        # A hang-up sends SIGCONT too, and resuming then would start a second reader that never ends.
        if self._suspended:
            self._suspended = False
            super()._sigcont_application()


def release_lost_terminal() -> None:
    """Point the standard streams at nothing if their terminal is gone, so that the process ends cleanly."""
    if not os.isatty(0):
        with open(os.devnull, "w") as nothing:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(nothing.fileno(), stream.fileno())
        signal.signal(signal.SIGHUP, lambda *_: None)
