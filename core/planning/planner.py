"""A day's instances and their parents."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from operator import attrgetter

from dawnline.core.planning.instances import EdgeKind, PlannedInstance, PlannedParent
from dawnline.core.project.attachment import Attached, previous_cycle, same_cycle
from dawnline.core.project.definitions import Node, Project
from dawnline.core.project.timetable import (
    Stored,
    Times,
    Timetable,
    is_left_out,
    is_valid_on,
    nothing_stored,
)


class Planner:
    """`stored` is asked afresh by every call, so a planner may be kept while the state changes."""

    def __init__(self, project: Project, stored: Stored = nothing_stored) -> None:
        self._nodes = project.nodes
        self._stored = stored

    def instants(self, node: str, day: date) -> Sequence[int]:
        """Of the instances that the node has unasked: none if it is manual or not valid that day."""
        times = Timetable(self._nodes, self._stored).times(node, day)
        return times.instants if _exists(self._nodes[node], times, ()) else ()

    def plan(
        self, day: date, nodes: Iterable[str] | None = None, *, manual: Collection[str] = ()
    ) -> list[PlannedInstance]:
        """By time, then name. A manual node has its instance only if `manual` names it."""
        timetable = Timetable(self._nodes, self._stored)
        planned: list[PlannedInstance] = []
        for name in sorted(self._nodes if nodes is None else set(nodes)):
            node, times = self._nodes[name], timetable.times(name, day)
            if _exists(node, times, manual):
                left_out = is_left_out(node, day)
                for instant, parents in zip(times.instants, _parents(timetable, node, times), strict=True):
                    planned.append(PlannedInstance(name, instant, day, left_out, tuple(parents)))
        planned.sort(key=attrgetter("scheduled"))
        return planned


def _exists(node: Node, times: Times, manual: Collection[str]) -> bool:
    return times.stored or (
        is_valid_on(node, times.day) and (not node.schedule.manual or node.name in manual)
    )


def _parents(timetable: Timetable, node: Node, times: Times) -> list[list[PlannedParent]]:
    found: list[list[PlannedParent]] = [[] for _ in times.instants]
    edges = _edges(timetable, node, times)
    for name, kind, attached in edges:
        for parents, instants in zip(found, attached, strict=True):
            for instant in instants:
                parents.append(PlannedParent(name, instant, kind))
    if len({name for name, _, _ in edges}) == len(edges):
        return found
    return [_once_each(parents) for parents in found]


def _edges(timetable: Timetable, node: Node, times: Times) -> list[tuple[str, EdgeKind, Attached]]:
    edges = []
    for edge in node.after:
        kind = EdgeKind.SAME_CYCLE if edge.offsets is None else EdgeKind.RANGE
        edges.append((edge.node, kind, same_cycle(timetable, times, edge)))
    for name in node.previous:
        edges.append((name, EdgeKind.PREVIOUS, previous_cycle(timetable, node.name, times, name)))
    return edges


def _once_each(parents: list[PlannedParent]) -> list[PlannedParent]:
    """Where several edges lead to one instance, the edge that always waits for it counts."""
    kept: dict[tuple[str, int], PlannedParent] = {}
    for parent in parents:
        if parent.kind is EdgeKind.SAME_CYCLE or parent[:2] not in kept:
            kept[parent[:2]] = parent
    return list(kept.values())
