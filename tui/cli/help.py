"""Lays out `--help`."""

from collections.abc import Callable, Sequence
from inspect import cleandoc, signature
from itertools import groupby
from typing import Any, NamedTuple, cast

from typer.core import TyperCommand, TyperGroup, TyperOption


class CommandGroup(NamedTuple):
    """Holds commands that share their first word, like `import`. `text` is laid out like a command's help."""

    name: str
    text: str
    commands: Sequence[Callable[..., None]]


class SectionedGroup(TyperGroup):
    """Lists commands by purpose, each with its first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands = [cast(TyperCommand, command) for command in self.commands.values()]
        width = max(len(command.name or "") for command in commands)
        for title, section in groupby(commands, lambda command: command.rich_help_panel):
            with formatter.section(title):
                rows = [(f"{command.name:{width}}", command.get_short_help_str(200)) for command in section]
                formatter.write_dl(rows)


class PlainCommand(TyperCommand):
    """Lists only the options in --help. Typer would list the arguments too, with their Python types."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = (param for param in self.get_params(ctx) if isinstance(param, TyperOption))
        records = (option.get_help_record(ctx) for option in options)  # a hidden option has no record
        with formatter.section("Options"):
            formatter.write_dl([record for record in records if record])


def help_of(command: Callable[..., None] | CommandGroup) -> dict[str, Any]:
    """Return the help settings of a command. The last paragraph of its docstring holds its examples."""
    docstring = command.text if isinstance(command, CommandGroup) else command.__doc__
    *paragraphs, examples = cleandoc(docstring or "").split("\n\n")
    takes_ids = callable(command) and {"id", "ids"} & signature(command).parameters.keys()
    if takes_ids:
        paragraphs.append(
            "An ID looks like node@2026-03-01T02:00. "
            "You can write node@2026-03-01, or just node for today, if that names only one instance."
        )
    lines = "\n".join(f"  {line}" for line in examples.splitlines())
    # The \b tells Typer not to wrap the examples.
    return {"help": "\n\n".join(paragraphs), "epilog": f"\b\nExamples:\n{lines}"}
