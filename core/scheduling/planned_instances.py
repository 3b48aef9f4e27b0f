"""Defines the results of planning a day."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple


class EdgeKind(StrEnum):
    """Says how a child waits for its parent."""

    SAME_CYCLE = "same_cycle"  # The child waits even while the parent is not stored.
    RANGE = "range"  # A same-cycle edge with `from` and `to`. The child waits only for stored parents.
    PREVIOUS = "previous"  # The parent is in the previous cycle. The child waits only if it is stored.
    # A rerun with downstream adds this. If it reruns A and C of A → B → C and leaves B out, C waits for A.
    ORDER = "order"
    LATEST = "latest"  # The child is triggered, and the parent is an instance outside its run.

    @property
    def is_optional(self) -> bool:
        """Return whether a new edge of this kind ignores a parent that is not stored."""
        return self not in (EdgeKind.SAME_CYCLE, EdgeKind.LATEST)

    @property
    def is_same_cycle(self) -> bool:
        """Return whether the edge passes results and skips to the child."""
        return self not in (EdgeKind.PREVIOUS, EdgeKind.ORDER)


class PlannedParent(NamedTuple):
    """Names an instance that a planned instance waits for."""

    node: str
    scheduled: int
    kind: EdgeKind


@dataclass(frozen=True, slots=True)
class PlannedInstance:
    """Describes an instance that a day should have."""

    node: str
    scheduled: int  # seconds since the epoch
    day: date  # of the scheduled time, in the node's zone
    left_out: bool  # Its schedule or calendar leaves the day out, so it is skipped.
    parents: tuple[PlannedParent, ...]
