"""Defines the summary of one node's attempts on one day."""

from datetime import date
from typing import NamedTuple


class DayOfRuns(NamedTuple):
    """Sums up the ended attempts of a node's instances of one day. An hourly node has many."""

    day: date
    scheduled: int  # of the first instance
    first_start: float
    last_start: float
    seconds: float | None  # how long a successful run typically took; None if there was none
    runs: int  # how many instances were tried
    failed_runs: int  # how many of them failed, or were lost, at their first attempt
    failed_attempts: int
    failed_seconds: float | None = None  # the mean duration of the failed attempts, without lost ones
