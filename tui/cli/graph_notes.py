"""Collects what `graph` says beside its nodes and edges: conditions, loops and results."""

from collections.abc import Sequence
from typing import NamedTuple

from dawnline.core.model.definitions import Node
from dawnline.core.scheduling.node_graph import NodeEdge, Subgraph
from dawnline.tui.formatting.flow_text import flow_rules, results_read


class GraphNotes(NamedTuple):
    """Holds notes only for the nodes and the edges that have some."""

    rules: dict[str, list[str]]  # by node, texts such as "run_if all_done"
    results: dict[NodeEdge, list[str]]  # the names of the results that the child reads from the parent

    @classmethod
    def of(cls, nodes: Sequence[Node], graph: Subgraph) -> "GraphNotes":
        edges = set(graph.edges)
        notes = cls({}, {})
        for node in nodes:
            if rules := flow_rules(node):
                notes.rules[node.name] = [f"{key} {text}" for key, text in rules.items()]
            for parent, names in results_read(node).items():
                if (parent, node.name) in edges:
                    notes.results[parent, node.name] = names
        return notes

    def edge_label(self, edge: NodeEdge) -> str:
        """Return a text such as "result mode", or "" if no result goes along the edge."""
        names = self.results.get(edge, [])
        return f"{'result' if len(names) == 1 else 'results'} {', '.join(names)}" if names else ""


NO_NOTES = GraphNotes({}, {})
