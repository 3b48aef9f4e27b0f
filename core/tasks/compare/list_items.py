"""Writes SQL that compares two list columns of different types, such as DATE[] and TIMESTAMP[].

Each item is converted by the same rules as a plain column of that type.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.conversions import Conversion

_BRACKETS = re.compile(r"\[\d*\]$")  # the end of a list's type, as in DATE[] or DATE[3]
# JSON has no single way to write items of these kinds. Lists of any other kind are compared as JSON.
_CONVERTED_KINDS = (ColumnKind.FLOATING, ColumnKind.DATETIME, ColumnKind.DURATION, ColumnKind.BINARY)

ItemConverter = Callable[[Conversion, Conversion], tuple[str, str]]


def comparable_lists(
    source: Conversion, target: Conversion, convert_items: ItemConverter
) -> tuple[str, str] | None:
    """Return SQL for both lists in one type, or None if the columns should be compared as JSON."""
    source_item, source_depth = _item_column(source.column)
    target_item, target_depth = _item_column(target.column)
    if (
        source_item is None
        or target_item is None
        or source_item.kind is not target_item.kind
        or source_item.kind not in _CONVERTED_KINDS
    ):
        return None
    if source_depth and target_depth and source_depth != target_depth:
        return None
    depth = source_depth or target_depth or 1
    source_sql, target_sql = convert_items(
        _item_conversion(source, source_item), _item_conversion(target, target_item)
    )
    if source_item.kind is ColumnKind.FLOATING:
        # As text, -0.0 would differ from 0.0, and one NaN from another.
        source_sql, target_sql = (
            f"replace((({sql}) + 0)::varchar, '-nan', 'nan')" for sql in (source_sql, target_sql)
        )
    source_list = _convert_items_sql(source, source.sql, source_sql, depth)
    target_list = _convert_items_sql(target, target.sql, target_sql, depth)
    return source_list, target_list


def _item_column(column: TableColumn) -> tuple[TableColumn | None, int | None]:
    """Return the innermost items' column, and the number of dimensions if the type fixes it."""
    if column.kind is not ColumnKind.NESTED:
        item = TableColumn.of_type(column.name, column.item_type) if column.item_type else None
        return item, None
    type = column.type
    depth = 0
    while _BRACKETS.search(type):
        type = _BRACKETS.sub("", type)
        depth += 1
    return TableColumn.of_type(column.name, type), depth


def _item_conversion(conversion: Conversion, item: TableColumn) -> Conversion:
    """Return the conversion of one item. `item0` is the variable of the innermost SQL lambda."""
    if conversion.column.kind is ColumnKind.NESTED:
        return Conversion("item0", item, conversion.role)
    text = Conversion(
        "(item0 ->> '$')", replace(item, kind=ColumnKind.UNTYPED, type="VARCHAR"), conversion.role
    )
    return Conversion(f"({text.as_type_of(item)})", item, conversion.role)


def _convert_items_sql(conversion: Conversion, value: str, item_sql: str, depth: int) -> str:
    """Return SQL that applies `item_sql` to each item of a list with `depth` dimensions.

    An array that comes as JSON may have more or fewer dimensions than the other side's list.
    """
    is_json = conversion.column.kind is ColumnKind.JSON
    if depth == 0:
        sql = f"({item_sql})::varchar"
        return f"if(json_type({value}) = 'ARRAY', {value}::varchar, {sql})" if is_json else sql
    item = f"item{depth - 1}"
    items = f"{value}::json[]" if is_json else value
    converted_item = _convert_items_sql(conversion, item, item_sql, depth - 1)
    sql = f"to_json(list_transform({items}, lambda {item}: {converted_item}))"
    if is_json:
        return f"if(json_type({value}) = 'ARRAY', {sql}::varchar, {value}::varchar)"
    return f"{sql}::varchar"
