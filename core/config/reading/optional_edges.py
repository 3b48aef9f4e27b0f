"""Adds the optional edges that were inferred from SQL, but only where they cannot block a working project.

For example, a comparison gets an optional edge to the node that writes the table which it compares.
Such an edge is left out if its parent is manual or is scheduled later, or if it would close a cycle.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import fold
from dawnline.core.config.reading.cycles import find_cycles
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import Dependency, Node
from dawnline.core.scheduling.graph import cyclic_groups
from dawnline.core.scheduling.instance_edges import same_cycle
from dawnline.core.scheduling.timetable import Timetable

_WINTER_AND_SUMMER = (date(2026, 1, 14), date(2026, 7, 15))
_WRITTEN_TIME = re.compile(r"\d[:：]\d")  # 02:00, also with a full-width colon
# A schedule with no time, such as `daily`, gets one from 00:00 to 00:29. Its text is then `daily 00:17`.
_DEFAULT_TIME = re.compile(r"(?:daily|weekly|monthly) (?:.* )?00:(\d\d)")
_LATEST_DEFAULT_MINUTE = 29


@dataclass(frozen=True, slots=True)
class OptionalEdge:
    """Describes an inferred edge that may be left out."""

    child: str
    dependency: Dependency
    # The parent's tables that the child reads. It is empty if the child only writes to the parent's table.
    tables: Sequence[str]
    place: Place

    @property
    def parent(self) -> str:
        return self.dependency.node


class OptionalEdges:
    """Decides which optional edges are safe, and adds them to the nodes."""

    def __init__(self, nodes: Mapping[str, Node], drafts: Mapping[str, NodeDraft], report: Mistakes) -> None:
        self._nodes = dict(nodes)
        self._drafts = drafts
        self._report = report
        self._timetable = Timetable(nodes)
        self._left_out: list[tuple[OptionalEdge, str]] = []  # each with the reason

    def add(self, edges: Sequence[OptionalEdge]) -> dict[str, Node]:
        """Return the nodes with each edge that is safe, and warn about the others."""
        allowed_by_schedule = []
        for edge in edges:
            if reason := self._schedule_conflict(edge):
                self._left_out.append((edge, reason))
            else:
                allowed_by_schedule.append(edge)
        groups = self._possible_cycles(allowed_by_schedule)
        may_close_cycle: dict[int, list[OptionalEdge]] = defaultdict(list)
        group_of = {name: number for number, group in enumerate(groups) for name in group}
        for edge in allowed_by_schedule:
            if edge.child in group_of and group_of[edge.child] == group_of.get(edge.parent):
                may_close_cycle[group_of[edge.child]].append(edge)
            else:
                self._link(self._nodes, edge)
        for number, group_edges in may_close_cycle.items():
            self._add_without_cycles(group_edges, groups[number])
        for edge, reason in self._left_out:
            self._warn(edge, reason)
        return self._nodes

    def _add_without_cycles(self, edges: Sequence[OptionalEdge], group: Sequence[str]) -> None:
        """Add the edges that close no cycle, earlier ones first.

        The search for cycles is slow. So try all the edges at once, and split them in half if that fails.
        """
        trial = {name: self._nodes[name] for name in group}
        for edge in edges:
            self._link(trial, edge)
        if not any(find_cycles(trial)):
            self._nodes.update(trial)
        elif len(edges) == 1:
            self._left_out.append((edges[0], "that would close a cycle"))
        else:
            middle = len(edges) // 2
            self._add_without_cycles(edges[:middle], group)
            self._add_without_cycles(edges[middle:], group)

    def _schedule_conflict(self, edge: OptionalEdge) -> str | None:
        """Return why the schedules of the two nodes forbid the edge, or None if they allow it."""
        child = self._nodes[edge.child]
        parent = self._nodes[edge.parent]
        if parent.schedule.manual:
            return f"{parent.name!r} is manual"
        if not child.schedule.manual and self._is_scheduled_later(edge):
            return (
                f"{parent.name!r} is scheduled later ({parent.schedule.text}, against {child.schedule.text})"
            )
        return None

    def _is_scheduled_later(self, edge: OptionalEdge) -> bool:
        """Say whether any instance of the child would wait for an instance with a later time."""
        # A schedule with no time gets a minute that depends on the node's name, which must not change
        # the answer. So count such a parent as running at 00:00, and such a child at 00:29.
        allowed_minutes = self._default_minute(edge.parent) or 0
        if (minute := self._default_minute(edge.child)) is not None:
            allowed_minutes += _LATEST_DEFAULT_MINUTE - minute
        for day in _WINTER_AND_SUMMER:
            times = self._timetable.times(edge.child, day)
            awaited_times = same_cycle(self._timetable, times, edge.dependency)
            for instant, parent_times in zip(times.instants, awaited_times, strict=True):
                if parent_times and parent_times[-1] > instant + allowed_minutes * 60:
                    return True
        return False

    def _default_minute(self, name: str) -> int | None:
        """Return the minute after midnight at which a node runs, if its schedule gives no time."""
        default = _DEFAULT_TIME.fullmatch(self._nodes[name].schedule.text)
        is_written = _WRITTEN_TIME.search(self._drafts[name].section.schedule)
        return int(default[1]) if default and not is_written else None

    def _possible_cycles(self, edges: Sequence[OptionalEdge]) -> list[list[str]]:
        """Return the groups of nodes that could form a cycle if all the edges were added."""
        if not edges:
            return []
        pairs = [(edge.child, edge.parent) for edge in edges]
        pairs += [(edge.parent, edge.child) for edge in edges if self._waits_for_children(edge.parent)]
        for node in self._nodes.values():
            pairs += [(node.name, edge.node) for edge in node.after]
            pairs += [(node.name, parent) for parent in node.previous]
        return cyclic_groups(pairs)

    def _link(self, nodes: dict[str, Node], edge: OptionalEdge) -> None:
        """Add the edge to `nodes`. A parent with `previous: children` also starts to wait for the child."""
        child = nodes[edge.child]
        parent = nodes[edge.parent]
        nodes[child.name] = replace(child, after=(*child.after, edge.dependency))
        if self._waits_for_children(parent.name) and child.name not in parent.previous:
            nodes[parent.name] = replace(parent, previous=(*parent.previous, child.name))

    def _waits_for_children(self, name: str) -> bool:
        return "children" in map(fold, self._drafts[name].section.previous)

    def _warn(self, edge: OptionalEdge, reason: str) -> None:
        """Warn that an edge was left out, unless the child already waits for the parent in another way."""
        child = self._nodes[edge.child]
        already_waits = edge.parent in child.previous or self._is_upstream(edge.parent, edge.child)
        if edge.tables and not already_waits:
            self._report.warn(
                edge.place,
                f"{edge.child!r} reads {', '.join(edge.tables)}, but does not wait for its producer"
                f" {edge.parent!r}, because {reason}; to say which run of {edge.parent!r} it needs,"
                " use `after` or `previous`",
            )

    def _is_upstream(self, ancestor: str, name: str) -> bool:
        visited = {name}
        to_visit = [name]
        while to_visit and ancestor not in visited:
            parents = {edge.node for edge in self._nodes[to_visit.pop()].after} - visited
            visited |= parents
            to_visit += parents
        return ancestor in visited
