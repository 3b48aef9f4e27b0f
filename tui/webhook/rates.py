"""Limits how often the webhook may be called."""

import time
from collections.abc import Callable, Hashable


class RateLimit:
    """Allows each name a burst of calls, and then a steady number each second. This is a token bucket."""

    def __init__(self, burst: int, per_second: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.burst = burst
        self.per_second = per_second
        self._clock = clock
        self._allowances: dict[Hashable, tuple[float, float]] = {}  # the calls that were left, and when

    def take(self, name: Hashable) -> bool:
        """Count one call, and return whether it is allowed."""
        now = self._clock()
        left, then = self._allowances.get(name, (self.burst, now))
        left = min(self.burst, left + (now - then) * self.per_second)
        is_allowed = left >= 1
        self._allowances[name] = (left - 1 if is_allowed else left, now)
        return is_allowed
