"""Writes a part of the graph in the languages of Graphviz (dot) and Mermaid."""

import re
from typing import NamedTuple

from dawnline.core.scheduling.node_graph import GraphTable, Subgraph
from dawnline.tui.cli.graph_notes import NO_NOTES, GraphNotes

# Mermaid does not draw a larger diagram, unless its settings `maxEdges` and `maxTextSize` are raised.
_MERMAID_MOST_EDGES = 500
_MERMAID_MOST_CHARACTERS = 50_000
# This matches the signs that Mermaid may read as syntax, Markdown or HTML. Inside a word, `_`, `.` and `-`
# are harmless, so the first group keeps them.
_MERMAID_SIGN = re.compile(r"((?<=[^\W_])[_.-]+(?=[^\W_]))|[^\w ]|_")


class _Shape(NamedTuple):
    id: str
    lines: list[str]
    is_table: bool
    is_subject: bool


class _Arrow(NamedTuple):
    start: str
    end: str
    is_previous_cycle: bool = False
    label: str = ""


def as_dot(graph: Subgraph, notes: GraphNotes = NO_NOTES) -> str:
    shapes, arrows = _diagram(graph, notes)
    lines = ["digraph dawnline {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    for shape in shapes:
        label = r"\n".join(map(_dot_label, shape.lines))
        attributes = [f'label="{label}"']
        if shape.is_table:
            attributes.append("shape=cylinder")
        if shape.is_subject:
            attributes.append("penwidth=3")
        lines.append(f'  "{_dot_text(shape.id)}" [{", ".join(attributes)}];')
    for arrow in arrows:
        style = ' [style=dashed, constraint=false, label="previous cycle"]' if arrow.is_previous_cycle else ""
        if arrow.label:
            style = f' [label="{_dot_label(arrow.label)}"]'
        lines.append(f'  "{_dot_text(arrow.start)}" -> "{_dot_text(arrow.end)}"{style};')
    return "\n".join([*lines, "}"])


def as_mermaid(graph: Subgraph, notes: GraphNotes = NO_NOTES) -> str:
    shapes, arrows = _diagram(graph, notes)
    # Mermaid cannot quote an id, and words such as `end` are keywords. So the names are only labels.
    ids = {shape.id: f"n{number}" for number, shape in enumerate(shapes, 1)}
    lines = ["flowchart LR"]
    for shape in shapes:
        label = "<br>".join(map(_mermaid_text, shape.lines))
        outline = f'[("{label}")]' if shape.is_table else f'["{label}"]'
        lines.append(f"  {ids[shape.id]}{outline}")
    for arrow in arrows:
        link = "-.->|previous cycle|" if arrow.is_previous_cycle else "-->"
        if arrow.label:
            link += f'|"{_mermaid_text(arrow.label)}"|'
        lines.append(f"  {ids[arrow.start]} {link} {ids[arrow.end]}")
    lines += [f"  style {ids[shape.id]} stroke-width:3px" for shape in shapes if shape.is_subject]
    return "\n".join(lines)


def mermaid_size_warning(diagram: str) -> str | None:
    """Return a warning if Mermaid would refuse to draw this diagram."""
    if diagram.count("->") <= _MERMAID_MOST_EDGES and len(diagram) <= _MERMAID_MOST_CHARACTERS:
        return None
    return (
        f"By default, Mermaid draws at most {_MERMAID_MOST_EDGES} edges and {_MERMAID_MOST_CHARACTERS:,}"
        " characters. Name a node to get a smaller graph, or use --format dot."
    )


def _diagram(graph: Subgraph, notes: GraphNotes) -> tuple[list[_Shape], list[_Arrow]]:
    other_cycle_nodes = (name for edge in graph.previous_edges for name in edge)
    shapes = []
    for name in dict.fromkeys([*graph.nodes, *other_cycle_nodes]):
        baselines = [f"baseline {each}" for each in graph.baselines_by_node.get(name, ())]
        lines = [name, *notes.rules.get(name, ()), *baselines]
        shapes.append(_Shape(name, lines, is_table=False, is_subject=name == graph.subject))
    arrows = [_Arrow(*edge, label=notes.edge_label(edge)) for edge in graph.edges]
    if isinstance(table := graph.subject, GraphTable):
        table_id = f"table {table.name}"  # No node has this name, because it has a space.
        shapes.append(_Shape(table_id, [table.name], is_table=True, is_subject=True))
        # The edges from the table's writers to its readers are drawn through the table.
        readers = set(table.readers).intersection(graph.nodes)
        arrows = [each for each in arrows if not (each.start in table.writers and each.end in readers)]
        arrows += [_Arrow(writer, table_id) for writer in table.writers]
        arrows += [_Arrow(table_id, reader) for reader in table.readers if reader in readers]
    arrows += [_Arrow(*edge, is_previous_cycle=True) for edge in graph.previous_edges]
    return shapes, arrows


def _dot_text(text: str) -> str:
    """Escape text for a place between double quotes."""
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _dot_label(text: str) -> str:
    """Escape text for a label, in which Graphviz also reads HTML entities such as `&lt;`."""
    return _dot_text(text).replace("&", "&amp;")


def _mermaid_text(text: str) -> str:
    """Replace signs with Mermaid's entity codes: `a"b` becomes `a#34;b`."""
    return _MERMAID_SIGN.sub(lambda found: found[1] or f"#{ord(found[0])};", text)
