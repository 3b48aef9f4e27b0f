"""Keeps a file beside an attempt's log that says whether its host can be reached.

`why` may run as another user, or on another machine, so it cannot read the attempt's record. This file is
shared in the same way as the log. Like the log it only grows, and its last line counts.
"""

import json
import os
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import local_time

OUTAGE_SUFFIX = ".outage"
_CAUSE_LENGTH = 300


class HostOutage(NamedTuple):
    """Says that the host of a running task gives no answer."""

    connection: str
    cause: str
    since: float

    def describe(self, zone: str, now: float) -> str:
        since = local_time(self.since, zone)
        is_today = since.date() == local_time(now, zone).date()
        when = f"{since:%H:%M:%S}" if is_today else f"{since:%Y-%m-%d %H:%M}"
        length = format_duration(round(max(0, now - self.since)))
        return f"{self.connection} cannot be reached since {when} ({length}): {self.cause}"


def outage_path(log: str) -> str:
    return str(PurePath(log).with_suffix(OUTAGE_SUFFIX))


def current_outage(content: bytes) -> HostOutage | None:
    """Return the outage that the end of such a file reports, or None if the host has answered since."""
    *lines, _ = content.split(b"\n")
    try:
        return HostOutage(*json.loads(lines[-1]))
    except (IndexError, TypeError, ValueError):
        return None


class OutageFile:
    """Writes the file of one attempt. Most attempts have no outage, and then the file is never created."""

    def __init__(self, log: str | None) -> None:
        self._log = log
        self._outage: HostOutage | None = None
        if log:
            with suppress(OSError), open(outage_path(log), "rb") as file:
                self._outage = current_outage(file.read())

    def begin(self, connection: str, cause: str, now: float) -> None:
        """Report that the host gave no answer. An outage that goes on keeps its first time."""
        self._store(
            HostOutage(connection, cause[:_CAUSE_LENGTH], self._outage.since if self._outage else now)
        )

    def end(self) -> None:
        self._store(None)

    def _store(self, outage: HostOutage | None) -> None:
        if outage == self._outage or self._log is None:
            return
        with suppress(OSError), open(outage_path(self._log), "a", opener=self._open_like_log) as file:
            file.write(json.dumps(outage) + "\n")
            file.flush()
            self._outage = outage

    def _open_like_log(self, path: str, flags: int) -> int:
        assert self._log
        mode = os.stat(self._log).st_mode & 0o666
        descriptor = os.open(path, flags, mode)
        os.fchmod(descriptor, mode)
        return descriptor
