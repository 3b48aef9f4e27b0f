"""Defines the `graph` command, which shows what depends on a node or a table."""

from typing import Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.options import Json, open_workspace
from dawnline.tui.cli.output import print_json, say
from dawnline.tui.cli.paragraphs import wrapped_note

_FORMATS = ("text", "dot", "mermaid")


def graph(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[NODE or TABLE]", autocompletion=completion.nodes)
    ] = None,
    up: Annotated[bool, typer.Option("--up", help="Only what it waits for.")] = False,
    down: Annotated[bool, typer.Option("--down", help="Only what waits for it.")] = False,
    format: Annotated[
        str, typer.Option("--format", metavar="F", help="text (the default), dot or mermaid.")
    ] = "text",
    json: Json = False,
) -> None:
    """Show what a node or a table depends on, and what depends on it.

    With no name, it shows the whole project.

    dawnline graph clean_orders --down
    dawnline graph shop.orders --json
    dawnline graph --format dot
    """
    from dawnline.core.workspace.graphs import read_node_graph
    from dawnline.tui.cli import graph_diagrams, graph_notes, graph_trees

    format = choose("format", _FORMATS, format)
    if json and format != "text":
        raise UsageError(f"give --json or --format {format}, not both")
    if name is None and (up or down):
        raise UsageError(f"{'--up' if up else '--down'} needs the name of a node or a table")
    if not (up or down):
        up = down = True
    workspace = open_workspace(context)
    node_graph = read_node_graph(workspace)
    found = node_graph.whole() if name is None else node_graph.around(name, up=up, down=down)
    live_nodes = workspace.nodes.all()
    definitions = [live_nodes[each].definition for each in found.nodes if each in live_nodes]
    notes = graph_notes.GraphNotes.of(definitions, found)
    if json:
        print_json(
            {
                "nodes": found.nodes,
                "edges": found.edges,
                "baselines": found.baselines,
                "previous_edges": found.previous_edges,
                "later_baselines": found.later_baselines,
                "flow": {
                    each.name: json_output.flow_keys(each) for each in definitions if each.name in notes.rules
                },
                "result_edges": [[*edge, names] for edge, names in notes.results.items()],
            }
        )
    elif format == "dot":
        say(graph_diagrams.as_dot(found, notes))
    elif format == "mermaid":
        diagram = graph_diagrams.as_mermaid(found, notes)
        say(diagram)
        if warning := graph_diagrams.mermaid_size_warning(diagram):
            wrapped_note(warning)
    else:
        graph_trees.print_trees(found, notes, up=up, down=down)
