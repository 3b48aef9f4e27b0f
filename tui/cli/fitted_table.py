"""Lays out a table that is wider than the terminal, without leaving out any of its text."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

StyledText = tuple[str, str]  # a text and its Rich style
Line = list[StyledText]

_GAP = 2
_NARROWEST_WRAPPED = 24  # A column is not wrapped into fewer cells than this.
_INDENT = 4
_WRAP_CONSOLE = Console()


def fitted_lines(headings: Sequence[str], rows: Sequence[Sequence[StyledText]], room: int) -> Iterator[Line]:
    """Yield the table's lines, each at most `room` cells wide.

    Long cells are wrapped between words. If that is not enough, the last columns are printed below
    each row instead, with their headings as labels.
    """
    heading_rows = [[(heading.upper(), "dim") for heading in headings]] if headings else []
    widths = _widths([*heading_rows, *rows], room)
    in_columns = len(widths)
    labels = headings[in_columns:] if headings else [""] * (len(rows[0]) - in_columns)
    label_width = max(map(cell_len, labels), default=0)
    below_widths = [_INDENT - _GAP, label_width, max(1, room - _INDENT - label_width - _GAP)]
    for heading_row in heading_rows:
        yield from _wrapped(heading_row[:in_columns], widths)
    for row in rows:
        yield from _wrapped(row[:in_columns], widths)
        for label, (text, style) in zip(labels, row[in_columns:], strict=True):
            if text:
                yield from _wrapped([("", ""), (label, "dim"), (text, style)], below_widths)


def _widths(rows: Sequence[Sequence[StyledText]], room: int) -> list[int]:
    """Return the widths of as many of the first columns as fit."""
    wanted = []
    widths: list[int] = []
    for column in zip(*rows, strict=True):
        widest = max(cell_len(text) for text, _ in column)
        longest_word = max(cell_len(word) for text, _ in column for word in text.split(" "))
        narrowest = min(widest, max(longest_word, _NARROWEST_WRAPPED), room)
        if sum(widths) + _GAP * len(widths) + narrowest > room:
            break
        wanted.append(widest)
        widths.append(narrowest)
    # Each spare cell goes to the narrowest column that is still wrapped.
    for _ in range(room - sum(widths) - _GAP * (len(widths) - 1)):
        wrapped = [index for index, width in enumerate(widths) if width < wanted[index]]
        if wrapped:
            widths[min(wrapped, key=lambda index: widths[index])] += 1
    return widths


def _wrapped(row: Sequence[StyledText], widths: Sequence[int]) -> Iterator[Line]:
    cells = [_wrap(text, width) for (text, _), width in zip(row, widths, strict=True)]
    for texts in zip_longest(*cells, fillvalue=""):
        line = []
        for text, (_, style), width in zip(texts, row, widths, strict=True):
            line += [(text, style), (" " * (width - cell_len(text) + _GAP), "")]
        yield line


def _wrap(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(_WRAP_CONSOLE, width)]
