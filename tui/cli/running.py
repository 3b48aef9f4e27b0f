"""Defines the command `run`, which runs one day's instances and waits for them."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import command_for_id, with_environment
from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.requests import Run, Selection
from dawnline.core.model.states import UNSUCCESSFUL, State
from dawnline.tui.cli import json_output
from dawnline.tui.cli.listings import (
    note_pauses,
    print_instances,
    print_remedies,
    print_tally,
    print_wait_reasons,
)
from dawnline.tui.cli.options import Bizdate, Day, Downstream, Json, NodeNames, chosen_day, open_workspace
from dawnline.tui.cli.output import clock_time, note, print_json, say
from dawnline.tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from dawnline.core.workspace.runs import RunResult

_MOST_LISTED = 60  # with more instances than this, those that succeeded without a warning are not listed
_MOST_NAMED = 5  # how many of the instances that had already run are named


def run(
    context: typer.Context,
    day: Day = None,
    bizdate: Bizdate = None,
    node: NodeNames = None,
    downstream: Downstream = False,
    now: Annotated[bool, typer.Option("--now", help="Also start what is not yet due.")] = False,
    json: Json = False,
) -> None:
    """Run a day's instances that have not run yet. It returns once nothing more can run.

    It exits 1 unless everything succeeded. It repeats nothing: `rerun` and `backfill` do.

    dawnline run --day yesterday
    dawnline run --day today --node import_orders --downstream --now
    """
    if day is None and bizdate is None:
        raise UsageError("say which day to run, such as --day yesterday or --day 2026-03-01")
    from dawnline.core.workspace import runs

    workspace = open_workspace(context)
    chosen = chosen_day(day, bizdate, workspace.overview().today)
    assert chosen
    with progress_bar("`dawnline ls` shows them, and `dawnline kill` stops one.") as report:
        result = runs.run(workspace.state, Run(chosen, Selection(tuple(node or ()), downstream), now), report)
    if json:
        print_json([json_output.instance(view) for view in result.instances])
    else:
        print_run_result(result, workspace.clock.now())
    if json:
        note_pauses(workspace, result.instances)
    for line in _what_was_not_run(result):
        say(line, stream=sys.stderr if json else sys.stdout)
    if any(wait_reason.kind == "time" for wait_reason in result.wait_reasons):
        note("What is not yet due runs at its time under `dawnline serve`; --now starts it early.")
    if any(view.state is not State.SUCCEEDED for view in result.instances):
        raise typer.Exit(1)


def _what_was_not_run(result: "RunResult") -> list[str]:
    lines = [f"{name} was left out: {reason}." for name, reason in result.left_out.items()]
    ran = [view for view in result.earlier if view.started is not None and not view.dry_run]
    if result.started_any:
        if ran:
            lines.append(f"This command did not repeat {count(len(ran))} that had already run.")
        return lines
    if result.instances:
        lines.append("Nothing was started.")
    lines += [
        f"{view.id} already ran at {clock_time(view.started, view.zone)}." for view in ran[:_MOST_NAMED]
    ]
    if len(ran) > _MOST_NAMED:
        lines.append(f"The same is true of {len(ran) - _MOST_NAMED:,} more.")
    if ran:
        lines.append(with_environment("`dawnline rerun` runs an instance again."))
    return lines


def print_run_result(result: "RunResult", now: float) -> None:
    """Print the instances of a run or a backfill, and why any of them are still waiting."""
    views = result.instances
    if not views:
        note("There are no instances to run.")
        return
    if len(views) <= _MOST_LISTED:
        print_instances(views, now)
    else:
        print_instances(
            [view for view in views if view.state is not State.SUCCEEDED or view.has_warning], now
        )
    print_tally(views)
    if result.wait_reasons:
        say(("\nHeld by", "bold"))
        print_wait_reasons(result.wait_reasons)
        print_remedies([each for each in result.wait_reasons if each.pause])
    if failed := next((view for view in views if view.state in UNSUCCESSFUL and view.attempts), None):
        item_ids = (each.id for each in result.wait_reasons if each.id.startswith(f"{failed.id}["))
        note(f"See `{command_for_id('logs', next(item_ids, failed.id))}`; `dawnline rerun` tries it again.")
