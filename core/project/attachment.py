"""What an edge between nodes means: which of the parent's instances each child instance waits for.

Each function answers for a whole day: one sequence of the parent's instants per instance of the child.
"""

from bisect import bisect_right
from collections.abc import Sequence

from dawnline.core.project.definitions import Dependency, Match, Node
from dawnline.core.project.ranges import in_range
from dawnline.core.project.timetable import Times, Timetable

Attached = list[Sequence[int]]


def same_cycle(timetable: Timetable, child: Times, edge: Dependency) -> Attached:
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


def previous_cycle(timetable: Timetable, name: str, child: Times, parent: str) -> Attached:
    if not child.instants:
        return []
    if parent == name:
        return [timetable.day_before(name, child.day).instants[-1:], *((at,) for at in child.instants[:-1])]
    if not timetable.times(parent, child.day).sub_daily:
        return [timetable.day_before(parent, child.day).instants] * len(child.instants)
    edge = Dependency(parent, "previous")
    yesterday = same_cycle(timetable, timetable.day_before(name, child.day), edge)
    return [yesterday[-1] if yesterday else (), *same_cycle(timetable, child, edge)[:-1]]


def _by_schedules(child: Times, parent: Times, parent_node: Node) -> Attached:
    instants = parent.instants
    # Its latest instance succeeds only after the earlier ones, and so stands for them.
    chained = parent_node.name in parent_node.previous
    if not child.sub_daily and not chained:
        return [instants] * len(child.instants)
    if child.sub_daily and len(child.instants) == len(instants):
        return [(instant,) for instant in instants]
    attached: Attached = []
    start = 0
    for instant in child.instants:
        stop = bisect_right(instants, instant)
        attached.append(_nearest(instants, instant) if chained or start == stop else instants[start:stop])
        start = stop
    return attached


def _nearest(instants: Sequence[int], instant: int) -> Sequence[int]:
    """The latest that is not after `instant`; if there is none, the first."""
    stop = max(bisect_right(instants, instant), 1)
    return instants[stop - 1 : stop]
