"""Defines the commands that open the console."""

import sys
from typing import Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.garbage_collection import end_start_up
from dawnline.tui.cli.options import open_workspace


def console(
    context: typer.Context,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Look only: no operations, no engine.")
    ] = False,
) -> None:
    """Open the console. It also runs the engine, unless `serve` or another console does.

    dawnline
    dawnline console --read-only
    """
    _require_terminal()
    from dawnline.tui.console.launch import open_console

    open_console(open_workspace(context, read_only=read_only, quiet=True))


def demo() -> None:
    """Watch a sample shop's pipeline run in a temporary copy, and fix its failures.

    dawnline demo
    """
    _require_terminal()
    from dawnline.core.workspace.demo import open_demo
    from dawnline.tui.console.launch import open_console

    with open_demo() as workspace:
        end_start_up()
        open_console(workspace, demo=True)


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError("the console needs a terminal (with ssh, add -t); `dawnline --help` lists commands")
