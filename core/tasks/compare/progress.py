"""How far a comparison has come, and the word to stop. Any thread may use it."""

import threading
from collections import deque

from dawnline.core.tasks.compare.columns import CompareError


class Progress:
    def __init__(self) -> None:
        self.steps: deque[str] = deque()  # lines for the log, which the watcher takes out
        self.stopped = threading.Event()
        self._doing = "starting"
        self._read: dict[str, int] = {}
        self._share: float | None = None
        self._lock = threading.Lock()

    def begin(self, doing: str) -> None:
        self.go_on()
        with self._lock:
            self._doing, self._read, self._share = doing, {}, None
        self.steps.append(doing)

    def read(self, role: str, rows: int) -> None:
        self.go_on()
        with self._lock:
            self._read[role] = self._read.get(role, 0) + rows

    def reach(self, share: float) -> None:
        self.go_on()
        self._share = share

    def go_on(self) -> None:
        if self.stopped.is_set():
            raise CompareError("stopped")

    def __str__(self) -> str:
        with self._lock:
            details = [f"{rows:,} {role} rows" for role, rows in sorted(self._read.items())]
        details += [f"{self._share:.0%}"] if self._share is not None else []
        return self._doing + (f": {', '.join(details)}" if details else "")
