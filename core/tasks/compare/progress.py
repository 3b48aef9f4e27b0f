"""Tracks how far a comparison has come, and whether it has been asked to stop."""

import threading
from collections import deque

from dawnline.core.tasks.compare.columns import CompareError


class CompareProgress:
    """The progress of one comparison. Any thread may use it, and each update raises after a stop."""

    def __init__(self) -> None:
        self.steps: deque[str] = deque()  # These are lines for the log. Whoever logs them takes them out.
        self.stopped = threading.Event()
        self._doing = "starting"
        self._read: dict[str, int] = {}
        self._share: float | None = None
        self._lock = threading.Lock()

    def begin(self, doing: str) -> None:
        self.raise_if_stopped()
        with self._lock:
            self._doing = doing
            self._read = {}
            self._share = None
        self.steps.append(doing)

    def add_rows(self, role: str, rows: int) -> None:
        self.raise_if_stopped()
        with self._lock:
            self._read[role] = self._read.get(role, 0) + rows

    def set_share_done(self, share: float) -> None:
        self.raise_if_stopped()
        self._share = share

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise CompareError("stopped")

    def __str__(self) -> str:
        with self._lock:
            details = [f"{rows:,} {role} rows" for role, rows in sorted(self._read.items())]
        if self._share is not None:
            details.append(f"{self._share:.0%}")
        return self._doing + (f": {', '.join(details)}" if details else "")
