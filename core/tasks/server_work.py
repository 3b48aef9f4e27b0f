"""Keeps a file for as long as an attempt's work may be running on a database server or another host.

Such work can go on after the task's process has ended. So the process creates this record before it sends
any work. When the work is known to be over, it removes the record, or writes in it how the work ended.

If the executor finds an open record after the process has ended, the attempt is lost, and the record says
why. But if the record names a *recovery*, the executor first runs that in a process of its own. A recovery
cancels a query, or follows a task on another host to its end.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dawnline.core.common.errors import DawnlineError

_UNKNOWN_WORK = "its work may still be running on the database server"


class _Field(NamedTuple):
    """A line of the record. Its size never changes, so its text can be replaced on a full disk."""

    offset: int
    size: int

    def padded(self, text: str) -> bytes:
        return text.encode(errors="replace")[: self.size - 1].ljust(self.size - 1) + b"\n"


# A record without a recovery has only the first field. The recovery's JSON follows the last field.
_REASON = _Field(0, 1024)
_STOP = _Field(1024, 8)
_END = _Field(1032, 2040)
_HANDLE = _Field(3072, 2048)
_RECOVERY_OFFSET = 5120
_END_REASON_LENGTH = 300  # In JSON, a character takes up to six bytes of the field.


class Recovery(NamedTuple):
    """Says how another process can take over an attempt's work."""

    # `module:function`. It is called with the record and `details`, in the project's folder and with the
    # task's environment, and its output goes to the log. It must end by calling the record's `finish`.
    # It may be killed at any moment, and is then called again.
    function: str
    details: dict[str, Any]  # It is stored as JSON, so every secret must stay a reference.
    resumes: bool = False  # It lets the work go on, until the record `is_stop_requested`.


class WorkEnd(NamedTuple):
    """Says what became of the work."""

    exit_code: int | None = None  # This is set only if the work ended by itself, and its exit code is known.
    reason: str = ""  # This says what happened, without any secret. With an exit code, it is optional.
    may_still_run: bool = False


class ServerWorkRecord:
    """The `.server` file of one attempt."""

    def __init__(self, attempt_file: Path) -> None:
        """`attempt_file` is the attempt's claim or a file beside it. All are named after its random id."""
        marker = attempt_file.name.partition(".")[0]
        self.path = attempt_file.with_name(f"{marker}.server")

    def create(self, reason: str, recovery: Recovery | None = None, handle: str = "") -> None:
        """Write the record and sync it to disk, because the work can outlive a restart here."""
        content = _REASON.padded(_one_line(reason))
        if recovery:
            content += _STOP.padded("") + _END.padded("") + _HANDLE.padded(handle)
            content += json.dumps(recovery).encode()
        try:
            with open(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(content)
            _sync(self.path)
            _sync(self.path.parent)
        except OSError as error:
            self.remove()
            raise DawnlineError(f"cannot write {self.path}: {error.strerror}") from error

    def update(self, reason: str) -> None:
        """Replace the reason, if the record exists."""
        self._write(_REASON, _one_line(reason))

    def update_handle(self, handle: str) -> None:
        """Replace the text by which a recovery finds the work, such as the id of a query."""
        self._write(_HANDLE, handle)

    def request_stop(self) -> None:
        self._write(_STOP, "stop")

    def finish(self, end: WorkEnd) -> None:
        """Say what became of the work. No recovery is started after this."""
        shortened = end._replace(reason=_one_line(end.reason)[:_END_REASON_LENGTH])
        self._write(_END, json.dumps(shortened, ensure_ascii=False))

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def reason(self) -> str:
        return self._read(_REASON) or _UNKNOWN_WORK

    def handle(self) -> str:
        return self._read(_HANDLE)

    def is_stop_requested(self) -> bool:
        return bool(self._read(_STOP))

    def recovery(self) -> Recovery | None:
        try:
            return Recovery(*json.loads(self.path.read_bytes()[_RECOVERY_OFFSET:]))
        except (OSError, ValueError):
            return None

    def end(self) -> WorkEnd | None:
        try:
            return WorkEnd(*json.loads(self._read(_END)))
        except ValueError:
            return None

    def _read(self, field: _Field) -> str:
        try:
            content = self.path.read_bytes()
        except OSError:
            return ""
        return content[field.offset :][: field.size].decode(errors="ignore").strip()

    def _write(self, field: _Field, text: str) -> None:
        with suppress(OSError), self.path.open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), field.padded(text), field.offset)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
