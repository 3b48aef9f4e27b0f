"""Defines the results of planning a day."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple


class EdgeKind(StrEnum):
    """Says how a child waits for its parent."""

    SAME_CYCLE = "same_cycle"  # waited for even while the parent does not exist
    RANGE = "range"  # in the same cycle too, but a parent that is not stored is not waited for
    PREVIOUS = "previous"  # in the previous cycle; a parent that is not stored is not waited for
    ORDER = "order"  # added by a rerun with downstream, to keep the order across an instance that is left out

    @property
    def is_optional(self) -> bool:
        """Return whether a new edge of this kind ignores a parent that is not stored."""
        return self is not EdgeKind.SAME_CYCLE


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
    left_out: bool  # by its schedule or calendar, so it is skipped
    parents: tuple[PlannedParent, ...]
