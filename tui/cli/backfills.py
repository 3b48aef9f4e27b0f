"""Defines `backfill`, which runs a range of days, and `backfills`, which shows the progress."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.ids import parse_relative_day
from dawnline.core.model.requests import Backfill, ResumeBackfill, Selection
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
from dawnline.tui.formatting.backfill_lines import day_ranges, estimate_facts, options_text, risk_lines

if TYPE_CHECKING:
    from dawnline.core.workspace.backfill_previews import BackfillPreview
    from dawnline.core.workspace.backfills import BackfillView
    from dawnline.core.workspace.workspace import Workspace

_MOST_WARNINGS = 12
_MOST_RANGES = 20  # of failed days


def backfill(
    context: typer.Context,
    first: Annotated[str | None, typer.Option("--from", metavar="D", help="The first scheduled day.")] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="D", help="The last day, which is included.")
    ] = None,
    node: NodeNames = None,
    downstream: Downstream = False,
    parallel: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10_000, help="How many days run at once. The default is 1."),
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10_000, help="Its tasks use at most this many slots together."),
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="A failed day does not stop the others.")
    ] = False,
    reverse: Annotated[bool, typer.Option("--reverse", help="The newest day first.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return once nothing more of it can run.")] = False,
    resume: Annotated[
        int | None,
        typer.Option(
            metavar="ID", min=1, max=LARGEST_NUMBER, help="Repeat what has not succeeded in this backfill."
        ),
    ] = None,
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

    Each day is reset only when its turn comes. Without --keep-going, a failed day stops the rest.
    Scheduled work goes first.

    dawnline backfill --from 2026-03-01 --to 2026-03-07 --node import_orders --downstream --wait
    dawnline backfill --from 2026-03-01 --to 2026-03-30 --keep-going --slots 2
    dawnline backfill --resume 12
    dawnline backfill --cancel 12
    """
    flags = ConfirmationFlags(yes, dry_run, message, json)
    if cancel is not None:
        if first or last or node:
            raise UsageError("--cancel takes no days or nodes")
        if resume or slots or keep_going:
            raise UsageError("--cancel cannot be used with --resume, --slots or --keep-going")
        _cancel(open_workspace(context), cancel, flags)
        return
    request: Backfill | ResumeBackfill
    if resume is not None:
        if first is not None or last is not None or node or downstream or reverse:
            raise UsageError(
                "--resume keeps the backfill's days, nodes and order:"
                " leave out --from, --to, --node, --downstream and --reverse"
            )
        workspace = open_workspace(context)
        request = ResumeBackfill(resume, parallel, fresh_params, keep_going, slots)
    elif first is None or last is None:
        raise UsageError("say which days to run, with --from and --to")
    else:
        workspace = open_workspace(context)
        today = workspace.overview().today
        request = Backfill(
            parse_relative_day(first, today),
            parse_relative_day(last, today),
            Selection(tuple(node or ()), downstream),
            parallel or 1,
            reverse,
            fresh_params,
            keep_going,
            slots,
        )
    _start(workspace, workspace.backfills.preview(request), flags, wait=wait)


def _start(
    workspace: "Workspace", preview: "BackfillPreview", flags: ConfirmationFlags, *, wait: bool
) -> None:
    """Show the preview, and start or resume the backfill if the user confirms."""
    zone = workspace.overview().zone
    if flags.wants_preview:
        _print_preview(preview, zone, flags)
    unchanged = [{"id": name, "text": text} for day in preview.days for name, text in day.left_alone.items()]
    document: json_output.Document = {
        "affected": preview.affected,
        "unchanged": unchanged,
        "left_out": preview.left_out,
        **json_output.backfill_estimate(preview, zone),
    }
    if preview.resume:
        document["backfill"] = preview.resume.backfill
    fresh_params = preview.backfill.fresh_params
    fresh_params = flags.confirm_with_params(document, preview.changed_values, fresh_params=fresh_params)
    number = workspace.backfills.start(preview.with_fresh_params(fresh_params), flags.message)
    document |= {"applied": True, "backfill": number}
    if wait:
        _wait(workspace, number, document if flags.json else None)
        return
    if flags.json:
        print_json(document)
    else:
        verb = "has been resumed" if preview.resume else "has begun"
        say(with_environment(f"Backfill {number} {verb}. `dawnline backfills` shows its progress."))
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
            ("id", "state", "days done", "request", "now at", "by", "begun"),
        )
        for view in views:
            if lines := _failure_lines(view):
                say((f"\nBackfill {view.id}", "bold"), *(f"\n  {line}" for line in lines))
    else:
        note("There have been no backfills.")


def _failure_lines(view: "BackfillView") -> list[str]:
    """List the days that have failed or wait for a failure, and the command that resumes the backfill."""
    lines = []
    if view.failed_days:
        days = day_ranges(view.failed_days, _MOST_RANGES)
        lines.append(f"{count(len(view.failed_days), 'day')} failed: {days}")
    if view.blocked_days:
        days = day_ranges(view.blocked_days, _MOST_RANGES)
        lines.append(f"{count(len(view.blocked_days), 'day')} blocked by a failure: {days}")
    if view.resume_command and (view.open_days or view.next_day):
        lines.append(f"`{view.resume_command}` repeats what has not succeeded.")
    return lines


def _row(view: "BackfillView", zone: str) -> list[Cell]:
    counts = "".join(cell if isinstance(cell, str) else cell[0] for cell in tally(view.counts))
    days = view.days_in_progress or view.open_days
    current_days = f"{', '.join(map(str, days[:2]))}  {counts}" if days else ""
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


def _print_preview(preview: "BackfillPreview", zone: str, flags: ConfirmationFlags) -> None:
    options = preview.backfill
    pace = options_text(options.parallel, options.slots, keep_going=options.keep_going)
    sizes = f"{count(len(preview.nodes), 'node')}, {count(len(preview.days), 'day')}, {pace}"
    title = f"Resume backfill {preview.resume.backfill}" if preview.resume else f"Backfill {preview.subject}"
    say(
        (title, "bold"),
        f"\n  {sizes}" if options.slots or options.keep_going else f"  ({sizes})",
        stream=flags.stream,
    )
    table(([days, text] for days, text in preview.day_groups), indent=2, stream=flags.stream)
    for label, text in estimate_facts(preview, zone):
        say(f"  {label}: {text}", stream=flags.stream)
    lines = [*risk_lines(preview.estimate, zone), *preview.warnings]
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
        instances = list(map(json_output.instance, result.instances))
        print_json(
            document | {"state": view.state, "instances": instances, **json_output.backfill_days(view)}
        )
        note_pauses(workspace, result.instances)
    if view.state != "succeeded":
        outcomes = {"running": "is waiting, and an engine continues it when it can", "failed": "has stopped"}
        if view.keep_going:
            outcomes["failed"] = "has ended"
        outcome = outcomes.get(view.state, "was cancelled")
        untouched = f"; days from {view.next_day} on are untouched" if view.next_day else ""
        note(f"Backfill {number} {outcome}: {view.days_done} of {view.days} done{untouched}.")
        for line in _failure_lines(view):
            note(line)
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
