"""What planning produces."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple


class EdgeKind(StrEnum):
    SAME_CYCLE = "same_cycle"  # waited for even while the parent does not exist
    RANGE = "range"  # same-cycle too, but a parent that is not stored is not waited for
    PREVIOUS = "previous"  # likewise
    ORDER = "order"  # added by a rerun with downstream, to keep the order across one left out


class PlannedParent(NamedTuple):
    node: str
    scheduled: int
    kind: EdgeKind


@dataclass(frozen=True, slots=True)
class PlannedInstance:
    node: str
    scheduled: int  # seconds since the epoch
    day: date  # of the scheduled time, in the node's zone
    left_out: bool  # by its schedule or calendar, which makes it a dry run
    parents: tuple[PlannedParent, ...]
