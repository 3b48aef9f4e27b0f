"""Defines `pause` and `resume`, for a node, a connection, a pool, a workflow or everything."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.pauses import PauseScope, PauseTarget, describe_end
from dawnline.core.model.requests import BeginPause, EndPause, Operation, OperationType
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.confirmation import ConfirmationFlags
from dawnline.tui.cli.operations import operate
from dawnline.tui.cli.options import DryRun, Json, Message, Yes, open_workspace
from dawnline.tui.cli.output import note, print_json, say, table, warn
from dawnline.tui.formatting.pause_text import preview_lines, preview_title

if TYPE_CHECKING:
    from dawnline.core.workspace.workspace import Workspace

# These options are lists, so that a repeated one is an error. Otherwise only the last would be paused.
_Node = Annotated[str | None, typer.Argument(metavar="NODE", autocompletion=completion.nodes)]
_Connection = Annotated[
    list[str] | None,
    typer.Option(
        "--connection",
        metavar="C",
        help="Every node that uses this connection.",
        autocompletion=completion.pause_names("connection"),
    ),
]
_Pool = Annotated[
    list[str] | None,
    typer.Option(
        "--pool", metavar="P", help="Every task in this pool.", autocompletion=completion.pause_names("pool")
    ),
]
_Workflow = Annotated[
    list[str] | None,
    typer.Option(
        "--workflow",
        metavar="W",
        help="Every node of this workflow.",
        autocompletion=completion.pause_names("workflow"),
    ),
]


def pause(
    context: typer.Context,
    node: _Node = None,
    connection: _Connection = None,
    pool: _Pool = None,
    workflow: _Workflow = None,
    everything: Annotated[bool, typer.Option("--all", help="Every node.")] = False,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="End by itself: at 04:00, at '2026-03-01 04:00', or after 2h."),
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Start nothing of a node, a connection, a pool or a workflow until it is resumed. Running tasks go on.

    dawnline pause poll_stock
    dawnline pause --pool default --until 04:00 -m "the disk is being replaced"
    dawnline pause --all --until 2h
    """
    target = _target(node, connection, pool, workflow, everything=everything)
    workspace = open_workspace(context)
    flags = ConfirmationFlags(yes, dry_run, message, json)
    end = None if until is None else workspace.pauses.parse_until(until)
    if node is not None and end is None:
        operate(workspace, Operation(OperationType.PAUSE, node=workspace.nodes.find(node)), flags)
    else:
        _apply(workspace, BeginPause(target, end), flags)


def resume(
    context: typer.Context,
    node: _Node = None,
    connection: _Connection = None,
    pool: _Pool = None,
    workflow: _Workflow = None,
    everything: Annotated[
        bool, typer.Option("--all", help="End the pause that `pause --all` began.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """End the pause of a node, a connection, a pool or a workflow. Other pauses stay.

    dawnline resume poll_stock
    dawnline resume --pool default
    """
    target = _target(node, connection, pool, workflow, everything=everything)
    workspace = open_workspace(context)
    flags = ConfirmationFlags(yes, dry_run, message, json)
    if node is not None and not any(each.target.is_same(target) for each in workspace.overview().pauses):
        operate(workspace, Operation(OperationType.RESUME, node=workspace.nodes.find(node)), flags)
    else:
        _apply(workspace, EndPause(target), flags)


def _target(
    node: str | None,
    connections: list[str] | None,
    pools: list[str] | None,
    workflows: list[str] | None,
    *,
    everything: bool,
) -> PauseTarget:
    names = {
        PauseScope.NODE: [] if node is None else [node],
        PauseScope.CONNECTION: connections or [],
        PauseScope.POOL: pools or [],
        PauseScope.WORKFLOW: workflows or [],
        PauseScope.ALL: [""] if everything else [],
    }
    targets = [PauseTarget(scope, name.strip()) for scope, given in names.items() for name in given]
    if len(targets) != 1:
        raise UsageError("give exactly one of NODE, --connection C, --pool P, --workflow W and --all")
    return targets[0]


def _apply(workspace: "Workspace", request: BeginPause | EndPause, flags: ConfirmationFlags) -> None:
    """Preview the request, ask for confirmation, apply it, and print the result."""
    preview = workspace.pauses.preview(request)
    target = preview.request.target
    until = request.until if isinstance(request, BeginPause) else None
    overview = workspace.overview()
    zone = overview.zone
    if flags.wants_preview:
        say((preview_title(preview, zone, overview.now), "bold"), stream=flags.stream)
        table(([line] for line in preview_lines(preview, zone, overview.now)), indent=2, stream=flags.stream)
    for warning in preview.warnings:
        warn(warning)
    document: dict[str, object] = {
        "scope": target.scope,
        "name": target.name or None,
        "until": json_output.iso(until, zone),
        "nodes": preview.nodes,
        "affected": [view.id for view in (*preview.waiting, *preview.polling)],
        "unchanged": [{"id": view.id, "text": "is running, and goes on"} for view in preview.running],
        "other_pauses": [json_output.pause(each, zone) for each in preview.others],
        "warnings": preview.warnings,
    }
    flags.confirm(document)
    workspace.pauses.apply(preview, flags.message)
    if flags.json:
        print_json({**document, "applied": True})
    elif isinstance(request, BeginPause):
        say(f"Paused {count(len(preview.nodes), 'node')} {describe_end(until, zone, overview.now)}.")
        say(f"`{target.resume_command}` ends the pause.")
    else:
        say(f"Resumed {target}.")
    problem = workspace.overview().engine.problem
    if problem and isinstance(request, EndPause) and preview.waiting:
        note(f"Nothing starts yet: {problem}. Use `dawnline serve`.")
