"""Describes the differing rows of a comparison: their filters, their columns, and one row in full."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.tasks.compare.differences import Difference, Differences, DifferingRow
from dawnline.core.tasks.compare.report import RowsResult
from dawnline.core.tasks.compare.summary import (
    DIFFERENCE_LABELS,
    common_prefix_length,
    display_value,
    shorten_around_difference,
)
from dawnline.tui.console.widgets.lines import fit_to_width
from dawnline.tui.console.widgets.virtual_list import Column

_SOURCE_STYLE = "green"
_TARGET_STYLE = "red"
LEGEND = Text.assemble(("source", _SOURCE_STYLE), (" ≠ ", "yellow"), ("target", _TARGET_STYLE))
_MAX_VALUE_WIDTH = 24  # A value in a list takes at most this many cells.
_GAP = 2
_NOT_EQUAL = " ≠ "

Cell = Callable[[DifferingRow], Text]


class RowFilter(NamedTuple):
    """Selects differing rows, by the kind of difference or by a changed column."""

    label: str = "all"
    only: Difference | None = None
    column: str | None = None


def filters_of(differences: Differences) -> list[RowFilter]:
    """Return the filters that match at least one row."""
    kinds = [RowFilter(label, kind) for kind, label in DIFFERENCE_LABELS.items() if differences.count(kind)]
    return [
        RowFilter(),
        *kinds,
        *(RowFilter(one_line(name), column=name) for name in differences.rows.by_column),
    ]


def column_order(result: RowsResult, first: str | None) -> list[int]:
    """Return indexes into `result.columns`: the column named `first`, then the most changed ones."""
    names = result.columns
    return sorted(
        range(len(names)), key=lambda index: (names[index] != first, -result.by_column.get(names[index], 0))
    )


def list_columns(
    result: RowsResult,
    order: Sequence[int],
    sample: Sequence[DifferingRow],
    row_at: Callable[[int], DifferingRow | None],
    room: int,
) -> tuple[list[Column[int]], int]:
    """Return the columns of the list, and how many of them come from `order`.

    The kind of difference and the key come first. Then come as many columns of `order` as fit in `room`.
    The widths are measured on `sample`. `row_at` returns a row by its number, or None if it is not read yet.
    """

    def column(title: str, cell: Cell, width: int, *, holds_cursor: bool = False) -> Column[int]:
        def drawn(index: int) -> Text:
            row = row_at(index)
            return cell(row) if row else Text("…" if holds_cursor else "", "dim")

        return Column(
            title, drawn, max(width, min(cell_len(title), _MAX_VALUE_WIDTH)), holds_cursor=holds_cursor
        )

    kind_width = _widest([DIFFERENCE_LABELS[row.difference] for row in sample])
    key_room = room // 3 if order else room - kind_width - _GAP
    title = fit_to_width(", ".join(result.key), key_room).plain.rstrip()
    key_width = min(key_room, max([cell_len(title), *(_key_cell(row).cell_len for row in sample)]))
    fixed_columns = [
        column("", _kind_cell, kind_width),
        column(title, _key_cell, key_width, holds_cursor=True),
    ]
    room -= kind_width + key_width + _GAP
    max_value_width = max(4, min(_MAX_VALUE_WIDTH, (room - _GAP - len(_NOT_EQUAL)) // 2))
    value_columns: list[Column[int]] = []
    for index in order:
        name = result.columns[index]
        source_width = min(max_value_width, _widest([display_value(row.source[index]) for row in sample]))
        target_width = min(max_value_width, _widest([display_value(row.target[index]) for row in sample]))
        if name in result.by_column:
            cell = partial(_pair_cell, name, index, source_width, target_width)
            width = source_width + len(_NOT_EQUAL) + target_width
        else:
            cell = partial(_unchanged_cell, index)
            width = max(source_width, target_width)
        value_column = column(one_line(name), cell, width)
        room -= value_column.width + _GAP
        if room < 0 and value_columns:  # The first one is shown even if it does not fit.
            break
        value_columns.append(value_column)
    return fixed_columns + value_columns, len(value_columns)


def row_table(row: DifferingRow, result: RowsResult, *, whole: bool) -> Table:
    """Show source beside target, the changed columns first. Without `whole`, long values are cut."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    table.add_column("  COLUMN", max_width=_MAX_VALUE_WIDTH, overflow="fold")
    table.add_column("SOURCE", overflow="fold")
    table.add_column("TARGET", overflow="fold")
    for name, source, target, changed in _cells(row, result):
        texts = display_value(source), display_value(target)
        if not whole:
            texts = (
                shorten_around_difference(*texts, _MAX_VALUE_WIDTH)
                if changed
                else (_shorten(texts[0]), _shorten(texts[1]))
            )
        sides = _underline_difference(*texts) if changed else [Text(text, "dim") for text in texts]
        if row.difference is Difference.ONLY_SOURCE:
            sides = [Text(texts[0], _SOURCE_STYLE), Text()]
        elif row.difference is Difference.ONLY_TARGET:
            sides = [Text(), Text(texts[1], _TARGET_STYLE)]
        label = Text.assemble(
            ("≠ " if changed else "  ", "yellow"), (one_line(name), "bold" if changed else "")
        )
        table.add_row(label, *sides)
    return table


def row_title(row: DifferingRow) -> Text:
    return Text.assemble(_kind_cell(row), "  ", _key_cell(row))


def _cells(row: DifferingRow, result: RowsResult) -> Iterator[tuple[str, str | None, str | None, bool]]:
    """Yield (column name, source value, target value, whether it changed): changed, key, then the rest."""
    values = list(zip(result.columns, row.source, row.target, strict=True))
    yield from ((*each, True) for each in values if each[0] in row.changed)
    yield from ((name, value, value, False) for name, value in zip(result.key, row.key, strict=True))
    yield from ((*each, False) for each in values if each[0] not in row.changed)


def _kind_cell(row: DifferingRow) -> Text:
    return Text(DIFFERENCE_LABELS[row.difference], "" if row.difference is Difference.CHANGED else "red")


def _key_cell(row: DifferingRow) -> Text:
    return Text(", ".join(map(display_value, row.key)))


def _pair_cell(name: str, index: int, source_width: int, target_width: int, row: DifferingRow) -> Text:
    """Return "source ≠ target" for a column. If the column has not changed in this row, return one value."""
    if name not in row.changed:
        return _unchanged_cell(index, row)
    texts = display_value(row.source[index]), display_value(row.target[index])
    if cell_len(texts[0]) > source_width or cell_len(texts[1]) > target_width:
        has_wide_characters = any(cell_len(text) > len(text) for text in texts)
        texts = shorten_around_difference(
            *texts, max(source_width, target_width) // (2 if has_wide_characters else 1)
        )
    source, target = _underline_difference(*texts)
    return Text.assemble(fit_to_width(source, source_width), (_NOT_EQUAL, "bold yellow"), target)


def _unchanged_cell(index: int, row: DifferingRow) -> Text:
    values = row.target if row.difference is Difference.ONLY_TARGET else row.source
    return Text(display_value(values[index]), "dim" if row.difference is Difference.CHANGED else "")


def _underline_difference(source: str, target: str) -> list[Text]:
    """Return both values, with the part in which they differ underlined."""
    start = common_prefix_length(source, target)
    suffix_length = common_prefix_length(source[start:][::-1], target[start:][::-1])
    return [
        Text.assemble(
            (text[:start], text_style),
            (text[start : len(text) - suffix_length], f"bold underline {text_style}"),
            (text[len(text) - suffix_length :], text_style),
        )
        for text, text_style in ((source, _SOURCE_STYLE), (target, _TARGET_STYLE))
    ]


def _shorten(text: str) -> str:
    return fit_to_width(text, _MAX_VALUE_WIDTH).plain.rstrip()


def _widest(texts: Sequence[str]) -> int:
    return max(map(cell_len, texts), default=1)
