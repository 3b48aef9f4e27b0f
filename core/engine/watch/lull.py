"""A long review takes a core from the tasks, and in a rush of starts it is stale before it ends."""

_LONG_SECONDS = 0.2
_PATIENCE, _MOST_PATIENCE = 5, 10.0  # times as long as a review takes, and in seconds


class Lull:
    """Waits for the state to stand still between two looks, but not for long."""

    def __init__(self, stamp: int, review_seconds: float) -> None:
        self._stamp = stamp
        self._patience = min(_MOST_PATIENCE, review_seconds * _PATIENCE) * (review_seconds > _LONG_SECONDS)
        self._since: float | None = None

    def is_awaited(self, stamp: int, now: float) -> bool:
        before, self._stamp = self._stamp, stamp
        if stamp == before:
            return False
        self._since = self._since or now
        return now < self._since + self._patience
