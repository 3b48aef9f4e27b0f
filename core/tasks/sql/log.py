"""Formats statements and their results for a SQL task's log."""

from collections.abc import Callable
from unicodedata import east_asian_width

from dawnline.core.interfaces.session import StatementResult

ROWS_SHOWN = 10
_STATEMENT_WIDTH = 160
_CELL_WIDTH = 60


def statement_line(place: str, code: str) -> str:
    return f"{place}  {_shortened(code, _STATEMENT_WIDTH)}"


def result_lines(result: StatementResult, seconds: float, mask: Callable[[str], str]) -> list[str]:
    """Return the log lines for a result. Fetch one row more than ROWS_SHOWN, to show that more exist."""
    table = _table(result, mask) if result.rows else []
    return [f"    {line}".rstrip() for line in [*table, f"{_outcome(result)} in {seconds:.2f}s"]]


def _outcome(result: StatementResult) -> str:
    if result.changed is not None:
        return f"{_row_count(result.changed)} written"
    if len(result.rows) > ROWS_SHOWN:
        return f"more than {_row_count(ROWS_SHOWN)}"
    return _row_count(len(result.rows)) if result.columns else "done"


def _row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _table(result: StatementResult, mask: Callable[[str], str]) -> list[str]:
    # Mask before shortening, because half of a secret cannot be recognised.
    header, *rows = [
        [_shortened("NULL" if value is None else mask(str(value)), _CELL_WIDTH) for value in row]
        for row in [result.columns, *result.rows[:ROWS_SHOWN]]
    ]
    widths = [max(map(_display_width, column)) for column in zip(header, *rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _display_width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in [header, ["-" * width for width in widths], *rows]
    ]


def _display_width(cell: str) -> int:
    """Return the width in a terminal, where wide (W) and full-width (F) characters take two columns."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in cell)


def _shortened(text: str, width: int) -> str:
    line = " ".join(text.split(maxsplit=width))
    return line if len(line) <= width else f"{line[: width - 3]}..."
