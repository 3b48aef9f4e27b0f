"""Defines `check` and `connections`, which try outside systems. They use the files, not the live version."""

from functools import partial
from typing import Annotated

import typer

from dawnline.core.model.polls import ProbeStatus
from dawnline.tui.cli.file_options import GivenItem, GivenResults
from dawnline.tui.cli.files import load
from dawnline.tui.cli.options import Bizdate, Day, Json, NodeName, chosen_day, root_of
from dawnline.tui.cli.output import Cell, note, print_json, say, table

# Each status has a sign, a colour and an exit code.
_STATUSES = {
    ProbeStatus.READY: ("✓", "green", 0),
    ProbeStatus.NOT_READY: ("·", "yellow", 1),
    ProbeStatus.COULD_NOT_TELL: ("?", "red", 3),
}


def check(
    context: typer.Context,
    node: NodeName,
    day: Day = None,
    bizdate: Bizdate = None,
    item: GivenItem = None,
    result: GivenResults = None,
    json: Json = False,
) -> None:
    """Probe a check node once, now, from the files.

    It exits 0 if it is ready, 1 if it is not, and 3 if it could not tell.

    dawnline check orders_arrived
    dawnline check orders_arrived --day yesterday --json
    """
    from dawnline.core.workspace.file_jobs import job_to_test
    from dawnline.core.workspace.probe_once import probe_once

    choose_day = partial(chosen_day, day, bizdate)
    job = job_to_test(root_of(context), load(context), node, choose_day, item, result or ())
    poll = probe_once(job, note)
    glyph, style, code = _STATUSES[poll.finding or ProbeStatus.COULD_NOT_TELL]
    if json:
        detail = poll.seen if code == 3 else poll.detail
        print_json(
            {
                "ready": code == 0,
                "detail": detail,
                "id": job.instance,
                "waits_for": poll.waits_for,
                "finding": poll.finding,
            }
        )
    else:
        say(f"{job.instance} waits for {poll.waits_for}\n", (f"{glyph} {poll.seen}", style))
    raise typer.Exit(code)


def connections(
    context: typer.Context,
    test: Annotated[
        bool, typer.Option("--test", help="Try each connection, and exit 3 if any fails.")
    ] = False,
    json: Json = False,
) -> None:
    """List the connections in the files.

    dawnline connections --test
    """
    project = load(context)
    defined = list(project.settings.connections.values())
    node_names: dict[str, list[str]] = {each.name: [] for each in defined}
    for node in project.nodes.values():
        for name in node.connections:
            node_names[name].append(node.name)
    documents: list[dict[str, object]] = [
        {"name": each.name, "type": each.type, "nodes": node_names[each.name]} for each in defined
    ]
    rows: list[list[Cell]] = [[each.name, each.type, str(len(node_names[each.name]))] for each in defined]
    headings = ["connection", "type", "nodes"]
    if test:
        from dawnline.core.workspace.probe_once import try_connections

        headings.append("test")
        outcomes = try_connections(root_of(context), defined)
        for document, row, outcome in zip(documents, rows, outcomes, strict=True):
            glyph, style, code = _STATUSES[outcome.finding]
            document |= {"ok": code == 0, "detail": outcome.detail}
            row.append((f"{glyph if code == 0 else '✗'} {outcome.detail}", style))
    if json:
        print_json(documents)
    elif rows:
        table(rows, headings)
    else:
        note("There are no connections in dawnline.yaml.")
    if any(document.get("ok") is False for document in documents):
        raise typer.Exit(3)
