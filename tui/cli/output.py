"""Prints answers to standard output, and everything else to standard error."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import compress
from typing import TextIO

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.plain_text import terminal_safe
from dawnline.core.common.time_zones import local_time

Cell = str | tuple[str, str]  # "failed", or with a Rich style: ("failed", "bold red")
_NARROWEST_TERMINAL = 30


def in_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def say(*cells: Cell, stream: TextIO | None = None) -> None:
    """Print the cells with nothing between them. Control codes in their text are made harmless."""
    stream = stream or sys.stdout
    colour = in_colour(stream)
    print("".join(_styled(*_text_and_style(cell), colour=colour) for cell in cells), file=stream)


def note(text: str) -> None:
    """Print a remark that is not part of the answer, to standard error."""
    sys.stdout.flush()
    say((with_environment(text), "yellow"), stream=sys.stderr)


def warn(text: str) -> None:
    sys.stdout.flush()
    say(("warning: ", "bold magenta"), with_environment(text), stream=sys.stderr)


def print_error(text: str, *, prefix: bool) -> None:
    say(("error: " if prefix else "", "bold red"), with_environment(text), stream=sys.stderr)


def table(
    rows: Iterable[Sequence[Cell]],
    headings: Sequence[str] = (),
    indent: int = 0,
    stream: TextIO | None = None,
) -> None:
    """Print aligned columns. A table that is wider than the terminal is wrapped.

    In a pipe or a file, each row is always one whole line, so that scripts can search it.
    """
    from rich.cells import cell_len

    stream = stream or sys.stdout
    colour = in_colour(stream)
    body = [[_text_and_style(cell, one_line=True) for cell in row] for row in rows]
    if not body:
        return
    heading_row = [(heading.upper(), "dim") for heading in headings]
    all_rows = [heading_row, *body] if headings else body
    # A column that has no text below its heading is not printed.
    has_text = [any(text for text, _ in column) for column in zip(*body, strict=True)]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*all_rows, strict=True)]
    room = max(_NARROWEST_TERMINAL, shutil.get_terminal_size().columns - indent)
    if stream.isatty() and sum(width + 2 for width in compress(widths, has_text)) - 2 > room:
        from dawnline.tui.cli.fitted_table import fitted_lines

        printed = [list(compress(row, has_text)) for row in body]
        for line in fitted_lines(list(compress(headings, has_text)), printed, room):
            styled = "".join(_styled(text, style, colour=colour) for text, style in line)
            print(" " * indent + styled.rstrip(), file=stream)
        return
    for row in all_rows:
        cells = []
        for (text, style), width, is_printed in zip(row, widths, has_text, strict=True):
            if is_printed:
                padding = " " * (width - cell_len(text))
                cells.append(_styled(text, style, colour=colour) + padding)
        print(" " * indent + "  ".join(cells).rstrip(), file=stream)


def clock_time(instant: float | None, zone: str, day: date | None = None) -> str:
    """Format a time of day. The date is added unless it is `day`."""
    if instant is None:
        return ""
    moment = local_time(instant, zone)
    return f"{moment:%H:%M:%S}" if moment.date() == day else f"{moment:%Y-%m-%d %H:%M:%S}"


def _text_and_style(cell: Cell, *, one_line: bool = False) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    text = terminal_safe(text, colour=False)
    if one_line:
        text = text.replace("\n", " ").replace("\t", " ")
    return text, style


def _styled(text: str, style: str, *, colour: bool) -> str:
    if not (colour and style and text):
        return text
    from rich.style import Style

    from dawnline.tui.formatting.colours import readable

    return readable(Style.parse(style)).render(text)
