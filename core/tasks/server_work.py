"""Keeps a file for as long as an attempt's work may be running on a database server.

A server can go on with a statement after the task's process has ended. So the process creates this
record before it sends any work, and removes it only when the server has confirmed that the work is over.
If the executor finds the record after the process has ended, the attempt is lost, and the record says why.
"""

import os
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.errors import DawnlineError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State

# The size never changes, so the text can be replaced on a full disk.
_RECORD_BYTES = 1024
_UNKNOWN_WORK = "its work may still be running on the database server"


class ServerWorkRecord:
    """The `.server` file of one attempt, which exists while its work may be running on a server."""

    def __init__(self, attempt_file: Path) -> None:
        """`attempt_file` is the attempt's claim or its scratch file. Both are named after its random id."""
        marker = attempt_file.name.partition(".")[0]
        self._path = attempt_file.with_name(f"{marker}.server")

    def create(self, reason: str) -> None:
        """Write the record and sync it to disk, because the server's work can outlive a restart here."""
        try:
            self._write(reason, os.O_CREAT)
            _sync(self._path)
            _sync(self._path.parent)
        except OSError as error:
            self.remove()
            raise DawnlineError(f"cannot write {self._path}: {error.strerror}") from error

    def update(self, reason: str) -> None:
        """Replace the reason, if the record exists."""
        with suppress(OSError):
            self._write(reason, 0)

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def correct(self, outcome: Outcome) -> Outcome:
        """Return the outcome as lost if the process did not succeed and the record still exists."""
        if outcome.state is State.SUCCEEDED or not self._path.exists():
            return outcome
        reason = _UNKNOWN_WORK
        with suppress(OSError):
            reason = self._path.read_text("utf-8", errors="ignore").strip() or _UNKNOWN_WORK
        if outcome.reason:
            reason = f"{outcome.reason}; {reason}"
        return Outcome(State.LOST, outcome.at, outcome.exit_code, reason, may_still_run=True)

    def _write(self, reason: str, flags: int) -> None:
        line = " ".join(reason.split()).encode(errors="replace")
        with open(os.open(self._path, os.O_WRONLY | flags, 0o600), "wb") as file:
            file.write(line[:_RECORD_BYTES].ljust(_RECORD_BYTES))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
