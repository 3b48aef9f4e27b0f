"""Deletes old logs, reports and claims. A claim is the file that lets an attempt start only once."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Retention
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX


def retention_seconds(retention: Retention, file: str) -> float | None:
    """Return for how many seconds a file with this name is kept, or None for no limit."""
    return retention.reports if file.endswith((REPORT_SUFFIX, DIFFERENCES_SUFFIX)) else retention.logs


class OldFiles:
    """Deletes old files a few at a time.

    Use it on the thread that starts attempts. Otherwise it might delete a folder that an attempt needs.
    """

    def __init__(self, state: Path, retention: Retention, now: float) -> None:
        self._state = state
        self._retention = retention
        self._now = now
        self._days_in_use: set[str] = set()
        self._steps = self._walk()

    def delete_some(self, running: Iterable[Attempt], most: int) -> bool:
        """Examine up to `most` files, and return whether more are left. Skip days with a running attempt."""
        self._days_in_use = {attempt.log.split("/")[1] for attempt in running if attempt.log}
        examined = list(islice(self._steps, most))  # Each step examines one file.
        return len(examined) == most

    def _walk(self) -> Iterator[None]:
        periods = [seconds for seconds in (self._retention.logs, self._retention.reports) if seconds]
        if not periods:
            return
        newest_day = datetime.fromtimestamp(self._now - min(periods), UTC).date().isoformat()
        for folder in ("logs", "claims"):
            for day in sorted(self._state.glob(f"{folder}/????-??-??")):
                with suppress(OSError):  # The folder is not empty, or we may not delete it.
                    if day.name <= newest_day:
                        yield from self._delete_expired(day)

    def _delete_expired(self, day: Path) -> Iterator[None]:
        with os.scandir(day) as files:
            for file in files:
                if day.name in self._days_in_use:
                    return
                with suppress(OSError):
                    seconds = retention_seconds(self._retention, file.name)
                    if seconds and file.stat(follow_symlinks=False).st_mtime < self._now - seconds:
                        os.unlink(file)
                yield
        if day.name not in self._days_in_use:
            day.rmdir()
