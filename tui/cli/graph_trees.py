"""Prints a part of the graph as trees of text."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence

from dawnline.core.common.wording import count
from dawnline.core.scheduling.node_graph import GraphTable, NodeEdge, Subgraph
from dawnline.tui.cli.graph_notes import NO_NOTES, GraphNotes
from dawnline.tui.cli.output import Cell, say

_DEEPEST_LEVEL = 16  # A deeper branch continues as a tree of its own, so that lines stay short.


def print_trees(graph: Subgraph, notes: GraphNotes = NO_NOTES, *, up: bool, down: bool) -> None:
    if graph.subject is None:
        children = {child for _, child in graph.edges}
        say((f"{count(len(graph.nodes), 'node')}, each below its parents", "bold"))
        _TreePrinter(graph, notes, upwards=False).print_nodes(
            name for name in graph.nodes if name not in children
        )
        say()
        say(("Baselines: ", "bold"), ", ".join(graph.baselines) or "none")
        return
    if up:
        _print_side(graph, notes, graph.subject, upwards=True)
    if down:
        _print_side(graph, notes, graph.subject, upwards=False)
    say(("Baselines that depend on it: ", "bold"), ", ".join(graph.baselines) or "none")
    if graph.later_baselines:
        say(("Baselines that depend on it in a later cycle: ", "bold"), ", ".join(graph.later_baselines))


def _print_side(graph: Subgraph, notes: GraphNotes, subject: str | GraphTable, *, upwards: bool) -> None:
    say(("Upstream" if upwards else "Downstream", "bold"))
    printer = _TreePrinter(graph, notes, upwards=upwards)
    if isinstance(subject, GraphTable):
        printer.print_table(subject)
    else:
        printer.print_nodes([subject])
    say()


class _TreePrinter:
    """Prints trees in one direction. A node may appear many times, but its branches are printed once."""

    def __init__(self, graph: Subgraph, notes: GraphNotes, *, upwards: bool) -> None:
        self._upwards = upwards
        self._notes = notes
        self._baselines = graph.baselines_by_node
        self._branches = self._neighbours_by_node(graph.edges)
        self._other_cycles = self._neighbours_by_node(graph.previous_edges)
        self._printed: set[str] = set()
        self._postponed: deque[str] = deque()

    def print_nodes(self, roots: Iterable[str]) -> None:
        for root in roots:
            self._printed.add(root)
            say(*self._label(root))
            self._print_below(root, "", level=1)
        self._print_postponed()

    def print_table(self, table: GraphTable) -> None:
        nodes = table.writers if self._upwards else table.readers
        remark = "table"
        if not nodes:
            remark = f"table, which no node {'writes' if self._upwards else 'reads'}"
        say(table.name, (f" ({remark})", "dim"))
        self._print_branches(table.name, nodes, [], "", level=1)
        self._print_postponed()

    def _neighbours_by_node(self, edges: Iterable[NodeEdge]) -> Mapping[str, list[str]]:
        """Return each node's parents if the tree goes upwards, and otherwise its children."""
        found = defaultdict(list)
        for parent, child in edges:
            if self._upwards:
                found[child].append(parent)
            else:
                found[parent].append(child)
        return found

    def _print_postponed(self) -> None:
        while self._postponed:
            name = self._postponed.popleft()
            say(name, (" (continued)", "dim"))
            self._print_below(name, "", level=1)

    def _print_below(self, name: str, indent: str, level: int) -> None:
        self._print_branches(name, self._branches[name], self._other_cycles[name], indent, level)

    def _print_branches(
        self, root: str, names: Sequence[str], other_cycles: Sequence[str], indent: str, level: int
    ) -> None:
        last = len(names) + len(other_cycles) - 1
        for position, name in enumerate(names):
            lines = (indent + ("└─ " if position == last else "├─ "), "dim")
            results = self._notes.edge_label((name, root) if self._upwards else (root, name))
            edge_note = (f" ({results})" if results else "", "dim")
            if name in self._printed:
                say(lines, (f"{name} (see above)", "dim"), edge_note)
                continue
            self._printed.add(name)
            if level == _DEEPEST_LEVEL and (self._branches[name] or self._other_cycles[name]):
                say(lines, *self._label(name), edge_note, (" (continued below)", "dim"))
                self._postponed.append(name)
            else:
                say(lines, *self._label(name), edge_note)
                self._print_below(name, indent + ("   " if position == last else "│  "), level + 1)
        cycle = "previous" if self._upwards else "next"
        for position, name in enumerate(other_cycles, len(names)):
            say((indent + ("└╌ " if position == last else "├╌ "), "dim"), name, (f" ({cycle} cycle)", "dim"))

    def _label(self, name: str) -> list[Cell]:
        rules = ((f" [{rule}]", "cyan") for rule in self._notes.rules.get(name, ()))
        baselines = ((f" [baseline {each}]", "magenta") for each in self._baselines.get(name, ()))
        return [name, *rules, *baselines]
