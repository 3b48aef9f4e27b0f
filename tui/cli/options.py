"""Defines the options that several commands share, and opens the project's workspace."""

from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.garbage_collection import end_start_up
from dawnline.core.common.home_folder import expand_home
from dawnline.core.model.ids import parse_relative_day
from dawnline.tui.cli import completion
from dawnline.tui.cli.environment import remember_environment
from dawnline.tui.cli.output import note

if TYPE_CHECKING:
    from dawnline.core.workspace.views import InstanceView
    from dawnline.core.workspace.workspace import Workspace


LARGEST_NUMBER = 10**9  # for ids and counts, so that they fit the database's integers

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the preview, and change nothing.")]
FullRefresh = Annotated[
    bool, typer.Option("--full-refresh", help="dbt models and seeds rebuild their tables from nothing.")
]
FreshParams = Annotated[
    bool,
    typer.Option(
        "--fresh-params", help="Use the live version's parameter values, not those of the first run."
    ),
]
Message = Annotated[
    str | None, typer.Option("--message", "-m", metavar="TEXT", help="A reason, for the audit trail.")
]
Limit = Annotated[
    int | None, typer.Option("--limit", "-n", metavar="N", min=1, max=LARGEST_NUMBER, help="The last N.")
]
Day = Annotated[
    str | None,
    typer.Option("--day", metavar="D", help="The scheduled day: 2026-03-01, today, yesterday or tomorrow."),
]
Bizdate = Annotated[
    str | None, typer.Option("--bizdate", metavar="D", help="The business date, one day before --day.")
]
NodeNames = Annotated[
    list[str] | None,
    typer.Option("--node", metavar="N", help="Only this node; repeatable.", autocompletion=completion.nodes),
]
NodeName = Annotated[str, typer.Argument(metavar="NODE", autocompletion=completion.nodes)]
Downstream = Annotated[bool, typer.Option("--downstream", help="Also everything that waits for these nodes.")]
Id = Annotated[str, typer.Argument(metavar="ID", autocompletion=completion.instances)]
Ids = Annotated[list[str], typer.Argument(metavar="ID", autocompletion=completion.instances)]
Item = Annotated[
    str | None,
    typer.Option("--item", metavar="VALUE", help="This item of the loop.", autocompletion=completion.items),
]
Items = Annotated[
    list[str] | None,
    typer.Option(
        "--item",
        metavar="VALUE",
        help="Only this item of the loop; repeatable.",
        autocompletion=completion.items,
    ),
]


def root_of(context: typer.Context) -> Path:
    """Return the project's folder, as -C gives it."""
    return expand_home(context.find_root().params["directory"])


def open_workspace(context: typer.Context, *, read_only: bool = False, quiet: bool = False) -> "Workspace":
    """Open the project's workspace. It is closed when the command ends.

    `quiet` leaves out the note that the files differ from the live version.
    """
    from dawnline.core.workspace.workspace import Workspace

    workspace = context.with_resource(Workspace.open(root_of(context), read_only=read_only))
    end_start_up()
    if workspace.state.folder.environment:
        overview = workspace.overview()
        remember_environment(context, overview.environment, is_protected=overview.protected)
    if not read_only and (staleness_warning := workspace.staleness_warning()):
        note(f"States may be out of date: {staleness_warning}.")
    if not quiet and workspace.files_differ():
        note("The files differ from what is live; `dawnline deploy` applies them.")
    return workspace


def find_named(workspace: "Workspace", id: str, item: str | None) -> "InstanceView":
    """Return the instance with this id, or its item if --item is given."""
    view = workspace.instances.find(id)
    return view if item is None else workspace.instances.find_item(view, item)


def chosen_day(day: str | None, bizdate: str | None, today: date) -> date | None:
    """Return the scheduled day that --day or --bizdate gives, or None if neither is given."""
    if bizdate is None:
        return None if day is None else parse_relative_day(day, today)
    if day is not None:
        raise UsageError("give --day or --bizdate, not both")
    return parse_relative_day(bizdate, today) + timedelta(days=1)
