"""Defines `backfill`, which runs a range of days, and `backfills`, which shows the progress."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.ids import parse_relative_day
from dawnline.core.model.requests import Backfill, Selection
from dawnline.tui.cli import json_output
from dawnline.tui.cli.confirmation import ConfirmationFlags
from dawnline.tui.cli.listings import badge, note_pauses, tally
from dawnline.tui.cli.options import (
    LARGEST_NUMBER,
    Downstream,
    DryRun,
    FreshParams,
    Json,
    Message,
    NodeNames,
    Yes,
    open_workspace,
)
from dawnline.tui.cli.output import Cell, clock_time, note, print_json, say, table
from dawnline.tui.cli.progress import progress_bar
from dawnline.tui.cli.running import print_run_result

if TYPE_CHECKING:
    from dawnline.core.workspace.backfills import BackfillPreview, BackfillView
    from dawnline.core.workspace.workspace import Workspace

_MOST_WARNINGS = 12


def backfill(
    context: typer.Context,
    first: Annotated[str | None, typer.Option("--from", metavar="D", help="The first scheduled day.")] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="D", help="The last day, which is included.")
    ] = None,
    node: NodeNames = None,
    downstream: Downstream = False,
    parallel: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="How many days run at once.")
    ] = 1,
    reverse: Annotated[bool, typer.Option("--reverse", help="The newest day first.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return once nothing more of it can run.")] = False,
    cancel: Annotated[
        int | None,
        typer.Option(metavar="ID", min=1, max=LARGEST_NUMBER, help="Cancel this backfill instead."),
    ] = None,
    fresh_params: FreshParams = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Run a range of days, including days that have already run.

    Each day is reset only when its turn comes, and a failed day stops the rest. Scheduled work goes first.

    dawnline backfill --from 2026-03-01 --to 2026-03-07 --node import_orders --downstream --wait
    dawnline backfill --cancel 12
    """
    flags = ConfirmationFlags(yes, dry_run, message, json)
    if cancel is not None:
        if first or last or node:
            raise UsageError("--cancel takes no days or nodes")
        _cancel(open_workspace(context), cancel, flags)
        return
    if first is None or last is None:
        raise UsageError("say which days to run, with --from and --to")
    workspace = open_workspace(context)
    today = workspace.overview().today
    selection = Selection(tuple(node or ()), downstream)
    request = Backfill(
        parse_relative_day(first, today),
        parse_relative_day(last, today),
        selection,
        parallel,
        reverse,
        fresh_params,
    )
    preview = workspace.backfills.preview(request)
    if flags.wants_preview:
        _print_preview(preview, flags)
    unchanged = [{"id": name, "text": text} for day in preview.days for name, text in day.left_alone.items()]
    document: json_output.Document = {
        "affected": preview.affected,
        "unchanged": unchanged,
        "left_out": preview.left_out,
    }
    fresh_params = flags.confirm_with_params(document, preview.changed_values, fresh_params=fresh_params)
    number = workspace.backfills.start(preview.with_fresh_params(fresh_params), message)
    document |= {"applied": True, "backfill": number}
    if wait:
        _wait(workspace, number, document if json else None)
        return
    if json:
        print_json(document)
    else:
        say(with_environment(f"Backfill {number} has begun. `dawnline backfills` shows its progress."))
    if problem := workspace.overview().engine.problem:
        note(f"Nothing starts yet: {problem}. `dawnline serve` runs it.")


def backfills(context: typer.Context, json: Json = False) -> None:
    """List recent backfills, with their progress.

    dawnline backfills
    """
    workspace = open_workspace(context, quiet=True)
    zone = workspace.overview().zone
    views = workspace.backfills.recent()[::-1]
    if json:
        print_json([json_output.backfill(view, zone) for view in views])
    elif views:
        table(
            (_row(view, zone) for view in views),
            ("id", "state", "days done", "nodes", "now at", "by", "begun"),
        )
    else:
        note("There have been no backfills.")


def _row(view: "BackfillView", zone: str) -> list[Cell]:
    counts = "".join(cell if isinstance(cell, str) else cell[0] for cell in tally(view.counts))
    current_days = f"{', '.join(map(str, view.open_days[:2]))}  {counts}" if view.open_days else ""
    request = view.request
    begun = clock_time(request.created, zone)
    return [
        str(view.id),
        view.state,
        f"{view.days_done}/{view.days}",
        request.subject,
        current_days,
        request.user,
        begun,
    ]


def _print_preview(preview: "BackfillPreview", flags: ConfirmationFlags) -> None:
    pace = f"{preview.backfill.parallel} at a time"
    sizes = f"{count(len(preview.nodes), 'node')}, {count(len(preview.days), 'day')}, {pace}"
    say((f"Backfill {preview.subject}", "bold"), f"  ({sizes})", stream=flags.stream)
    table(([days, text] for days, text in preview.day_groups), indent=2, stream=flags.stream)
    lines = preview.warnings
    if len(lines) > _MOST_WARNINGS:
        lines = [*lines[:_MOST_WARNINGS], f"and {len(lines) - _MOST_WARNINGS} more"]
    for line in lines:
        say((f"  ! {line}", "yellow"), stream=flags.stream)


def _wait(workspace: "Workspace", number: int, document: json_output.Document | None) -> None:
    """Wait for the backfill, and print its result. `document` starts the JSON, and is None without --json."""
    with progress_bar(f"`dawnline backfill --cancel {number}` cancels it.") as report:
        result = workspace.backfills.wait(number, report)
    view = workspace.backfills.get(number)
    if document is None:
        print_run_result(result, workspace.clock.now())
    else:
        print_json(
            document | {"state": view.state, "instances": list(map(json_output.instance, result.instances))}
        )
        note_pauses(workspace, result.instances)
    if view.state != "succeeded":
        outcomes = {"running": "is waiting, and an engine continues it when it can", "failed": "has stopped"}
        outcome = outcomes.get(view.state, "was cancelled")
        untouched = f"; days from {view.next_day} on are untouched" if view.next_day else ""
        note(f"Backfill {number} {outcome}: {view.days_done} of {view.days} done{untouched}.")
        raise typer.Exit(1)


def _cancel(workspace: "Workspace", number: int, flags: ConfirmationFlags) -> None:
    views = workspace.backfills.preview_cancel(number)
    if flags.wants_preview:
        title = f"Cancel backfill {number}, {workspace.backfills.get(number).request.subject}"
        say((title, "bold"), "\n  No more days are started. Running tasks go on.", stream=flags.stream)
        rows = ([badge(view.shown_state), view.id, "will be as it was before"] for view in views)
        table(rows, indent=2, stream=flags.stream)
    document: json_output.Document = {"affected": [view.id for view in views], "backfill": number}
    flags.confirm(document)
    answer = workspace.backfills.cancel(number, flags.message)
    if flags.json:
        print_json(document | {"applied": True})
    else:
        say(f"Cancelled: {answer.text}.")
