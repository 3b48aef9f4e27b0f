"""Delays a long review of the baselines while tasks keep starting.

Such a review takes CPU time from the tasks, and is out of date before it ends.
"""

_LONG_REVIEW_SECONDS = 0.2
_DELAY_FACTOR = 5  # the longest delay is this many times the length of a review
_LONGEST_DELAY_SECONDS = 10.0


class Debounce:
    """Waits until the state stays the same between two polls, but only for a limited time."""

    def __init__(self, change_number: int, review_seconds: float) -> None:
        self._change_number = change_number
        self._longest_delay = 0.0
        if review_seconds > _LONG_REVIEW_SECONDS:
            self._longest_delay = min(_LONGEST_DELAY_SECONDS, review_seconds * _DELAY_FACTOR)
        self._first_change: float | None = None

    def should_wait(self, change_number: int, now: float) -> bool:
        """Return whether the state has changed since the last poll, and the review may still be delayed."""
        if change_number == self._change_number:
            return False
        self._change_number = change_number
        self._first_change = self._first_change or now
        return now < self._first_change + self._longest_delay
