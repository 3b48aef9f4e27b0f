"""Tracks how far a comparison has come, and whether it has been asked to stop."""

import threading
from collections import deque

from dawnline.core.tasks.compare.columns import CompareError


class CompareProgress:
    """The progress of one comparison. Any thread may use it. After a stop, each update raises an error."""

    def __init__(self) -> None:
        self.steps: deque[str] = deque()  # These are lines for the log. Whoever logs them takes them out.
        self.stopped = threading.Event()
        self._current_step = "starting"
        self._rows_by_role: dict[str, int] = {}
        self._share_done: float | None = None
        self._lock = threading.Lock()

    def begin(self, step: str) -> None:
        self.raise_if_stopped()
        with self._lock:
            self._current_step = step
            self._rows_by_role = {}
            self._share_done = None
        self.steps.append(step)

    def add_rows(self, role: str, rows: int) -> None:
        self.raise_if_stopped()
        with self._lock:
            self._rows_by_role[role] = self._rows_by_role.get(role, 0) + rows

    def set_share_done(self, share: float) -> None:
        self.raise_if_stopped()
        self._share_done = share

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise CompareError("stopped")

    def __str__(self) -> str:
        with self._lock:
            details = [f"{rows:,} {role} rows" for role, rows in sorted(self._rows_by_role.items())]
        if self._share_done is not None:
            details.append(f"{self._share_done:.0%}")
        return self._current_step + (f": {', '.join(details)}" if details else "")
