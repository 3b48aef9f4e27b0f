"""Defines the command `trigger`, which makes a new run of a node at once."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.requests import Trigger
from dawnline.core.model.states import State
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.listings import note_pauses
from dawnline.tui.cli.options import FullRefresh, Json, Message, NodeName, open_workspace
from dawnline.tui.cli.output import note, print_json, say
from dawnline.tui.cli.progress import progress_bar
from dawnline.tui.cli.running import print_run_result
from dawnline.tui.formatting.full_refresh_text import full_refresh_warning

if TYPE_CHECKING:
    from dawnline.core.workspace.triggers import TriggeredRun, TriggerPreview
    from dawnline.core.workspace.workspace import Workspace

_MOST_LISTED = 20


def trigger(
    context: typer.Context,
    node: NodeName,
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="NAME=VALUE",
            help="Set one of the node's `params`; repeatable.",
            autocompletion=completion.parameters,
        ),
    ] = None,
    downstream: Annotated[
        bool, typer.Option("--downstream", help="Also run its descendants, with the same parameters.")
    ] = False,
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="Start nothing if a call has used this key.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the run, and exit 1 unless it succeeds.")
    ] = False,
    full_refresh: FullRefresh = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Run a node now, as a new instance beside its scheduled ones.

    The run is stored before the command returns. With --wait, it runs here if no engine is alive.

    dawnline trigger export --param region=eu --wait
    dawnline trigger load --downstream --key delivery-1042
    """
    request = Trigger(
        node, _parse_params(param or []), downstream, key, is_awaited=wait, full_refresh=full_refresh
    )
    workspace = open_workspace(context)
    preview = workspace.triggers.preview(request)
    run = workspace.triggers.start(request, message)
    if not json:
        _print_run(run, with_ids=not wait)
    if run.created and full_refresh:
        note(full_refresh_warning(each.name for each in preview.nodes if each.can_full_refresh))
    if run.created:
        _note_obstacles(preview, with_waits=not wait)
    if wait:
        _wait(workspace, run, json=json)
        return
    if json:
        print_json(run.as_json())
    note_pauses(workspace, workspace.instances.get(run.keys))
    if run.created and workspace.triggers.lacks_engine():
        note("The run waits for an engine. Start one with `dawnline serve`, or open the console.")


def _parse_params(texts: list[str]) -> dict[str, str]:
    params = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise UsageError(f"--param: write NAME=VALUE, not {text!r}")
        if name in params:
            raise UsageError(f"--param: {name!r} is given twice")
        params[name] = value
    return params


def _print_run(run: "TriggeredRun", *, with_ids: bool) -> None:
    if run.created:
        say(f"Triggered run {run.run}, with {count(len(run.ids))}.")
    else:
        say(f"Run {run.run} has the same key, so no new run was made.")
    if with_ids:
        for instance_id in run.ids[:_MOST_LISTED]:
            say(f"  {instance_id}")
        if len(run.ids) > _MOST_LISTED:
            say(f"  and {len(run.ids) - _MOST_LISTED:,} more")


def _note_obstacles(preview: "TriggerPreview", *, with_waits: bool) -> None:
    lines = [f"{name} was left out: {reason}." for name, reason in preview.left_out.items()]
    for node in preview.nodes if with_waits else ():
        if node.is_paused:
            lines.append(f"{node.name} is paused, so its instance is frozen.")
        if node.waits_for:
            lines.append(f"{node.name} waits for {', '.join(node.waits_for)}.")
    for line in lines[:_MOST_LISTED]:
        note(line)
    if len(lines) > _MOST_LISTED:
        note("More instances are held up. `dawnline why` explains each one.")


def _wait(workspace: "Workspace", run: "TriggeredRun", *, json: bool) -> None:
    with progress_bar(
        f"This is run {run.run}. `dawnline ls` shows it, and `dawnline kill` stops it."
    ) as report:
        result = workspace.triggers.wait(run, report)
    if json:
        print_json(run.as_json() | {"states": [json_output.instance(view) for view in result.instances]})
        note_pauses(workspace, result.instances)
    else:
        print_run_result(result, workspace.clock.now())
    if any(view.state is not State.SUCCEEDED for view in result.instances):
        raise typer.Exit(1)
