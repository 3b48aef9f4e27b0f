"""Provides the time that schedules follow. An instant is a number of seconds since the epoch."""

import time
from dataclasses import dataclass
from typing import Protocol


class Clock(Protocol):
    """Tells the time. Tests and the demo replace the real clock."""

    @property
    def speed(self) -> float:
        """Return how many seconds pass on this clock in one real second."""

    def now(self) -> float: ...


class SystemClock:
    """Tells the real time."""

    speed = 1.0

    def now(self) -> float:
        return time.time()


@dataclass(frozen=True, slots=True)
class SimulatedClock:
    """Tells a simulated time. It showed `shown` at the real instant `since`, and runs at `speed`."""

    shown: float
    since: float
    speed: float

    def now(self) -> float:
        return self.shown + (time.time() - self.since) * self.speed


@dataclass(slots=True)
class ManualClock:
    """Tells the time in `at`, and never moves by itself."""

    at: float
    speed: float = 1.0

    def now(self) -> float:
        return self.at
