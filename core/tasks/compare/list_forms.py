"""Lists of different types meet item by item, so that their items compare as columns would."""

import re
from collections.abc import Callable
from dataclasses import replace

from dawnline.core.tasks.compare.columns import Column, Kind
from dawnline.core.tasks.compare.readings import Reading

_BRACKETS = re.compile(r"\[\d*\]$")
# JSON has no single way to write these. All other items are compared well as JSON.
_NOT_FOR_JSON = (Kind.FLOATING, Kind.MOMENT, Kind.SPAN, Kind.BINARY)

ItemForms = Callable[[Reading, Reading], tuple[str, str]]


def list_forms(source: Reading, target: Reading, item_forms: ItemForms) -> tuple[str, str] | None:
    """Return the two forms, or None if the columns should be compared as JSON."""
    one, source_depth = _item_of(source.column)
    other, target_depth = _item_of(target.column)
    if one is None or other is None or one.kind is not other.kind or one.kind not in _NOT_FOR_JSON:
        return None
    if source_depth and target_depth and source_depth != target_depth:
        return None
    depth = source_depth or target_depth or 1
    source_form, target_form = item_forms(_item(source, one), _item(target, other))
    if one.kind is Kind.FLOATING:  # As text, -0.0 would differ from 0.0, and one NaN from another.
        source_form, target_form = (
            f"replace((({form}) + 0)::varchar, '-nan', 'nan')" for form in (source_form, target_form)
        )
    return _each(source, source.sql, source_form, depth), _each(target, target.sql, target_form, depth)


def _item_of(column: Column) -> tuple[Column | None, int | None]:
    """Return the innermost items' column, and the number of dimensions if the type fixes it."""
    if column.kind is not Kind.NESTED:
        return (Column.carried_as(column.name, column.item_type) if column.item_type else None), None
    type = column.type
    depth = 0
    while _BRACKETS.search(type):
        type = _BRACKETS.sub("", type)
        depth += 1
    return Column.carried_as(column.name, type), depth


def _item(reading: Reading, item: Column) -> Reading:
    if reading.column.kind is Kind.NESTED:
        return Reading("item0", item, reading.role)
    text = Reading("(item0 ->> '$')", replace(item, kind=Kind.UNTYPED, type="VARCHAR"), reading.role)
    return Reading(f"({text.as_type_of(item)})", item, reading.role)


def _each(reading: Reading, value: str, item_form: str, depth: int) -> str:
    """An array that comes as JSON may have more or fewer dimensions than the other side's list."""
    is_json = reading.column.kind is Kind.JSON
    if depth == 0:
        form = f"({item_form})::varchar"
        return f"if(json_type({value}) = 'ARRAY', {value}::varchar, {form})" if is_json else form
    item = f"item{depth - 1}"
    items = f"{value}::json[]" if is_json else value
    form = f"to_json(list_transform({items}, lambda {item}: {_each(reading, item, item_form, depth - 1)}))"
    if is_json:
        return f"if(json_type({value}) = 'ARRAY', {form}::varchar, {value}::varchar)"
    return f"{form}::varchar"
