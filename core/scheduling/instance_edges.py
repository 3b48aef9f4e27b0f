"""Finds which of a parent node's instances each instance of its child waits for.

Each function answers for a whole day. For each instance of the child, it returns the parent's instants.
"""

from bisect import bisect_right
from collections.abc import Sequence

from dawnline.core.model.definitions import Dependency, Match, Node
from dawnline.core.scheduling.ranges import in_range
from dawnline.core.scheduling.timetable import DayTimes, Timetable

ParentInstants = list[Sequence[int]]  # one item for each instance of the child


def same_cycle(timetable: Timetable, child: DayTimes, edge: Dependency) -> ParentInstants:
    """Return the parent's instants for an edge in the child's `after`."""
    if edge.offsets is not None:
        return in_range(
            timetable, timetable.nodes[child.node], child, timetable.nodes[edge.node], edge.offsets
        )
    parent = timetable.times(edge.node, child.day)
    if edge.match is Match.ALL or not parent.sub_daily:
        return [parent.instants] * len(child.instants)
    if edge.match is Match.NEAREST:
        return [_nearest(parent.instants, instant) for instant in child.instants]
    return _by_schedules(child, parent, timetable.nodes[edge.node])


def previous_cycle(timetable: Timetable, name: str, child: DayTimes, parent: str) -> ParentInstants:
    """Return the instants of `parent` for a previous-cycle edge. `name` is the name of the child."""
    if not child.instants:
        return []
    if parent == name:
        # The first instance waits for yesterday's last one. Each other waits for the one before it.
        last_of_yesterday = timetable.day_before(name, child.day).instants[-1:]
        return [last_of_yesterday, *((at,) for at in child.instants[:-1])]
    if not timetable.times(parent, child.day).sub_daily:
        return [timetable.day_before(parent, child.day).instants] * len(child.instants)
    # Each instance waits for what the child's previous instance would wait for with a same-cycle edge.
    # If both nodes are hourly, the child at 03:00 waits for the parent at 02:00.
    edge = Dependency(parent, "previous")
    yesterday = same_cycle(timetable, timetable.day_before(name, child.day), edge)
    return [yesterday[-1] if yesterday else (), *same_cycle(timetable, child, edge)[:-1]]


def _by_schedules(child: DayTimes, parent: DayTimes, parent_node: Node) -> ParentInstants:
    """Match the instances by the two schedules, for a parent that runs several times a day."""
    instants = parent.instants
    # If the parent waits for its own previous cycle, it is enough to wait for its latest instance.
    waits_for_itself = parent_node.name in parent_node.previous
    if not child.sub_daily and not waits_for_itself:
        return [instants] * len(child.instants)
    if child.sub_daily and len(child.instants) == len(instants):
        return [(instant,) for instant in instants]
    # Each instance of the child waits for the parent's instances since the child's previous one.
    parent_instants: ParentInstants = []
    start = 0
    for instant in child.instants:
        stop = bisect_right(instants, instant)
        if waits_for_itself or start == stop:
            parent_instants.append(_nearest(instants, instant))
        else:
            parent_instants.append(instants[start:stop])
        start = stop
    return parent_instants


def _nearest(instants: Sequence[int], instant: int) -> Sequence[int]:
    """Return the latest instant that is not after `instant`, or else the first one."""
    stop = max(bisect_right(instants, instant), 1)
    return instants[stop - 1 : stop]
