"""Sums up the possible finishes of a promise as a range and a chance of being late."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple


class FinishRange(NamedTuple):
    """Holds the times by which one, five and nine nights in ten have finished."""

    p10: float
    p50: float
    p90: float


class Odds(NamedTuple):
    """Holds when a promise finishes in each possible night, in ascending order."""

    finishes: Sequence[float]

    @property
    def finish_range(self) -> FinishRange:
        return FinishRange(self.finish_by(0.1), self.finish_by(0.5), self.finish_by(0.9))

    def finish_by(self, share: float) -> float:
        """Return the time by which this share of the nights have finished."""
        return self.finishes[min(int(share * len(self.finishes)), len(self.finishes) - 1)]

    def chance_after(self, instant: float) -> float:
        return 1 - bisect_right(self.finishes, instant) / len(self.finishes)
