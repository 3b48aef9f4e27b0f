"""Defines what conditions and loops did on earlier days, as the forecast learns from it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class PastOutcome(NamedTuple):
    """Says whether the `when` of one instance held."""

    scheduled: int
    has_held: bool


PastLoop = Mapping[str, float | None]  # the seconds of each item, in order; None if it did not succeed


class FlowHistory(NamedTuple):
    """Holds the recent past of some nodes, by node number and newest first."""

    outcomes: Mapping[int, Sequence[PastOutcome]]
    loops: Mapping[int, Sequence[PastLoop]]

    def renumbered(self, new_numbers: Mapping[int, int]) -> "FlowHistory":
        """Return the history of the nodes in `new_numbers`, under those numbers."""
        return FlowHistory(
            {new: self.outcomes[old] for old, new in new_numbers.items() if old in self.outcomes},
            {new: self.loops[old] for old, new in new_numbers.items() if old in self.loops},
        )


NO_FLOW_HISTORY = FlowHistory({}, {})
