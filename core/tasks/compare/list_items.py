"""Converts two lists of different types item by item, so that their items compare as columns would."""

import re
from collections.abc import Callable
from dataclasses import replace

from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.conversions import Conversion

_BRACKETS = re.compile(r"\[\d*\]$")
# JSON has no single way to write these. All other items are compared well as JSON.
_NOT_FOR_JSON = (ColumnKind.FLOATING, ColumnKind.DATETIME, ColumnKind.DURATION, ColumnKind.BINARY)

ItemConverter = Callable[[Conversion, Conversion], tuple[str, str]]


def comparable_lists(
    source: Conversion, target: Conversion, convert_items: ItemConverter
) -> tuple[str, str] | None:
    """Return SQL for both lists in one type, or None if the columns should be compared as JSON."""
    one, source_depth = _item_of(source.column)
    other, target_depth = _item_of(target.column)
    if one is None or other is None or one.kind is not other.kind or one.kind not in _NOT_FOR_JSON:
        return None
    if source_depth and target_depth and source_depth != target_depth:
        return None
    depth = source_depth or target_depth or 1
    source_sql, target_sql = convert_items(_item(source, one), _item(target, other))
    if one.kind is ColumnKind.FLOATING:  # As text, -0.0 would differ from 0.0, and one NaN from another.
        source_sql, target_sql = (
            f"replace((({sql}) + 0)::varchar, '-nan', 'nan')" for sql in (source_sql, target_sql)
        )
    return _each(source, source.sql, source_sql, depth), _each(target, target.sql, target_sql, depth)


def _item_of(column: TableColumn) -> tuple[TableColumn | None, int | None]:
    """Return the innermost items' column, and the number of dimensions if the type fixes it."""
    if column.kind is not ColumnKind.NESTED:
        return (TableColumn.of_type(column.name, column.item_type) if column.item_type else None), None
    type = column.type
    depth = 0
    while _BRACKETS.search(type):
        type = _BRACKETS.sub("", type)
        depth += 1
    return TableColumn.of_type(column.name, type), depth


def _item(conversion: Conversion, item: TableColumn) -> Conversion:
    if conversion.column.kind is ColumnKind.NESTED:
        return Conversion("item0", item, conversion.role)
    text = Conversion(
        "(item0 ->> '$')", replace(item, kind=ColumnKind.UNTYPED, type="VARCHAR"), conversion.role
    )
    return Conversion(f"({text.as_type_of(item)})", item, conversion.role)


def _each(conversion: Conversion, value: str, item_sql: str, depth: int) -> str:
    """Return SQL that applies `item_sql` to each item of a list with `depth` dimensions.

    An array that comes as JSON may have more or fewer dimensions than the other side's list.
    """
    is_json = conversion.column.kind is ColumnKind.JSON
    if depth == 0:
        sql = f"({item_sql})::varchar"
        return f"if(json_type({value}) = 'ARRAY', {value}::varchar, {sql})" if is_json else sql
    item = f"item{depth - 1}"
    items = f"{value}::json[]" if is_json else value
    sql = f"to_json(list_transform({items}, lambda {item}: {_each(conversion, item, item_sql, depth - 1)}))"
    if is_json:
        return f"if(json_type({value}) = 'ARRAY', {sql}::varchar, {value}::varchar)"
    return f"{sql}::varchar"
