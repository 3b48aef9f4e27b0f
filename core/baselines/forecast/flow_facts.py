"""Defines what a forecast knows about conditions and loops, besides the instances themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dawnline.core.model.flow_history import NO_FLOW_HISTORY, FlowHistory
from dawnline.core.model.instance import Instance


class Branching(NamedTuple):
    """Describes one way in which the conditions may turn out."""

    skipped: frozenset[int]  # the keys of the instances whose `when` does not hold
    days: int  # on how many recent days they turned out so


@dataclass(frozen=True, slots=True)
class FlowFacts:
    """Holds facts by instance key. It is empty for a project without conditions and loops."""

    history: FlowHistory = NO_FLOW_HISTORY
    # The most common branching comes first, and a simulation follows that one.
    branchings: Sequence[Branching] = (Branching(frozenset(), 1),)
    guessed: frozenset[int] = frozenset()  # the instances whose `when` cannot be evaluated yet
    below_skip: frozenset[int] = frozenset()  # the instances with a parent that a condition has skipped
    cannot_start: Mapping[int, str] = field(default_factory=dict)  # why `when` or `for_each` will fail
    # This has each loop that has not succeeded. Its list is None while it is not known.
    lists: Mapping[int, Sequence[str] | None] = field(default_factory=dict)
    items: Mapping[int, Sequence[Instance]] = field(default_factory=dict)  # the stored items of those loops
