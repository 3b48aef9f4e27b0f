"""The layout of `--help`."""

from collections.abc import Callable, Sequence
from inspect import cleandoc, signature
from itertools import groupby
from typing import Any, NamedTuple, cast

from typer.core import TyperCommand, TyperGroup, TyperOption


class CommandGroup(NamedTuple):
    """Commands that share their first word. `text` is laid out like a command's docstring."""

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
                formatter.write_dl([(f"{c.name:{width}}", c.get_short_help_str(200)) for c in section])


class PlainCommand(TyperCommand):
    """Leaves out the arguments' Python types: the usage line and the text say what they are."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = (param for param in self.get_params(ctx) if isinstance(param, TyperOption))
        with formatter.section("Options"):
            formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])


def help_of(command: Callable[..., None] | CommandGroup) -> dict[str, Any]:
    """A docstring's last paragraph is its examples."""
    written = command.text if isinstance(command, CommandGroup) else command.__doc__
    *text, examples = cleandoc(written or "").split("\n\n")
    if callable(command) and {"id", "ids"} & signature(command).parameters.keys():
        text.append(
            "An ID is node@2026-03-01T02:00; or node@2026-03-01, or node for today, if that names just one."
        )
    lines = "\n".join(f"  {line}" for line in examples.splitlines())
    return {"help": "\n\n".join(text), "epilog": f"\b\nExamples:\n{lines}"}
