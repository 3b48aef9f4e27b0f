"""Lists the commands, runs one, and turns its outcome into an exit code.

To start quickly, only the module of the named command is imported. Each command imports the parts of the
core that it needs inside its function.
"""

import gc
import os
import pkgutil
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from dawnline.core.common.command_hints import ENVIRONMENT_VARIABLE, named_environment, with_environment
from dawnline.core.common.errors import DawnlineError, ProjectError, UnreachableError, UsageError
from dawnline.core.common.garbage_collection import begin_start_up
from dawnline.tui.cli import completion
from dawnline.tui.cli.help import CommandGroup, PlainCommand, SectionedGroup, help_of
from dawnline.tui.cli.output import print_error, print_json

# Each command is written as module.function, under its heading in --help.
COMMANDS = {
    "Start": "console.demo files.init console.console",
    "Project files": """files.validate reviews.diff files.nodes files.plan node_test.test lineage.lineage
        files.schema""",
    "Deploy": "deploys.deploy deploys.versions deploys.rollback",
    "Run": """serving.serve serving.worker running.run triggers.trigger backfills.backfill
        backfills.backfills""",
    "Look": "instances.ls instances.show instances.why logs.logs health.status health.audit alerts.alerts",
    "Search": "graph.graph grep.grep",
    "Outside systems": "checks.check checks.connections",
    "Compare data": "comparisons.compare comparisons.report",
    "Baselines": "baselines.baselines baselines.keypath backtest.backtest events.events events.ack",
    "The morning after": "explain.explain sla.sla history.history history.trends",
    "Operate": """operations.rerun operations.kill operations.mark_success operations.freeze
        operations.unfreeze operations.unlink pauses.pause pauses.resume health.backup""",
    "Import": "imports.import_ serving.move_state",
}


class _Root(SectionedGroup):
    """Exits with 141 if the reader of the output has gone, as in `dawnline ls | head`."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Typer would exit 1, which here means "no"
            raise typer.Exit(128 + signal.SIGPIPE) from None


def _root(
    context: typer.Context,
    directory: Annotated[Path, typer.Option("-C", metavar="DIR", help="The project's folder.")] = Path(),
    environment: Annotated[
        str | None,
        typer.Option(
            "--env",
            metavar="NAME",
            help="The environment, in place of DAWNLINE_ENV or the default one.",
            autocompletion=completion.environments,
        ),
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A batch scheduler for data pipelines. With no command, it opens the console.

    Exit codes: 0 done; 1 the answer is no; 2 bad usage or files; 3 could not be done.

    dawnline demo
    dawnline init && dawnline run --day yesterday
    dawnline -C ~/pipelines ls --state failed
    dawnline --env dev deploy
    """
    if environment == "":
        raise UsageError("--env needs the name of an environment")
    if environment is not None:
        os.environ[ENVIRONMENT_VARIABLE] = environment
    if version:
        from importlib import metadata

        print(f"dawnline {metadata.version('dawnline')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from dawnline.tui.cli.console import console

        console(context)


def build(arguments: Sequence[str] = ("--help",)) -> typer.Typer:
    """Build the app with only the command that the arguments name, or with all if they name none.

    Loading all the commands takes a tenth of a second.
    """
    requested = _requested_command(arguments)
    all_commands = [(path, section) for section, paths in COMMANDS.items() for path in paths.split()]
    matching = [(path, section) for path, section in all_commands if _name_of(path) == requested]
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    app = typer.Typer(cls=_Root, context_settings=settings, rich_markup_mode=None)
    app.callback(invoke_without_command=True, **help_of(_root))(_root)
    for path, section in matching or all_commands:
        module, function = path.split(".")
        _add(app, pkgutil.resolve_name(f"{__package__}.{module}:{function}"), section)
    return app


def _requested_command(arguments: Sequence[str]) -> str | None:
    """Return the word that should name the command, or None if all commands are needed."""
    while arguments and arguments[0].partition("=")[0] in ("-C", "--env"):
        arguments = arguments[1:] if "=" in arguments[0] else arguments[2:]
    if arguments:
        return arguments[0]
    if "_DAWNLINE_COMPLETE" in os.environ:  # the shell may be asking for the names of the commands
        return None
    return "console"


def _name_of(path: str) -> str:
    """Return the command's name: `serving.move_state` gives `move-state`."""
    return path.rpartition(".")[2].rstrip("_").replace("_", "-")


def _add(app: typer.Typer, command: Callable[..., None] | CommandGroup, section: str) -> None:
    if isinstance(command, CommandGroup):
        group = typer.Typer(cls=SectionedGroup, rich_markup_mode=None)
        for member in command.commands:
            _add(group, member, "Commands")
        app.add_typer(group, name=command.name, rich_help_panel=section, **help_of(command))
    else:
        name = _name_of(command.__name__)
        app.command(name, cls=PlainCommand, rich_help_panel=section, **help_of(command))(command)


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    inherited_environment = named_environment()
    try:
        root = typer.main.get_command(build(arguments))
        return int(root.main(arguments, "dawnline", standalone_mode=False) or 0)
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"See `{context.command_path if context else 'dawnline'} --help`."
        if getattr(error, "option_name", None) == "--env" and context and context.parent:
            hint = "Put it before the command: `dawnline --env NAME COMMAND`."
        return _fail(UsageError(f"{error.format_message()}\n{hint}"), arguments)
    except DawnlineError as error:
        return _fail(error, arguments)
    except OSError as error:
        return _fail(UnreachableError(str(error)), ())
    finally:  # --env holds for one command line only.
        os.environ.pop(ENVIRONMENT_VARIABLE, None)
        if inherited_environment is not None:
            os.environ[ENVIRONMENT_VARIABLE] = inherited_environment


def _fail(error: DawnlineError, arguments: Sequence[str]) -> int:
    """Print the error, also as JSON if the arguments ask for that, and return its exit code."""
    mistakes = error.mistakes if isinstance(error, ProjectError) else []
    print_error(str(error), prefix=not mistakes)
    if "--json" in arguments:
        text = with_environment(str(error))
        print_json({"error": text, "mistakes": [asdict(mistake) for mistake in mistakes]})
    return 2 if isinstance(error, UsageError) else 3


def main() -> None:
    begin_start_up()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    code = execute(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again when it exits. Discard the output, so that it does not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            code = _fail(UnreachableError(f"cannot write the answer: {error.strerror}"), ())
    gc.freeze()  # skips the last garbage collection, which takes longer than many commands
    sys.exit(code)
