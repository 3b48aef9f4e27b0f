"""Printing: answers go to standard output, and everything else to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TextIO

from dawnline.core.plain_text import inert
from dawnline.core.project.wall_clock import local_time

Cell = str | tuple[str, str]  # a text, with a style if it has one


def in_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def say(*cells: Cell, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    colour = in_colour(stream)
    print("".join(_styled(*_parts(cell), colour=colour) for cell in cells), file=stream)


def note(text: str) -> None:
    sys.stdout.flush()
    say((text, "yellow"), stream=sys.stderr)


def warn(text: str) -> None:
    sys.stdout.flush()
    say(("warning: ", "bold magenta"), text, stream=sys.stderr)


def complain(text: str, *, prefix: bool) -> None:
    say(("error: " * prefix, "bold red"), text, stream=sys.stderr)


def table(
    rows: Iterable[Sequence[Cell]],
    headings: Sequence[str] = (),
    indent: int = 0,
    stream: TextIO | None = None,
) -> None:
    """Aligned, and never cut or wrapped, so that an id can be copied and a line can be searched for."""
    from rich.cells import cell_len

    stream = stream or sys.stdout
    colour = in_colour(stream)
    body = [[_parts(cell, one_line=True) for cell in row] for row in rows]
    grid = [[(heading.upper(), "dim") for heading in headings], *body] if headings else body
    shown = [any(text for text, _ in column) for column in zip(*body, strict=True)]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*grid, strict=True)]
    for row in grid if body else ():
        cells = (
            _styled(text, style, colour=colour) + " " * (width - cell_len(text))
            for (text, style), width, wanted in zip(row, widths, shown, strict=True)
            if wanted
        )
        print(" " * indent + "  ".join(cells).rstrip(), file=stream)


def clock_time(instant: float | None, zone: str, day: date | None = None) -> str:
    """With its date, unless it is on `day`."""
    if instant is None:
        return ""
    moment = local_time(instant, zone)
    return f"{moment:%H:%M:%S}" if moment.date() == day else f"{moment:%Y-%m-%d %H:%M:%S}"


def _parts(cell: Cell, *, one_line: bool = False) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    text = inert(text, colour=False)
    return text.replace("\n", " ").replace("\t", " ") if one_line else text, style


def _styled(text: str, style: str, *, colour: bool) -> str:
    if not (colour and style and text):
        return text
    from rich.style import Style

    return Style.parse(style).render(text)
