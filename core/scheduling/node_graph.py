"""Finds what a node or a table depends on, and what depends on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import fold, unknown_name_message
from dawnline.core.model.definitions import Project

NodeEdge = tuple[str, str]  # the parent and the child


class GraphTable(NamedTuple):
    """Names a table, and the nodes that use it."""

    name: str
    writers: list[str]  # empty for an external table
    readers: list[str]


@dataclass(frozen=True, slots=True)
class Subgraph:
    """Holds a part of the project's graph."""

    subject: str | GraphTable | None  # a node's name, a table, or None for the whole project
    nodes: list[str]  # Parents come before their children.
    edges: list[NodeEdge]  # the same-cycle edges between `nodes`
    previous_edges: list[NodeEdge]  # the previous-cycle edges; one end may be outside `nodes`
    baselines: list[str]  # those that depend on the subject
    later_baselines: list[str]  # those that depend on it only through a previous-cycle edge
    baselines_by_node: dict[str, list[str]]  # the baselines that list each node in their `nodes`


class NodeGraph:
    """Holds the edges between a project's nodes, in both directions."""

    def __init__(self, project: Project) -> None:
        self._nodes = project.nodes
        self._baselines = [each for each in project.settings.baselines.values() if each.enabled]
        self._parents: dict[str, list[str]] = {}
        self._children: dict[str, list[str]] = {name: [] for name in project.nodes}
        self._previous_edges: list[NodeEdge] = []
        for name, node in project.nodes.items():
            self._parents[name] = list(dict.fromkeys(edge.node for edge in node.after))
            for parent in self._parents[name]:
                self._children[parent].append(name)
            self._previous_edges += [(parent, name) for parent in node.previous]

    def whole(self) -> Subgraph:
        everything = set(self._nodes)
        return self._subgraph(None, everything, self._previous_edges, affected=everything)

    def around(self, text: str, *, up: bool, down: bool) -> Subgraph:
        """Return what is upstream or downstream of the node or the table that a person has named.

        Like a rerun with downstream, this follows only same-cycle edges.
        """
        subject = self._find(text)
        if isinstance(subject, GraphTable):
            origins = subject.writers
            affected = {*origins, *_reachable(subject.readers, self._children)}
        else:
            origins = [subject]
            affected = _reachable(origins, self._children)
        upstream = _reachable(origins, self._parents) if up else set()
        downstream = affected if down else set()
        previous_edges = [
            (parent, child)
            for parent, child in self._previous_edges
            if child in upstream or parent in downstream
        ]
        return self._subgraph(subject, upstream | downstream, previous_edges, affected)

    def baselines_after(self, node: str) -> list[str]:
        """Return the baselines that depend on a node in the same cycle, or else in a later one."""
        if node not in self._nodes:  # It has been removed.
            return []
        affected = _reachable([node], self._children)
        return self._baselines_of(affected) or self._baselines_in_any_cycle(affected)

    def _subgraph(
        self,
        subject: str | GraphTable | None,
        names: set[str],
        previous_edges: list[NodeEdge],
        affected: set[str],
    ) -> Subgraph:
        """Return the graph of `names`. `affected` has the nodes that depend on the subject."""
        parents = {
            name: [parent for parent in self._parents[name] if parent in names]
            for name in self._nodes
            if name in names
        }
        nodes = list(TopologicalSorter(parents).static_order())
        edges = [(parent, child) for child in nodes for parent in parents[child]]
        baselines = self._baselines_of(affected)
        later_baselines = [name for name in self._baselines_in_any_cycle(affected) if name not in baselines]
        baselines_by_node: dict[str, list[str]] = {}
        for baseline in self._baselines:
            for name in baseline.nodes:
                baselines_by_node.setdefault(name, []).append(baseline.name)
        return Subgraph(subject, nodes, edges, previous_edges, baselines, later_baselines, baselines_by_node)

    def _baselines_of(self, names: set[str]) -> list[str]:
        return [each.name for each in self._baselines if not names.isdisjoint(each.nodes)]

    def _baselines_in_any_cycle(self, names: set[str]) -> list[str]:
        children = {name: list(each) for name, each in self._children.items()}
        for parent, child in self._previous_edges:
            children[parent].append(child)
        return self._baselines_of(_reachable(names, children))

    def _find(self, text: str) -> str | GraphTable:
        """Return the node or the table with this name, in any case. `orders` may mean `shop.orders`."""
        wanted = fold(text.strip())
        if name := next((name for name in self._nodes if fold(name) == wanted), None):
            return name
        nodes = self._nodes.values()
        tables = {fold(table): table for node in nodes for table in (*node.external, *node.outputs)}
        if wanted in tables:
            return self._table(tables[wanted])
        qualified = [table for folded, table in tables.items() if folded.endswith(f".{wanted}")]
        if len(qualified) == 1:
            return self._table(qualified[0])
        if qualified:
            raise UsageError(f"{text!r} could be any of these tables: {', '.join(sorted(qualified))}")
        for node in nodes:
            if node.renamed_from and fold(node.renamed_from) == wanted:
                raise UsageError(f"{node.renamed_from} has been renamed; did you mean {node.name!r}?")
        raise UsageError(unknown_name_message("node or table", text, [*self._nodes, *tables.values()]))

    def _table(self, table: str) -> GraphTable:
        wanted = fold(table)
        nodes = self._nodes.values()
        writers = [node.name for node in nodes if wanted in map(fold, node.outputs)]
        readers = [node.name for node in nodes if wanted in map(fold, (*node.inputs, *node.external))]
        # A child that waits for a writer, and names none of its outputs, may read any of them.
        for writer in writers:
            outputs = set(self._nodes[writer].outputs)
            readers += [
                each for each in self._children[writer] if outputs.isdisjoint(self._nodes[each].inputs)
            ]
        return GraphTable(table, writers, list(dict.fromkeys(readers)))


def _reachable(starts: Iterable[str], neighbours: Mapping[str, Sequence[str]]) -> set[str]:
    """Return `starts`, and every node that can be reached from them."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = [name for name in neighbours[pending.pop()] if name not in found]
        found.update(new)
        pending += new
    return found
