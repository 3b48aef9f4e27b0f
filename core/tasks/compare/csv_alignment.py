"""Decides how to read a CSV file by looking at the other side of the comparison, before any rule runs.

A CSV does not say whether it has a header, how it spells arrays and bytes, or if its blank rows are data.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from dawnline.core.tasks.compare.columns import ColumnKind, Spelling, TableColumn
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.definition import ColumnMetric, CompareTask
from dawnline.core.tasks.compare.sides.csv import CsvSide
from dawnline.core.tasks.compare.sides.side import Side


def decide_header(task: CompareTask, side: Side, other: Side) -> None:
    """Name the columns of a CSV that has no header, or check that a CSV's first row is really a header."""
    if not isinstance(side, CsvSide):
        return
    if side.origin.csv.header is False:
        if other.origin.csv.header is not False and other.columns:
            side.copy_column_names([column.name for column in other.columns])
        return
    other_names = [] if other.origin.csv.header is False else [column.name for column in other.columns]
    used_names = _names_used(task, side.role)
    # A first row is probably a header if it has a `known` name, which is surely the name of a column.
    if isinstance(other, CsvSide) and not other.has_certain_header:
        # The other CSV's first row may be data too, so its names are only weak evidence.
        side.check_header(known=used_names, other_header=other_names, other_has_no_names=not other_names)
    else:
        side.check_header(known=used_names + other_names, other_header=[], other_has_no_names=not other_names)


def decide_exported_text(side: Side, other: Side, other_columns: Mapping[str, TableColumn]) -> None:
    """Read a column as its database exports it, if that is how the CSV on the other side spells it.

    For example, a CSV may hold an array as JSON, `[1, 2]`, or as PostgreSQL writes it, `{1,2}`.
    `other_columns` maps the name of a column in `side` to the column of `other` that it is compared with.
    """
    if not isinstance(other, CsvSide):
        return
    for position, column in enumerate(side.columns):
        csv_column = other_columns.get(column.name)
        if csv_column is None:
            continue
        exported = side.as_exported(column)
        if exported and not _holds_numbers_or_json(column, other, csv_column):
            side.columns[position] = exported
        elif column.kind is ColumnKind.BINARY and _is_hex(column, other, csv_column):
            other.columns[other.columns.index(csv_column)] = replace(csv_column, spelling=Spelling.HEX)


def decide_blank_rows(side: Side, other: Side) -> None:
    """Decide whether to keep a CSV's blank rows.

    A spreadsheet leaves blank rows behind. But a blank row is data if the other side's table has one too.
    """
    if not (isinstance(side, CsvSide) and side.blank_rows):
        return
    is_table = bool(other.columns) and not isinstance(other, CsvSide)
    # Search the table for a blank row only if the CSV, without its blank rows, is shorter than the table.
    are_data = is_table and side.count() < other.count() and _has_blank_row(other)
    side.decide_blank_rows(keep=are_data)


def _names_used(task: CompareTask, role: str) -> list[str]:
    """Return the column names that the rules and the user's SQL may refer to."""
    names: list[str | None] = []
    if task.rows:
        names += [*task.rows.key, *task.rows.columns, *(each.target for each in task.rows.columns.values())]
    queries = [getattr(task, role).where or ""]
    for metric in task.metrics:
        if isinstance(metric, ColumnMetric):
            names += [metric.column, metric.target]
        else:
            queries.append(getattr(metric, f"{role}_sql"))
    # The pattern skips each 'string', and captures each "quoted name" and each plain word.
    for quoted_name, word in re.findall(r"""'[^']*'|"([^"]*)"|([^\W\d]\w*)""", "\n".join(queries)):
        names.append(quoted_name or word)
    return [name for name in names if name]


def _holds_numbers_or_json(column: TableColumn, csv: CsvSide, csv_column: TableColumn) -> bool:
    """Return whether the CSV holds plain numbers for a numeric column, or JSON for a nested column.

    Such values are not in the export format of one database, so they can be compared as they are.
    """
    if column.kind is ColumnKind.TEXT:
        return False
    relation = csv.all_text_of(csv_column)
    if column.kind is ColumnKind.NUMERAL:
        return Conversion("c0", csv_column, csv.role).holds_only_numbers(csv.scratch, relation)
    # The column is JSON if every cell is a JSON string, array or object, and some cell is not `{}`.
    # `{}` proves nothing, because PostgreSQL writes an empty array in the same way.
    is_json, has_quotes = csv.scratch.row(
        rf"""select bool_and(json_valid(c0) and regexp_matches(c0, '^\s*["\[{{]')) and bool_or(c0 <> '{{}}'),
        bool_or(contains(c0, '"')) from {relation}"""
    )
    # JSON puts texts in quotes. DuckDB exports a list of the texts '1' and '2' as [1, 2], which only
    # looks like JSON. So if the column's type contains text, the CSV must have a quote somewhere.
    contains_text = re.search("VARCHAR|ENUM", column.type)
    return bool(is_json and (has_quotes or not contains_text))


def _is_hex(column: TableColumn, csv: CsvSide, csv_column: TableColumn) -> bool:
    r"""Return whether the CSV holds bytes as PostgreSQL writes them.

    PostgreSQL writes two bytes as \x00ab. To DuckDB, that is a zero byte and two letters.
    """
    # The second test finds a cell that DuckDB would not have written in this way.
    is_hex, is_unlike_duckdb = csv.scratch.row(
        rf"""select bool_and(regexp_full_match(c0, '\\x([0-9a-f]{{2}})*')),
        bool_or(try_cast(c0 as blob)::varchar is distinct from c0) from {csv.all_text_of(csv_column)}"""
    )
    return bool(is_hex and (is_unlike_duckdb or column.declared == "bytea"))


def _has_blank_row(side: Side) -> bool:
    columns = side.with_actual_types(side.columns)
    if any(column.kind is ColumnKind.UNREADABLE for column in columns):
        return False
    cells = ", ".join(f"c{position}::varchar" for position in range(len(columns)))
    return bool(
        side.scratch.run(f"from {side.load(columns)} where trim(concat({cells}), E' \\t') = '' limit 1")
    )
