"""A CSV says little about itself. This settles the rest from the other side, before any rule runs."""

import re
from collections.abc import Mapping
from dataclasses import replace

from dawnline.core.project.compare_definitions import ColumnMetric, CompareTask
from dawnline.core.tasks.compare.columns import Column, Kind, Spelling
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.sides.csv import CsvSide
from dawnline.core.tasks.compare.sides.side import Side


def settle_header(task: CompareTask, side: Side, other: Side) -> None:
    """Name the columns of a CSV that has no header, or make sure that its first row is one."""
    if not isinstance(side, CsvSide):
        return
    if side.origin.csv.header is False:
        if other.origin.csv.header is not False and other.columns:
            side.take_names([column.name for column in other.columns])
        return
    names = [] if other.origin.csv.header is False else [column.name for column in other.columns]
    used = _names_used(task, side.role)
    if isinstance(other, CsvSide) and not other.has_sure_header:
        side.check_header(used, names, is_alone=not names)
    else:
        side.check_header([*used, *names], [], is_alone=not names)


def settle_exported_text(side: Side, other: Side, others: Mapping[str, Column]) -> None:
    """Read a column as its database exports it, if that is how the CSV on the other side spells it.

    For example, a CSV may hold an array as JSON, `[1, 2]`, or as PostgreSQL writes it, `{1,2}`.
    """
    if not isinstance(other, CsvSide):
        return
    for position, column in enumerate(side.columns):
        text = others.get(column.name)
        if text is None:
            continue
        exported = side.as_exported(column)
        if exported and not _has_common_spelling(column, other, text):
            side.columns[position] = exported
        elif column.kind is Kind.BINARY and _is_hex(column, other, text):
            other.columns[other.columns.index(text)] = replace(text, spelling=Spelling.HEX)


def settle_blank_rows(side: Side, other: Side) -> None:
    """A spreadsheet leaves blank rows behind. But a blank row is data if the other side's table has it."""
    if not (isinstance(side, CsvSide) and side.blank_rows):
        return
    is_table = bool(other.columns) and not isinstance(other, CsvSide)
    side.settle_blank_rows(keep=is_table and side.count() < other.count() and _has_blank_row(other))


def _names_used(task: CompareTask, role: str) -> list[str]:
    names: list[str | None] = []
    if task.rows:
        names += [*task.rows.key, *task.rows.columns, *(each.target for each in task.rows.columns.values())]
    queries = [getattr(task, role).where or ""]
    for metric in task.metrics:
        if isinstance(metric, ColumnMetric):
            names += [metric.column, metric.target]
        else:
            queries.append(getattr(metric, f"{role}_sql"))
    for quoted_name, word in re.findall(r"""'[^']*'|"([^"]*)"|([^\W\d]\w*)""", "\n".join(queries)):
        names.append(quoted_name or word)
    return [name for name in names if name]


def _has_common_spelling(column: Column, csv: CsvSide, text: Column) -> bool:
    """Return whether the CSV holds plain numbers for a number, or JSON for a nested value."""
    if column.kind is Kind.TEXT:
        return False
    relation = csv.all_text_of(text)
    if column.kind is Kind.NUMERAL:
        return Reading("c0", text, csv.role).holds_only_numbers(csv.workbench, relation)
    is_json, has_quotes = csv.workbench.row(
        rf"""select bool_and(json_valid(c0) and regexp_matches(c0, '^\s*["\[{{]')) and bool_or(c0 <> '{{}}'),
        bool_or(contains(c0, '"')) from {relation}"""
    )
    # DuckDB exports the texts '1' and '2' as [1, 2], which is valid JSON for other values.
    return bool(is_json and (has_quotes or not re.search("VARCHAR|ENUM", column.type)))


def _is_hex(column: Column, csv: CsvSide, text: Column) -> bool:
    r"""PostgreSQL writes two bytes as \x00ab. To DuckDB, that is a zero and two letters."""
    is_hex, is_unlike_duckdb = csv.workbench.row(
        rf"""select bool_and(regexp_full_match(c0, '\\x([0-9a-f]{{2}})*')),
        bool_or(try_cast(c0 as blob)::varchar is distinct from c0) from {csv.all_text_of(text)}"""
    )
    return bool(is_hex and (is_unlike_duckdb or column.declared == "bytea"))


def _has_blank_row(side: Side) -> bool:
    columns = side.settled(side.columns)
    if any(column.kind is Kind.UNREADABLE for column in columns):
        return False
    cells = ", ".join(f"c{position}::varchar" for position in range(len(columns)))
    return bool(
        side.workbench.run(f"from {side.load(columns)} where trim(concat({cells}), E' \\t') = '' limit 1")
    )
