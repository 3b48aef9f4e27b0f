"""Differing rows: the ways to filter them, as columns of a list, and one in full."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from dawnline.core.plain_text import one_line
from dawnline.core.tasks.compare.differences import Difference, Differences, DifferingRow
from dawnline.core.tasks.compare.report import RowsResult
from dawnline.core.tasks.compare.summary import KINDS, abridged, shared_start, spelt
from dawnline.tui.widgets.lines import fitted
from dawnline.tui.widgets.virtual_list import Column

SOURCE, TARGET = "green", "red"
LEGEND = Text.assemble(("source", SOURCE), (" ≠ ", "yellow"), ("target", TARGET))
_WIDEST = 24  # of one value in a list
_GAP = 2
_MARK = " ≠ "

Cell = Callable[[DifferingRow], Text]


class Filter(NamedTuple):
    label: str = "all"
    only: Difference | None = None
    column: str | None = None


def filters_of(differences: Differences) -> list[Filter]:
    """Those that leave some rows."""
    kinds = [Filter(label, kind) for kind, label in KINDS.items() if differences.count(kind)]
    return [Filter(), *kinds, *(Filter(one_line(name), column=name) for name in differences.rows.by_column)]


def column_order(result: RowsResult, first: str | None) -> list[int]:
    """Places in the report's `columns`: those with the most changes lead."""
    names = result.columns
    return sorted(range(len(names)), key=lambda at: (names[at] != first, -result.by_column.get(names[at], 0)))


def list_columns(
    result: RowsResult,
    order: Sequence[int],
    sample: Sequence[DifferingRow],
    row_at: Callable[[int], DifferingRow | None],
    room: int,
) -> tuple[list[Column[int]], int]:
    """The kind and the key, then as many of `order` as fit; and how many that is."""

    def column(title: str, cell: Cell, width: int, *, holds_cursor: bool = False) -> Column[int]:
        def drawn(index: int) -> Text:
            return cell(row) if (row := row_at(index)) else Text("…" * holds_cursor, "dim")

        return Column(title, drawn, max(width, min(cell_len(title), _WIDEST)), holds_cursor=holds_cursor)

    kinds = _widest([KINDS[row.difference] for row in sample])
    key_room = room // 3 if order else room - kinds - _GAP
    title = fitted(", ".join(result.key), key_room).plain.rstrip()
    keys = min(key_room, max([cell_len(title), *(_key(row).cell_len for row in sample)]))
    columns = [column("", _kind, kinds), column(title, _key, keys, holds_cursor=True)]
    room -= kinds + keys + _GAP
    most = max(4, min(_WIDEST, (room - _GAP - len(_MARK)) // 2))
    for at in order:
        name = result.columns[at]
        left = min(most, _widest([spelt(row.source[at]) for row in sample]))
        right = min(most, _widest([spelt(row.target[at]) for row in sample]))
        if name in result.by_column:
            cell, width = partial(_pair, name, at, left, right), left + len(_MARK) + right
        else:
            cell, width = partial(_unchanged, at), max(left, right)
        made = column(one_line(name), cell, width)
        room -= made.width + _GAP
        if room < 0 and columns[2:]:
            break
        columns.append(made)
    return columns, len(columns) - 2


def row_table(row: DifferingRow, result: RowsResult, *, whole: bool) -> Table:
    """Source beside target, the changed columns first. Unless `whole`, each takes one line."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    table.add_column("  COLUMN", max_width=_WIDEST, overflow="fold")
    table.add_column("SOURCE", overflow="fold")
    table.add_column("TARGET", overflow="fold")
    for name, source, target, changed in _cells(row, result):
        texts = spelt(source), spelt(target)
        if not whole:
            texts = abridged(*texts, _WIDEST) if changed else (_brief(texts[0]), _brief(texts[1]))
        sides = _marked(*texts) if changed else [Text(text, "dim") for text in texts]
        if row.difference is not Difference.CHANGED:
            sides = [Text(texts[0], SOURCE), Text(texts[1], TARGET)]
            sides[row.difference is Difference.ONLY_SOURCE] = Text()
        label = Text.assemble(("≠ " if changed else "  ", "yellow"), (one_line(name), "bold" * changed))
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
    return Text(KINDS[row.difference], "" if row.difference is Difference.CHANGED else "red")


def _key(row: DifferingRow) -> Text:
    return Text(", ".join(map(spelt, row.key)))


def _pair(name: str, at: int, left: int, right: int, row: DifferingRow) -> Text:
    if name not in row.changed:
        return _unchanged(at, row)
    texts = spelt(row.source[at]), spelt(row.target[at])
    if cell_len(texts[0]) > left or cell_len(texts[1]) > right:
        wide = any(cell_len(text) > len(text) for text in texts)
        texts = abridged(*texts, max(left, right) // (1 + wide))
    source, target = _marked(*texts)
    return Text.assemble(fitted(source, left), (_MARK, "bold yellow"), target)


def _unchanged(at: int, row: DifferingRow) -> Text:
    values = row.target if row.difference is Difference.ONLY_TARGET else row.source
    return Text(spelt(values[at]), "dim" if row.difference is Difference.CHANGED else "")


def _marked(source: str, target: str) -> list[Text]:
    """The stretch in which they differ stands out."""
    start = shared_start(source, target)
    end = shared_start(source[start:][::-1], target[start:][::-1])
    return [
        Text.assemble(
            (text[:start], look),
            (text[start : len(text) - end], f"bold underline {look}"),
            (text[len(text) - end :], look),
        )
        for text, look in ((source, SOURCE), (target, TARGET))
    ]


def _brief(text: str) -> str:
    return fitted(text, _WIDEST).plain.rstrip()


def _widest(texts: Sequence[str]) -> int:
    return max(map(cell_len, texts), default=1)
