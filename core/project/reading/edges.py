"""Resolving the names in `after` and `previous`, and the tables that SQL reads, into edges between nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from dawnline.core.project.definitions import SQL_READS, Dependency, Match, Node, Settings, SqlTask
from dawnline.core.project.keys.workflow import AfterSection
from dawnline.core.project.names import fold
from dawnline.core.project.reading.node_tables import NodeTables
from dawnline.core.project.reading.optional_edges import OptionalEdge, OptionalEdges
from dawnline.core.project.reading.producers import Producers
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Place, Report

_NO_TABLES = NodeTables()


class Edges:
    """Knows which node each name stands for, and where each edge was written."""

    def __init__(self, drafts: Iterable[Draft], report: Report) -> None:
        self._report = report
        self._producers: dict[str, Draft] = {}  # by the folded name of a node or an output
        self._spellings: list[str] = []
        self.drafts: dict[str, Draft] = {}
        self.places: dict[tuple[str, str], Place] = {}  # by child and parent
        self._optional: list[OptionalEdge] = []
        for draft in drafts:
            self._declare_node(draft)
        for draft in self.drafts.values():
            for position, output in enumerate(draft.section.outputs):
                self._declare_output(draft, output, draft.written.place("outputs", position))

    def link(
        self, settings: Settings, nodes: Mapping[str, Node], tables: Mapping[str, NodeTables]
    ) -> dict[str, Node]:
        """The nodes with their outputs and all their edges."""
        producers = Producers(settings, self.drafts, tables, self._report)
        self._spellings += producers.inferred_names()
        linked = {
            name: self._same_cycle(node, tables.get(name, _NO_TABLES), producers)
            for name, node in nodes.items()
        }
        # These come last: `children` means the children by every same-cycle edge.
        children: dict[str, list[str]] = defaultdict(list)
        for node in linked.values():
            for edge in node.after:
                children[edge.node].append(node.name)
        for name, node in linked.items():
            if previous := tuple(dict.fromkeys(self._previous(node, children[name], producers))):
                linked[name] = replace(node, previous=previous)
        # To wait for a table's rows matters more than to wait for its definition, so those edges come first.
        for name, own in tables.items():
            self._follow_definers(linked[name], own, producers)
        return OptionalEdges(linked, self.drafts, self._report).add(self._optional)

    def _same_cycle(self, node: Node, tables: NodeTables, producers: Producers) -> Node:
        draft = self.drafts[node.name]
        edges: dict[object, Dependency] = {}
        inputs, external = [], []
        for position, entry in enumerate(draft.section.after):
            if parent := self._resolve(node, entry.node, draft.written.place("after", position), producers):
                edge = _dependency(entry, parent)
                edges.setdefault((parent, edge.match, edge.offsets), edge)
                inputs += [name for name in producers.outputs[parent] if fold(name) == fold(entry.node)]
        read_from: dict[str, dict[str, None]] = defaultdict(dict)  # the tables, by parent
        required = set()
        for uses, may_require in ((tables.reads, True), (tables.optional_reads, False)):
            for use in uses:
                table, outputs = producers.for_reader(node.name, use)
                if not outputs:
                    external.append(table)
                for output in outputs:
                    if output.node != node.name:
                        inputs.append(output.name)
                        read_from[output.node][table] = None
                        self.places.setdefault((node.name, output.node), use.place)
                        if may_require and not output.is_optional:
                            required.add(output.node)
        explicit = {edge.node for edge in edges.values()}
        inferred = []
        for parent, read in read_from.items():
            edge = Dependency(parent, f"{SQL_READS} {', '.join(read)}")
            if parent in explicit:
                continue
            if parent in required:
                inferred.append(edge)
            else:
                self._optional.append(
                    OptionalEdge(node.name, edge, list(read), self.places[node.name, parent])
                )
        return replace(
            node,
            after=(*edges.values(), *inferred),
            outputs=tuple(producers.outputs[node.name]),
            inputs=tuple(dict.fromkeys(inputs)),
            external=tuple(dict.fromkeys(external)),
        )

    def _follow_definers(self, node: Node, tables: NodeTables, producers: Producers) -> None:
        """A table must exist before it is filled."""
        for use in tables.writes:
            for parent in producers.definers(use) if use.name not in tables.only_defines else ():
                if parent != node.name and (node.name, parent) not in self.places:
                    self.places[node.name, parent] = use.place
                    edge = Dependency(parent, f"SQL fills {use.name}")
                    self._optional.append(OptionalEdge(node.name, edge, (), use.place))

    def _previous(self, node: Node, children: list[str], producers: Producers) -> Iterator[str]:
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
        if declarer := self._producers.get(fold(word)):
            parents = [declarer.name]
        else:
            connection = child.task.connection if isinstance(child.task, SqlTask) else None
            parents = [output.node for output in producers.named(word, connection)]
        if len(parents) == 1:
            self.places.setdefault((child.name, parents[0]), place)
            return parents[0]
        if parents:
            writers = " and ".join(map(repr, parents))
            where = "" if producers.is_only_published(word) else " on different connections"
            self._report.add(place, f"{writers} write {word}{where}; name one of the nodes")
        else:
            self._report.add_unknown(place, "parent", word, [*keywords, *self._spellings])
        return None

    def _declare_node(self, draft: Draft) -> None:
        first = self._producers.setdefault(fold(draft.name), draft)
        if first is draft:
            self.drafts[draft.name] = draft
            self._spellings.append(draft.name)
        else:
            self._report.add(
                draft.place, f"duplicate node {draft.name!r}; {first.name!r} is at {first.place}"
            )
            self._report.skip(" ".join(draft.section.outputs))

    def _declare_output(self, draft: Draft, output: str, place: Place) -> None:
        first = self._producers.setdefault(fold(output), draft)
        if first is draft:
            self._spellings.append(output)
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
