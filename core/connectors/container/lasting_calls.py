"""Runs the commands that create and start a container, so that they finish even if this process is killed.

If such a command were killed, the container engine could still carry it out later, and the container would
appear after we had seen that there is none. So each command holds a lock, and whoever removes the container
waits for that lock first.
"""

import fcntl
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from dawnline.core.connectors.container.client import ContainerClient
from dawnline.core.interfaces.task_host import HostError
from dawnline.core.tasks.hosted.client_environment import client_environment

# The lock is the shell's standard input, and its standard output takes the exit code. The command gets
# neither, because the container's supervisor could inherit them.
_IN_BACKGROUND = 'exec 3<&0; { "$@" 3<&- >/dev/null; echo $?; } &'
_POLL_SECONDS = 0.01


class LastingCalls:
    """Runs such commands for one attempt, one at a time. Its files are in the attempt's folder."""

    def __init__(self, client: ContainerClient, folder: Path) -> None:
        self._client = client
        self._lock = folder / "call.lock"
        self._code = folder / "call.code"
        self._errors = folder / "call.errors"

    def call(self, *arguments: str, directory: Path, seconds: float) -> None:
        """Run a command in `directory`. Raise HostError if it fails, or has not ended in time."""
        with self._lock.open("wb") as lock, self._code.open("wb") as code, self._errors.open("wb") as errors:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.run(
                ("/bin/sh", "-c", _IN_BACKGROUND, "sh", self._client.program, *arguments),
                stdin=lock,
                stdout=code,
                stderr=errors,
                cwd=directory,
                env=client_environment(),
                start_new_session=True,
                check=False,
            )
        self.wait(seconds)
        if self._code.read_text().strip() != "0":
            raise HostError(self._client.cause_in(self._errors.read_text(errors="replace")))

    def wait(self, seconds: float) -> None:
        """Wait until no command runs, whichever process has started it. Raise HostError if one still does."""
        deadline = time.monotonic() + seconds
        with suppress(FileNotFoundError), self._lock.open("rb") as lock:
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                time.sleep(_POLL_SECONDS)
            raise HostError(f"{self._client.name} has not finished starting the container")
