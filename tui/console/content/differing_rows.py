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
    abridged,
    common_prefix_length,
    display_value,
)
from dawnline.tui.console.widgets.lines import fit_to_width
from dawnline.tui.console.widgets.virtual_list import Column

SOURCE, TARGET = "green", "red"
LEGEND = Text.assemble(("source", SOURCE), (" ≠ ", "yellow"), ("target", TARGET))
_WIDEST = 24  # A value in a list takes at most this many cells.
_GAP = 2
_MARK = " ≠ "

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
    """Return indexes into the report's `columns`: `first`, and then those with the most changes."""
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

    The kind of difference and the key come first. Then come as many columns of `order` as fit.
    """

    def column(title: str, cell: Cell, width: int, *, holds_cursor: bool = False) -> Column[int]:
        def drawn(index: int) -> Text:
            row = row_at(index)
            return cell(row) if row else Text("…" if holds_cursor else "", "dim")

        return Column(title, drawn, max(width, min(cell_len(title), _WIDEST)), holds_cursor=holds_cursor)

    kind_width = _widest([DIFFERENCE_LABELS[row.difference] for row in sample])
    key_room = room // 3 if order else room - kind_width - _GAP
    title = fit_to_width(", ".join(result.key), key_room).plain.rstrip()
    key_width = min(key_room, max([cell_len(title), *(_key(row).cell_len for row in sample)]))
    fixed_columns = [column("", _kind, kind_width), column(title, _key, key_width, holds_cursor=True)]
    room -= kind_width + key_width + _GAP
    max_value_width = max(4, min(_WIDEST, (room - _GAP - len(_MARK)) // 2))
    value_columns: list[Column[int]] = []
    for index in order:
        name = result.columns[index]
        source_width = min(max_value_width, _widest([display_value(row.source[index]) for row in sample]))
        target_width = min(max_value_width, _widest([display_value(row.target[index]) for row in sample]))
        if name in result.by_column:
            cell = partial(_pair, name, index, source_width, target_width)
            width = source_width + len(_MARK) + target_width
        else:
            cell = partial(_unchanged, index)
            width = max(source_width, target_width)
        value_column = column(one_line(name), cell, width)
        room -= value_column.width + _GAP
        if room < 0 and value_columns:  # The first one is shown even if it does not fit.
            break
        value_columns.append(value_column)
    return fixed_columns + value_columns, len(value_columns)


def row_table(row: DifferingRow, result: RowsResult, *, whole: bool) -> Table:
    """Show source beside target, the changed columns first. Without `whole`, each takes one line."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    table.add_column("  COLUMN", max_width=_WIDEST, overflow="fold")
    table.add_column("SOURCE", overflow="fold")
    table.add_column("TARGET", overflow="fold")
    for name, source, target, changed in _cells(row, result):
        texts = display_value(source), display_value(target)
        if not whole:
            texts = abridged(*texts, _WIDEST) if changed else (_brief(texts[0]), _brief(texts[1]))
        sides = _marked(*texts) if changed else [Text(text, "dim") for text in texts]
        if row.difference is Difference.ONLY_SOURCE:
            sides = [Text(texts[0], SOURCE), Text()]
        elif row.difference is Difference.ONLY_TARGET:
            sides = [Text(), Text(texts[1], TARGET)]
        label = Text.assemble(
            ("≠ " if changed else "  ", "yellow"), (one_line(name), "bold" if changed else "")
        )
        table.add_row(label, *sides)
    return table


def row_title(row: DifferingRow) -> Text:
    return Text.assemble(_kind(row), "  ", _key(row))


def _cells(row: DifferingRow, result: RowsResult) -> Iterator[tuple[str, str | None, str | None, bool]]:
    values = list(zip(result.columns, row.source, row.target, strict=True))
    yield from ((*each, True) for each in values if each[0] in row.changed)
    yield from ((name, value, value, False) for name, value in zip(result.key, row.key, strict=True))
    yield from ((*each, False) for each in values if each[0] not in row.changed)


def _kind(row: DifferingRow) -> Text:
    return Text(DIFFERENCE_LABELS[row.difference], "" if row.difference is Difference.CHANGED else "red")


def _key(row: DifferingRow) -> Text:
    return Text(", ".join(map(display_value, row.key)))


def _pair(name: str, index: int, source_width: int, target_width: int, row: DifferingRow) -> Text:
    if name not in row.changed:
        return _unchanged(index, row)
    texts = display_value(row.source[index]), display_value(row.target[index])
    if cell_len(texts[0]) > source_width or cell_len(texts[1]) > target_width:
        wide = any(cell_len(text) > len(text) for text in texts)
        texts = abridged(*texts, max(source_width, target_width) // (2 if wide else 1))
    source, target = _marked(*texts)
    return Text.assemble(fit_to_width(source, source_width), (_MARK, "bold yellow"), target)


def _unchanged(index: int, row: DifferingRow) -> Text:
    values = row.target if row.difference is Difference.ONLY_TARGET else row.source
    return Text(display_value(values[index]), "dim" if row.difference is Difference.CHANGED else "")


def _marked(source: str, target: str) -> list[Text]:
    """Return both values, with the part in which they differ underlined."""
    start = common_prefix_length(source, target)
    end = common_prefix_length(source[start:][::-1], target[start:][::-1])
    return [
        Text.assemble(
            (text[:start], text_style),
            (text[start : len(text) - end], f"bold underline {text_style}"),
            (text[len(text) - end :], text_style),
        )
        for text, text_style in ((source, SOURCE), (target, TARGET))
    ]


def _brief(text: str) -> str:
    return fit_to_width(text, _WIDEST).plain.rstrip()


def _widest(texts: Sequence[str]) -> int:
    return max(map(cell_len, texts), default=1)
