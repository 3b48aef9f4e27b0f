"""Commands that bring in what another scheduler has."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.wording import count
from dawnline.tui.cli.help import CommandGroup
from dawnline.tui.cli.options import Json, open_workspace, root_of
from dawnline.tui.cli.output import note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.file_imports import Written


def flowspec(
    context: typer.Context, paths: Annotated[list[Path], typer.Argument(metavar="PATH")], json: Json = False
) -> None:
    """Write project files from a DataWorks export.

    PATH is a FlowSpec file, in JSON or YAML, or a folder of them. What cannot run here becomes a
    paused placeholder. No existing file is changed.

    dawnline -C pipelines import flowspec export/
    """
    from dawnline.core.workspace.file_imports import import_flowspec

    _report(import_flowspec(root_of(context), paths), json)


def crontab(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    system: Annotated[
        bool | None, typer.Option("--system/--user", help="Whether a user stands before each command.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For jobs without CRON_TZ; this machine's by default.")
    ] = None,
    json: Json = False,
) -> None:
    """Write project files from a crontab.

    FILE is a user's or a system crontab, or - for standard input. No existing file is changed.

    dawnline -C pipelines import crontab /etc/cron.d/reports
    dawnline import crontab jobs.txt --user --timezone Europe/Berlin
    """
    from dawnline.core.workspace.file_imports import import_crontab

    _report(import_crontab(root_of(context), file, is_system=system, timezone=timezone), json)


def history(
    context: typer.Context, file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False
) -> None:
    """Record past runs, so that forecasts work from the first day.

    FILE is a CSV of node,scheduled,started,finished,state. Times without an offset are in the
    node's zone. If a row is bad, nothing is imported.

    dawnline import history runs.csv
    """
    from dawnline.core.workspace.imports import import_history

    done = import_history(open_workspace(context).state, file)
    if json:
        print_json(asdict(done))
        return
    for warning in done.warnings:
        note(warning)
    added = f"{count(done.instances)} of {count(len(done.nodes), 'node')}"
    say(f"Imported {added}, with {count(done.attempts, 'attempt')}." if done.instances else "Nothing new.")


def _report(written: "Written", json: bool) -> None:
    if json:
        print_json({"nodes": written.nodes, "warnings": written.warnings})
        return
    for warning in written.warnings:
        note(warning)
    if not written.nodes:
        say("Nothing new.")
        return
    say(f"Imported {count(len(written.nodes), 'node')}, with {count(len(written.warnings), 'warning')}:")
    table(([file] for file in written.files), indent=2)
    say("\nLook them over with `dawnline plan`, and stop the old scheduler's jobs before these run.")


import_ = CommandGroup(
    "import",
    """Bring in what another scheduler has.

    dawnline import flowspec export/
    dawnline import crontab jobs.txt
    dawnline import history runs.csv
    """,
    (flowspec, crontab, history),
)
