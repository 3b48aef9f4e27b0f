"""Defines `check` and `connections`, which try outside systems. They use the files, not the live version."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import DawnlineError
from dawnline.core.model.pauses import PauseScope, PauseTarget, describe_end
from dawnline.core.model.polls import ProbeStatus
from dawnline.tui.cli import json_output
from dawnline.tui.cli.file_options import GivenItem, GivenResults
from dawnline.tui.cli.files import load, load_to_run
from dawnline.tui.cli.options import Bizdate, Day, Json, NodeName, chosen_day, root_of
from dawnline.tui.cli.output import Cell, note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.views import Overview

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
    job = job_to_test(root_of(context), load_to_run(context), node, choose_day, item, result or ())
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
    """List the connections in the files, with their maintenance windows and their pauses.

    dawnline connections --test
    """
    project = load_to_run(context) if test else load(context, may_start_programs=False)
    defined = list(project.settings.connections.values())
    node_names: dict[str, list[str]] = {each.name: [] for each in defined}
    for node in project.nodes.values():
        for name in dict.fromkeys((*node.connections, *node.uses)):
            node_names[name].append(node.name)
    documents: list[dict[str, object]] = [
        {"name": each.name, "type": each.type, "nodes": node_names[each.name]} for each in defined
    ]
    rows: list[list[Cell]] = [[each.name, each.type, str(len(node_names[each.name]))] for each in defined]
    headings = ["connection", "type", "nodes", "maintenance", "paused"]
    overview = _overview_if_deployed(context)
    for each, document, row in zip(defined, documents, rows, strict=True):
        windows = [window.text for window in project.settings.maintenance.get(each.name, ())]
        paused_documents, paused_text = _pauses_of(each.name, overview)
        if windows or paused_documents:
            document |= {"maintenance": windows, "pauses": paused_documents}
        row += ["; ".join(windows), (paused_text, "bold blue")]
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


def _overview_if_deployed(context: typer.Context) -> "Overview | None":
    """Return the overview if the project has state. This command must also work while that cannot be read."""
    from dawnline.core.workspace.workspace import Workspace

    try:
        if Workspace.exists(root_of(context)):
            with Workspace.open(root_of(context), read_only=True, deploy_if_new=False) as workspace:
                return workspace.overview()
    except DawnlineError as error:
        note(f"Pauses are not shown: {error}")
    return None


def _pauses_of(name: str, overview: "Overview | None") -> tuple[list[json_output.Document], str]:
    """Return the connection's pauses and windows that are in force, as JSON and as text."""
    if overview is None:
        return [], ""
    target = PauseTarget(PauseScope.CONNECTION, name)
    found = [each for each in overview.pauses if each.target.is_same(target)]
    texts = (
        f"{'for maintenance' if each.window else f'by {each.user}'} "
        + describe_end(each.until, overview.zone, overview.now)
        for each in found
    )
    return [json_output.pause(each, overview.zone) for each in found], "; ".join(texts)
