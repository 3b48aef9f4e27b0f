"""Wakes the engine when a request has been appended. It carries nothing; the database does."""

import os
from contextlib import suppress
from pathlib import Path


class Doorbell:
    """The engine's end: a named pipe to wait on."""

    def __init__(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        # Open for writing too, or it would read as ended whenever no ringer has it open.
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def has_rung(self) -> bool:
        try:
            return bool(os.read(self.fd, 65536))
        except BlockingIOError:
            return False

    def close(self) -> None:
        os.close(self.fd)


def ring(path: Path) -> None:
    """A ring that nobody hears is no loss: an engine also looks for requests at each heartbeat."""
    with suppress(OSError):
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(fd, b"!")
        finally:
            os.close(fd)
