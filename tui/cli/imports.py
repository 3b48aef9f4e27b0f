"""Defines the commands that import from another scheduler."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.wording import count
from dawnline.tui.cli.help import CommandGroup
from dawnline.tui.cli.options import Json, open_workspace, root_of
from dawnline.tui.cli.output import note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.project_import import ProjectImportResult


def flowspec(
    context: typer.Context, paths: Annotated[list[Path], typer.Argument(metavar="PATH")], json: Json = False
) -> None:
    """Write project files from a DataWorks export.

    PATH is a FlowSpec file, in JSON or YAML, or a folder of them. What cannot run here becomes a
    paused placeholder. No existing file is changed.

    dawnline -C pipelines import flowspec export/
    """
    from dawnline.core.workspace.project_import import import_flowspec

    _print_written(import_flowspec(root_of(context), paths), json)


def crontab(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    system: Annotated[
        bool | None, typer.Option("--system/--user", help="Whether each line names a user.")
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
    from dawnline.core.workspace.project_import import import_crontab

    _print_written(import_crontab(root_of(context), file, is_system=system, timezone=timezone), json)


def history(
    context: typer.Context, file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False
) -> None:
    """Record past runs, so that forecasts work from the first day.

    FILE is a CSV of node,scheduled,started,finished,state. Times without an offset are in the
    node's zone. If a row is bad, nothing is imported.

    dawnline import history runs.csv
    """
    from dawnline.core.workspace.history_import import import_history

    imported = import_history(open_workspace(context).state, file)
    if json:
        print_json(asdict(imported))
        return
    for warning in imported.warnings:
        note(warning)
    if imported.instances:
        added = f"{count(imported.instances)} of {count(len(imported.nodes), 'node')}"
        say(f"Imported {added}, with {count(imported.attempts, 'attempt')}.")
    else:
        say("Nothing new.")


def _print_written(written: "ProjectImportResult", json: bool) -> None:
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
    say(
        with_environment(
            "\nReview them with `dawnline plan`, and stop the old scheduler's jobs before these run."
        )
    )


import_ = CommandGroup(
    "import",
    """Import jobs or past runs from another scheduler.

    dawnline import flowspec export/
    dawnline import crontab jobs.txt
    dawnline import history runs.csv
    """,
    (flowspec, crontab, history),
)
