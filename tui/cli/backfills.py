"""Commands that run a range of days."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.dispatch.requests import Backfill, Selection
from dawnline.core.errors import UsageError
from dawnline.core.planning.ids import read_day
from dawnline.core.wording import count
from dawnline.tui.cli import documents
from dawnline.tui.cli.confirming import Consent
from dawnline.tui.cli.listings import badge, tally
from dawnline.tui.cli.options import (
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
from dawnline.tui.cli.running import print_ending

if TYPE_CHECKING:
    from dawnline.core.workspace.backfills import BackfillPreview, BackfillView
    from dawnline.core.workspace.workspace import Workspace

_LISTED = 12


def backfill(
    context: typer.Context,
    first: Annotated[str | None, typer.Option("--from", metavar="D", help="The first scheduled day.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="D", help="The last, included.")] = None,
    node: NodeNames = None,
    downstream: Downstream = False,
    parallel: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Days at a time.")] = 1,
    reverse: Annotated[bool, typer.Option("--reverse", help="The newest day first.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return once nothing more of it can run.")] = False,
    cancel: Annotated[
        int | None, typer.Option(metavar="ID", min=1, max=10**9, help="Cancel this backfill instead.")
    ] = None,
    fresh_params: FreshParams = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Run a range of days, again if need be.

    Each day is reset only when its turn comes, and a failed day stops the rest. Scheduled work goes first.

    dawnline backfill --from 2026-03-01 --to 2026-03-07 --node import_orders --downstream --wait
    dawnline backfill --cancel 12
    """
    consent = Consent(yes, dry_run, message, json)
    if cancel is not None:
        if first or last or node:
            raise UsageError("--cancel takes no days or nodes")
        _cancel(open_workspace(context), cancel, consent)
        return
    if first is None or last is None:
        raise UsageError("say which days to run, with --from and --to")
    workspace = open_workspace(context)
    today, selection = workspace.overview().today, Selection(tuple(node or ()), downstream)
    ask = Backfill(read_day(first, today), read_day(last, today), selection, parallel, reverse, fresh_params)
    preview = workspace.backfills.preview(ask)
    if consent.wants_preview:
        _show(preview, consent)
    unchanged = [{"id": name, "text": text} for day in preview.days for name, text in day.left_alone.items()]
    document: documents.Document = {
        "affected": preview.affected,
        "unchanged": unchanged,
        "left_out": preview.left_out,
    }
    fresh_params = consent.obtain_for_values(document, preview.changed_values, fresh_params=fresh_params)
    number = workspace.backfills.start(preview.with_fresh_params(fresh_params), message)
    document |= {"applied": True, "backfill": number}
    if wait:
        _wait(workspace, number, document if json else None)
        return
    if json:
        print_json(document)
    else:
        say(f"Backfill {number} has begun. `dawnline backfills` shows its progress.")
    if problem := workspace.overview().engine.problem:
        note(f"Nothing starts yet: {problem}. `dawnline serve` runs it.")


def backfills(context: typer.Context, json: Json = False) -> None:
    """List recent backfills, with their progress.

    dawnline backfills
    """
    workspace = open_workspace(context, quiet=True)
    zone, views = workspace.overview().zone, workspace.backfills.recent()[::-1]
    if json:
        print_json([documents.backfill(view, zone) for view in views])
    elif views:
        table((_row(view, zone) for view in views), ("id", "state", "days done", "of", "at", "by", "begun"))
    else:
        note("There have been no backfills.")


def _row(view: "BackfillView", zone: str) -> list[Cell]:
    counts = "".join(cell if isinstance(cell, str) else cell[0] for cell in tally(view.counts))
    at = f"{', '.join(map(str, view.open_days[:2]))}  {counts}" if view.open_days else ""
    request = view.request
    begun = clock_time(request.created, zone)
    return [
        str(view.id),
        view.state,
        f"{view.days_done}/{view.days}",
        request.subject,
        at,
        request.user,
        begun,
    ]


def _show(preview: "BackfillPreview", consent: Consent) -> None:
    pace = f"{preview.backfill.parallel} at a time"
    sizes = f"{count(len(preview.nodes), 'node')}, {count(len(preview.days), 'day')}, {pace}"
    say((f"Backfill {preview.subject}", "bold"), f"  ({sizes})", stream=consent.stream)
    table(([days, text] for days, text in preview.stretches), indent=2, stream=consent.stream)
    lines = preview.warnings
    if len(lines) > _LISTED:
        lines = [*lines[:_LISTED], f"and {len(lines) - _LISTED} more"]
    for line in lines:
        say((f"  ! {line}", "yellow"), stream=consent.stream)


def _wait(workspace: "Workspace", number: int, document: documents.Document | None) -> None:
    with progress_bar(f"`dawnline backfill --cancel {number}` cancels it.") as report:
        ending = workspace.backfills.wait(number, report)
    view = workspace.backfills.get(number)
    if document is None:
        print_ending(ending, workspace.clock.now())
    else:
        print_json(
            document | {"state": view.state, "instances": list(map(documents.instance, ending.instances))}
        )
    if view.state != "succeeded":
        fate = {"running": "is held up, and goes on under an engine once it can", "failed": "has stopped"}
        rest = f"; days from {view.next_day} on are untouched" if view.next_day else ""
        done = f"{view.days_done} of {view.days} done"
        note(f"Backfill {number} {fate.get(view.state, 'was cancelled')}: {done}{rest}.")
        raise typer.Exit(1)


def _cancel(workspace: "Workspace", number: int, consent: Consent) -> None:
    views = workspace.backfills.preview_cancel(number)
    if consent.wants_preview:
        title = f"Cancel backfill {number}, {workspace.backfills.get(number).request.subject}"
        say((title, "bold"), "\n  No more days are opened. What is running goes on.", stream=consent.stream)
        table(
            ([badge(v.shown_state), v.id, "will be as it was before"] for v in views),
            indent=2,
            stream=consent.stream,
        )
    document: documents.Document = {"affected": [view.id for view in views], "backfill": number}
    consent.obtain(document)
    answer = workspace.backfills.cancel(number, consent.message)
    if consent.json:
        print_json(document | {"applied": True})
    else:
        say(f"Cancelled: {answer.text}.")
