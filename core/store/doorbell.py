"""Wakes the engine when a request has been appended. The request itself is in the database."""

import os
from contextlib import suppress
from pathlib import Path


class Doorbell:
    """A named pipe on which the engine waits."""

    def __init__(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        # It is open for writing too, or reads would give end-of-file while no other writer has it open.
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def has_rung(self) -> bool:
        """Return whether anyone has called `ring` since the last check. This empties the pipe."""
        try:
            return bool(os.read(self.fd, 65536))
        except BlockingIOError:
            return False

    def close(self) -> None:
        os.close(self.fd)


def ring(path: Path) -> None:
    """Wake the engine. A failure is harmless: the engine also looks for requests at each heartbeat."""
    with suppress(OSError):
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(fd, b"!")
        finally:
            os.close(fd)
