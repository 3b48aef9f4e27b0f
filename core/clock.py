"""The time that schedules follow. Instants are seconds since the epoch."""

import time
from dataclasses import dataclass
from typing import Protocol


class Clock(Protocol):
    @property
    def speed(self) -> float:
        """Seconds on this clock per real second."""

    def now(self) -> float: ...


class SystemClock:
    speed = 1.0

    def now(self) -> float:
        return time.time()


@dataclass(frozen=True, slots=True)
class StagedClock:
    """Showed `shown` at the real instant `since`, and has run at `speed` from there."""

    shown: float
    since: float
    speed: float

    def now(self) -> float:
        return self.shown + (time.time() - self.since) * self.speed


@dataclass(slots=True)
class ManualClock:
    """Stands still until `at` is set."""

    at: float
    speed: float = 1.0

    def now(self) -> float:
        return self.at
