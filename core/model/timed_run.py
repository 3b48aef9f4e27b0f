"""Defines one successful run of a node, as the forecast learns from it."""

from typing import NamedTuple


class TimedRun(NamedTuple):
    """Says how long one successful attempt took."""

    scheduled: int
    finished: float
    seconds: float  # For a check, this counts from the scheduled time.
    failures: int = 0  # how many failed attempts were retried just before it
    failed_seconds: float = 0.0  # how long those attempts took in all
