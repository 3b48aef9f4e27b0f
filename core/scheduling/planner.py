"""Plans a day's instances and their parents."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from operator import attrgetter

from dawnline.core.model.definitions import Node, Project
from dawnline.core.scheduling.instance_edges import ParentInstants, previous_cycle, same_cycle
from dawnline.core.scheduling.planned_instances import EdgeKind, PlannedInstance, PlannedParent
from dawnline.core.scheduling.timetable import (
    DayTimes,
    StoredInstants,
    Timetable,
    is_left_out,
    is_valid_on,
    nothing_stored,
)


class Planner:
    """Plans days for one project. It caches nothing between calls, so the stored instants may change."""

    def __init__(self, project: Project, stored: StoredInstants = nothing_stored) -> None:
        self._nodes = project.nodes
        self._stored = stored

    def instants(self, node: str, day: date) -> Sequence[int]:
        """Return the node's scheduled instants. There are none if it is manual, or not valid on that day."""
        times = Timetable(self._nodes, self._stored).times(node, day)
        return times.instants if _has_instances(self._nodes[node], times, ()) else ()

    def times(self, day: date, nodes: Collection[str]) -> list[tuple[int, str]]:
        """Return the time and the node of each instance that `plan` gives, with manual nodes included."""
        timetable = Timetable(self._nodes, self._stored)
        found: list[tuple[int, str]] = []
        for name in nodes:
            times = timetable.times(name, day)
            if _has_instances(self._nodes[name], times, nodes):
                found += [(instant, name) for instant in times.instants]
        return sorted(found)

    def plan(
        self, day: date, nodes: Iterable[str] | None = None, *, manual: Collection[str] = ()
    ) -> list[PlannedInstance]:
        """Return the day's instances by time, then by name.

        A manual node gets an instance only if its name is in `manual`.
        """
        timetable = Timetable(self._nodes, self._stored)
        planned: list[PlannedInstance] = []
        for name in sorted(self._nodes if nodes is None else set(nodes)):
            node = self._nodes[name]
            times = timetable.times(name, day)
            if _has_instances(node, times, manual):
                left_out = is_left_out(node, day)
                for instant, parents in zip(times.instants, _parents(timetable, node, times), strict=True):
                    planned.append(PlannedInstance(name, instant, day, left_out, tuple(parents)))
        planned.sort(key=attrgetter("scheduled"))
        return planned


def _has_instances(node: Node, times: DayTimes, manual: Collection[str]) -> bool:
    return times.stored or (
        is_valid_on(node, times.day) and (not node.schedule.manual or node.name in manual)
    )


def _parents(timetable: Timetable, node: Node, times: DayTimes) -> list[list[PlannedParent]]:
    """Return the list of parents for each of the node's instances on the day."""
    parents_by_instance: list[list[PlannedParent]] = [[] for _ in times.instants]
    edges = _edges(timetable, node, times)
    for name, kind, parent_instants in edges:
        for parents, instants in zip(parents_by_instance, parent_instants, strict=True):
            for instant in instants:
                parents.append(PlannedParent(name, instant, kind))
    # Duplicates are possible only if two edges lead to the same node.
    if len({name for name, _, _ in edges}) == len(edges):
        return parents_by_instance
    return [_without_duplicates(parents) for parents in parents_by_instance]


def _edges(timetable: Timetable, node: Node, times: DayTimes) -> list[tuple[str, EdgeKind, ParentInstants]]:
    edges = []
    for edge in node.after:
        kind = EdgeKind.SAME_CYCLE if edge.offsets is None else EdgeKind.RANGE
        edges.append((edge.node, kind, same_cycle(timetable, times, edge)))
    for name in node.previous:
        edges.append((name, EdgeKind.PREVIOUS, previous_cycle(timetable, node.name, times, name)))
    return edges


def _without_duplicates(parents: list[PlannedParent]) -> list[PlannedParent]:
    """Keep one edge to each parent instance. SAME_CYCLE wins, because the other kinds are optional."""
    kept: dict[tuple[str, int], PlannedParent] = {}
    for parent in parents:
        identity = parent[:2]  # its node and scheduled time
        if parent.kind is EdgeKind.SAME_CYCLE or identity not in kept:
            kept[identity] = parent
    return list(kept.values())
