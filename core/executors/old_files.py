"""Deletes the logs, reports and claims in a state folder that retention no longer keeps."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dawnline.core.project.definitions import Retention
from dawnline.core.store.attempts import Attempt
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX


def kept_for(retention: Retention, file: str) -> float | None:
    return retention.reports if file.endswith((REPORT_SUFFIX, DIFFERENCES_SUFFIX)) else retention.logs


class OldFiles:
    """Drive it from the thread that starts attempts, or a folder might go just as one is about to use it."""

    def __init__(self, state: Path, retention: Retention, now: float) -> None:
        self._state, self._retention, self._now = state, retention, now
        self._days_in_use: set[str] = set()
        self._steps = self._walk()

    def delete_some(self, running: Iterable[Attempt], most: int) -> bool:
        """Looks at so many files, and returns whether any are left. It spares days that are running."""
        self._days_in_use = {attempt.log.split("/")[1] for attempt in running if attempt.log}
        return len(list(zip(range(most), self._steps, strict=False))) == most

    def _walk(self) -> Iterator[None]:
        if not (periods := list(filter(None, (self._retention.logs, self._retention.reports)))):
            return
        too_recent = datetime.fromtimestamp(self._now - min(periods), UTC).date().isoformat()
        for kind in ("logs", "claims"):
            for day in sorted(self._state.glob(f"{kind}/????-??-??")):
                with suppress(OSError):  # not empty, or not ours to delete
                    if day.name <= too_recent:
                        yield from self._clear(day)

    def _clear(self, day: Path) -> Iterator[None]:
        with os.scandir(day) as files:
            for file in files:
                if day.name in self._days_in_use:
                    return
                with suppress(OSError):
                    seconds = kept_for(self._retention, file.name)
                    if seconds and file.stat(follow_symlinks=False).st_mtime < self._now - seconds:
                        os.unlink(file)
                yield
        if day.name not in self._days_in_use:
            day.rmdir()
