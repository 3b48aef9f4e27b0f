"""Commands that run work."""

import sys
from shlex import join
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.dispatch.requests import Run, Selection
from dawnline.core.dispatch.states import UNSUCCESSFUL, State
from dawnline.core.errors import UsageError
from dawnline.core.wording import count
from dawnline.tui.cli import documents
from dawnline.tui.cli.listings import print_holdups, print_instances, print_tally
from dawnline.tui.cli.options import Bizdate, Day, Downstream, Json, NodeNames, chosen_day, open_workspace
from dawnline.tui.cli.output import clock_time, note, print_json, say
from dawnline.tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from dawnline.core.workspace.runs import Ending

_LISTED = 60  # past this many, only those that did not succeed are listed
_NAMED = 5  # of the instances that had already run


def run(
    context: typer.Context,
    day: Day = None,
    bizdate: Bizdate = None,
    node: NodeNames = None,
    downstream: Downstream = False,
    now: Annotated[bool, typer.Option("--now", help="Also start what is not yet due.")] = False,
    json: Json = False,
) -> None:
    """Run what has not yet run of a day, and return once nothing more can.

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
        ending = runs.run(workspace.state, Run(chosen, Selection(tuple(node or ()), downstream), now), report)
    if json:
        print_json([documents.instance(view) for view in ending.instances])
    else:
        print_ending(ending, workspace.clock.now())
    for line in _what_was_not_run(ending):
        say(line, stream=sys.stderr if json else sys.stdout)
    if any(holdup.kind == "time" for holdup in ending.holdups):
        note("What is not yet due runs at its time under `dawnline serve`; --now starts it early.")
    if any(view.state is not State.SUCCEEDED for view in ending.instances):
        raise typer.Exit(1)


def _what_was_not_run(ending: "Ending") -> list[str]:
    lines = [f"{name} was left out: {reason}." for name, reason in ending.left_out.items()]
    ran = [view for view in ending.earlier if view.started is not None and not view.dry_run]
    if ending.started_any:
        if ran:
            lines.append(f"This command did not repeat {count(len(ran))} that had already run.")
        return lines
    if ending.instances:
        lines.append("Nothing was started.")
    lines += [f"{view.id} already ran at {clock_time(view.started, view.zone)}." for view in ran[:_NAMED]]
    if len(ran) > _NAMED:
        lines.append(f"The same is true of {len(ran) - _NAMED:,} more.")
    if ran:
        lines.append("`dawnline rerun` runs an instance again.")
    return lines


def print_ending(ending: "Ending", now: float) -> None:
    views = ending.instances
    if not views:
        note("There are no instances to run.")
        return
    print_instances(
        [view for view in views if len(views) <= _LISTED or view.state is not State.SUCCEEDED], now
    )
    print_tally(views)
    if ending.holdups:
        say(("\nHeld by", "bold"))
        print_holdups(ending.holdups)
    if failed := next((view for view in views if view.state in UNSUCCESSFUL and view.attempts), None):
        command = join(["dawnline", "logs", *["--"] * failed.id.startswith("-"), failed.id])
        note(f"See `{command}`; `dawnline rerun` tries it again.")
