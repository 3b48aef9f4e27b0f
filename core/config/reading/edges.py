"""Turns the names in `after` and `previous`, and the tables that SQL reads, into edges between nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import fold
from dawnline.core.config.keys.workflow import AfterSection
from dawnline.core.config.reading.node_tables import NodeTables
from dawnline.core.config.reading.optional_edges import OptionalEdge, OptionalEdges
from dawnline.core.config.reading.producers import Producers
from dawnline.core.config.reading.result_references import result_references
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import READS_RESULT, SQL_READS, Dependency, Match, Node, Settings

_NO_TABLES = NodeTables()


@dataclass(slots=True)
class _TableSources:
    """Says where the tables that one node reads come from."""

    inputs: list[str] = field(default_factory=list)  # the tables, spelled as their producers spell them
    external: list[str] = field(default_factory=list)  # the tables that no node produces
    tables_by_parent: dict[str, dict[str, None]] = field(default_factory=dict)  # as ordered sets
    required_parents: set[str] = field(default_factory=set)  # The edges to the other parents are optional.


class EdgeResolver:
    """Knows which node each name stands for, and where each edge was written."""

    def __init__(self, drafts: Iterable[NodeDraft], report: Mistakes) -> None:
        self._report = report
        self._owners: dict[str, NodeDraft] = {}  # by the case-folded name of a node or an output
        self._known_names: list[str] = []  # for "did you mean" hints
        self.drafts: dict[str, NodeDraft] = {}
        self.places: dict[tuple[str, str], Place] = {}  # by child and parent
        self._optional_edges: list[OptionalEdge] = []
        for draft in drafts:
            self._declare_node(draft)
        for draft in self.drafts.values():
            for position, output in enumerate(draft.section.outputs):
                self._declare_output(draft, output, draft.written.place("outputs", position))

    def link(
        self, settings: Settings, nodes: Mapping[str, Node], tables: Mapping[str, NodeTables]
    ) -> dict[str, Node]:
        """Return the nodes with their outputs and all their edges."""
        producers = Producers(settings, self.drafts, tables, self._report)
        self._known_names += producers.inferred_names()
        linked = {
            name: self._with_same_cycle_edges(node, tables.get(name, _NO_TABLES), producers)
            for name, node in nodes.items()
        }
        # `previous: children` needs every same-cycle edge, so `previous` is resolved after them.
        children: dict[str, list[str]] = defaultdict(list)
        for node in linked.values():
            for edge in node.after:
                children[edge.node].append(node.name)
        for name, node in linked.items():
            if previous := tuple(dict.fromkeys(self._previous_parents(node, children[name], producers))):
                linked[name] = replace(node, previous=previous)
        # If optional edges would form a cycle, the earlier ones are kept. These edges come last, because
        # waiting for a table's rows matters more than waiting for its CREATE TABLE.
        for name, node_tables in tables.items():
            self._add_edges_to_definers(linked[name], node_tables, producers)
        return OptionalEdges(linked, self.drafts, self._report).add(self._optional_edges)

    def _with_same_cycle_edges(self, node: Node, tables: NodeTables, producers: Producers) -> Node:
        """Return the node with its edges from `after` and from SQL. Optional edges are saved for later."""
        draft = self.drafts[node.name]
        edges: dict[object, Dependency] = {}
        inputs = []
        for position, entry in enumerate(draft.section.after):
            if parent := self._resolve(node, entry.node, draft.written.place("after", position), producers):
                edge = _dependency(entry, parent)
                edges.setdefault((parent, edge.match, edge.offsets), edge)
                inputs += [name for name in producers.outputs[parent] if fold(name) == fold(entry.node)]
        sources = self._find_sources(node, tables, producers)
        for edge in self._generated_edges(draft, sources, producers):
            if all(each.node != edge.node for each in edges.values()):
                edges[edge.node] = edge
        if node.reads_results:
            for edge in self._result_edges(draft):
                if all(each.node != edge.node for each in edges.values()):
                    edges[edge.node] = edge
        explicit_parents = {edge.node for edge in edges.values()}
        inferred = []
        for parent, names in sources.tables_by_parent.items():
            if parent in explicit_parents:
                continue
            edge = Dependency(parent, f"{SQL_READS} {', '.join(names)}")
            if parent in sources.required_parents:
                inferred.append(edge)
            else:
                place = self.places[node.name, parent]
                self._optional_edges.append(OptionalEdge(node.name, edge, list(names), place))
        return replace(
            node,
            after=(*edges.values(), *inferred),
            outputs=tuple(producers.outputs[node.name]),
            inputs=tuple(dict.fromkeys([*inputs, *sources.inputs])),
            external=tuple(dict.fromkeys(sources.external)),
        )

    def _generated_edges(
        self, draft: NodeDraft, sources: _TableSources, producers: Producers
    ) -> Iterator[Dependency]:
        """Yield the edges of a generated node, and add the tables that it reads to `sources`."""
        if draft.generated is None:
            return
        for edge in draft.generated.parents:
            parent = self.drafts.get(edge.node)
            if parent:  # It is missing after a clash of names.
                self.places.setdefault((draft.name, edge.node), draft.place)
                yield edge
        for read in draft.generated.reads:
            table, outputs = producers.for_generated_reader(draft.name, read)
            if not outputs:
                sources.external.append(table)
            for output in outputs:
                if output.node == draft.name or (draft.name, output.node) in self.places:
                    continue
                sources.inputs.append(output.name)
                self.places[draft.name, output.node] = read.place
                edge = Dependency(output.node, f"{read.origin} {table}")
                if self.drafts[output.node].generated:  # It may read last night's rows of a descendant.
                    self._optional_edges.append(OptionalEdge(draft.name, edge, [table], read.place))
                else:
                    yield edge

    def _result_edges(self, draft: NodeDraft) -> Iterator[Dependency]:
        """Yield an edge for each reference to another node's result."""
        for reference, place in result_references(draft):
            if reference.is_own(draft.name):
                continue
            owner = self._owners.get(fold(reference.node))
            if owner is None:
                self._report.add_unknown(place, "node", reference.node, self.drafts)
            elif fold(owner.name) != fold(reference.node):
                self._report.add(place, f"{reference} names an output; name its node, {owner.name!r}")
            else:
                self.places.setdefault((draft.name, owner.name), place)
                yield Dependency(owner.name, f"{READS_RESULT} {reference.name}")

    def _find_sources(self, node: Node, tables: NodeTables, producers: Producers) -> _TableSources:
        sources = _TableSources()
        for uses, is_required in ((tables.reads, True), (tables.optional_reads, False)):
            for use in uses:
                table, outputs = producers.for_reader(node.name, use)
                if not outputs:
                    sources.external.append(table)
                for output in outputs:
                    if output.node == node.name:
                        continue
                    sources.inputs.append(output.name)
                    sources.tables_by_parent.setdefault(output.node, {})[table] = None
                    self.places.setdefault((node.name, output.node), use.place)
                    if is_required and not output.is_optional:
                        sources.required_parents.add(output.node)
        return sources

    def _add_edges_to_definers(self, node: Node, tables: NodeTables, producers: Producers) -> None:
        """Add an optional edge to each node that creates an empty table into which this node writes rows."""
        for use in tables.writes:
            if use.name in tables.only_defines:
                continue
            for parent in producers.definers(use):
                if parent != node.name and (node.name, parent) not in self.places:
                    self.places[node.name, parent] = use.place
                    edge = Dependency(parent, f"SQL fills {use.name}")
                    self._optional_edges.append(OptionalEdge(node.name, edge, (), use.place))

    def _previous_parents(self, node: Node, children: list[str], producers: Producers) -> Iterator[str]:
        """Yield the nodes that `previous` names, with `self` and `children` replaced by node names."""
        draft = self.drafts[node.name]
        for position, word in enumerate(draft.section.previous):
            place = draft.written.place("previous", position)
            keywords = {"self": [draft.name], "children": children}
            for name in keywords.get(fold(word), [word]):
                if parent := self._resolve(node, name, place, producers, keywords):
                    yield parent

    def _resolve(
        self, child: Node, word: str, place: Place, producers: Producers, keywords: Iterable[str] = ()
    ) -> str | None:
        """Return the node that a name or an output means. If there is none, or several, report a mistake."""
        if owner := self._owners.get(fold(word)):
            parents = [owner.name]
        else:
            connection = task_kind(child.kind).output_connection(child.task)
            parents = [output.node for output in producers.named(word, connection)]
        if len(parents) == 1:
            self.places.setdefault((child.name, parents[0]), place)
            return parents[0]
        if parents:
            writers = " and ".join(map(repr, parents))
            where = "" if producers.is_only_published(word) else " on different connections"
            self._report.add(place, f"{writers} write {word}{where}; name one of the nodes")
        else:
            self._report.add_unknown(place, "parent", word, [*keywords, *self._known_names])
        return None

    def _declare_node(self, draft: NodeDraft) -> None:
        first = self._owners.setdefault(fold(draft.name), draft)
        if first is draft:
            self.drafts[draft.name] = draft
            self._known_names.append(draft.name)
        else:
            cause = f"duplicate node {draft.name!r}; {first.name!r} is at {first.place}"
            if generated := draft.generated or first.generated:
                cause += f"; {generated.clash_advice}"
            self._report.add(draft.place, cause)
            # The duplicate is dropped. Uses of its outputs must not be reported as more mistakes.
            self._report.skip(" ".join(draft.section.outputs))

    def _declare_output(self, draft: NodeDraft, output: str, place: Place) -> None:
        first = self._owners.setdefault(fold(output), draft)
        if first is draft:
            self._known_names.append(output)
        elif fold(first.name) == fold(output):
            self._report.add(place, f"the output {output!r} has the name of the node at {first.place}")
        else:
            self._report.add(
                place, f"duplicate output {output!r}; {first.name!r} at {first.place} has it too"
            )


def _dependency(entry: AfterSection, parent: str) -> Dependency:
    origin = "after" if fold(entry.node) == fold(parent) else f"after {entry.node}"
    if entry.start is not None:
        return Dependency(parent, origin, Match.RANGE, (entry.start, entry.end or 0))
    return Dependency(parent, origin, entry.match or Match.AUTO)
