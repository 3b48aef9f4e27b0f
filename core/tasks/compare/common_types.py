"""Converts the values of two columns to one type, so that plain SQL equality can compare them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.tasks.compare.columns import NUMBERS, ColumnKind, CompareError, Spelling, TableColumn
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.definition import Ignore, Leniency
from dawnline.core.tasks.compare.list_items import comparable_lists

_TEXTS = {ColumnKind.TEXT, ColumnKind.UNTYPED, ColumnKind.MIXED}
# This matches the floats that SQLite exports in a special form, such as 2.0, 1.5e+20 and Inf.
_SQLITE_REAL = r"-?((0|[1-9][0-9]*)\.0|[1-9]\.[0-9]+e[-+][0-9]{2,3}|Inf)"
# This matches an IP address's mask that changes nothing: /32 for IPv4, or /128 for IPv6.
_FULL_MASK = r"^([0-9.]+)/32$|/128$"

Converter = Callable[[Conversion], str]  # It returns SQL for one side's value in the common type.


class ComparableValues(NamedTuple):
    """SQL for the source's value and for the target's value, both in the same type."""

    source: str
    target: str


def comparable_values(
    source: Conversion, target: Conversion, leniency: Leniency, *, is_column_leniency: bool = False
) -> ComparableValues:
    """Return SQL for both values in one type, with the leniency applied.

    The leniency lists the differences to ignore. `is_column_leniency` says that the user set it for this
    one column. Then `precision` and `null_vs_zero` also apply to numbers in a text column.
    """
    if source.column.kind is ColumnKind.ONLY_NULL:
        source = Conversion(f"null::{target.column.type}", target.column, source.role)
    elif target.column.kind is ColumnKind.ONLY_NULL:
        target = Conversion(f"null::{source.column.type}", source.column, target.role)
    if Ignore.NULL_VS_EMPTY in leniency.ignore:
        source, target = (
            replace(side, sql=f"nullif({side.sql}, '')") if side.is_text else side
            for side in (source, target)
        )
    source = _normalized_text(source, target.column)
    target = _normalized_text(target, source.column)
    if source.column.type != target.column.type or source.column.item_type:
        lists = comparable_lists(source, target, lambda one, other: comparable_values(one, other, Leniency()))
        if lists:
            return ComparableValues(*lists)
    convert = _converter(source, target, leniency, is_column_leniency)
    return ComparableValues(convert(source), convert(target))


def _normalized_text(conversion: Conversion, other: TableColumn) -> Conversion:
    """Drop a CHAR's padding or an IP address's full mask from a text, if the columns' types need that."""
    if other.spelling is Spelling.PADDED and conversion.column.kind is ColumnKind.UNTYPED:
        return replace(conversion, sql=f"rtrim({conversion.sql}, ' ')")
    if Spelling.ADDRESS in (other.spelling, conversion.column.spelling) and conversion.is_text:
        return replace(conversion, sql=f"regexp_replace({conversion.sql}, '{_FULL_MASK}', '\\1')")
    return conversion


def _converter(
    source: Conversion, target: Conversion, leniency: Leniency, is_column_leniency: bool
) -> Converter:
    """Choose the conversion that both sides use, from the kinds of the two columns."""
    kinds = {source.column.kind, target.column.kind}
    types = {side.column.type for side in (source, target) if not side.is_text}
    non_text_kinds = kinds - _TEXTS - {ColumnKind.ONLY_NULL}
    if non_text_kinds == {ColumnKind.BOOLEAN}:
        return lambda side: (
            f"coalesce({side.boolean()}, false)" if _null_is_zero(leniency) else side.boolean()
        )
    if non_text_kinds <= {*NUMBERS, ColumnKind.BOOLEAN}:
        if non_text_kinds and not kinds & {ColumnKind.TEXT, ColumnKind.MIXED}:
            return _number_converter(kinds, types, leniency)
        return _text_converter(kinds, leniency, numeric=is_column_leniency or kinds != {ColumnKind.TEXT})
    if non_text_kinds == {ColumnKind.DATETIME}:
        return _timestamp_converter(source, target, types)
    if non_text_kinds <= {ColumnKind.JSON, ColumnKind.NESTED}:
        # DuckDB calls two maps or JSON objects different if their keys are in another order.
        # So those are compared as normalised JSON.
        has_keys = any("MAP(" in type or "JSON" in type for type in types)
        if kinds == {ColumnKind.NESTED} and len(types) == 1 and not has_keys:
            return lambda side: side.sql
        return lambda side: side.json(target.column if side is source else source.column)
    if non_text_kinds == {ColumnKind.BINARY}:
        if Ignore.NULL_VS_EMPTY in leniency.ignore:
            return lambda side: f"coalesce({side.binary()}, ''::blob)"
        return Conversion.binary
    if non_text_kinds in ({ColumnKind.DURATION}, {ColumnKind.UUID}):
        return Conversion.duration if ColumnKind.DURATION in non_text_kinds else Conversion.uuid
    raise CompareError(
        f"the column {source.column.name} is {source.column.declared} in the source and "
        f"{target.column.declared} in the target, which cannot be compared: exclude it, or cast it in a view"
    )


def _null_is_zero(leniency: Leniency) -> bool:
    return Ignore.NULL_VS_ZERO in leniency.ignore


def _number_converter(kinds: set[ColumnKind], types: set[str], leniency: Leniency) -> Converter:
    """Compare as one numeric type if one holds both sides exactly, and otherwise as numerals (exact text)."""
    common = None
    if kinds <= {ColumnKind.FLOATING, ColumnKind.UNTYPED}:
        common = "DOUBLE" if "DOUBLE" in types else "FLOAT"
    elif kinds == {ColumnKind.EXACT}:
        common = exact_type(types)

    def convert(side: Conversion) -> str:
        if side.is_text and common:  # A CSV's floats are read as floats before they are rounded.
            side = Conversion(f"({side.floating(common)})", side.column.of_type("", common), side.role)
        if leniency.precision is not None:
            value = _rounded(side.numeral(), leniency.precision)
        else:
            value = f"{side.sql}::{common}" if common else side.numeral()
        return f"coalesce({value}, '0')" if _null_is_zero(leniency) else value

    return convert


def exact_type(types: set[str]) -> str | None:
    """Return a type that holds every value of these integer and decimal types, if there is one."""
    if len(types) == 1:
        return next(iter(types))
    if types <= {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}:
        return "BIGINT"
    wholes, scales = zip(*(TableColumn.of_type("", type).digits for type in types), strict=True)
    width = max(wholes) + max(scales)
    return f"DECIMAL({width}, {max(scales)})" if width <= 38 else None


def _rounded(numeral: str, places: int) -> str:
    """Return SQL that rounds half away from zero. A number too large for a decimal is left as it is."""
    return f"coalesce(dl_trimmed(try_cast({numeral} as decimal(38, {places}))::varchar), {numeral})"


def _text_converter(kinds: set[ColumnKind], leniency: Leniency, *, numeric: bool) -> Converter:
    """Compare as text. With `numeric`, the leniency for numbers applies to text that is a number."""
    ignores_trailing_zeros = Ignore.TRAILING_ZEROS in leniency.ignore

    def convert(side: Conversion) -> str:
        value = side.text()
        if not side.is_text and (ignores_trailing_zeros or ColumnKind.MIXED in kinds):
            value = side.numeral()
        elif ignores_trailing_zeros:
            value = f"dl_trimmed_if_number({value})"
        if kinds == {ColumnKind.MIXED, ColumnKind.UNTYPED}:
            value = f"if(regexp_full_match({value}, '{_SQLITE_REAL}'), dl_numeral({value}), {value})"
        if numeric and leniency.precision is not None:
            rounded = _rounded(f"dl_numeral({value})", leniency.precision)
            value = f"case when dl_is_decimal({value}) then {rounded} else {value} end"
        if numeric and _null_is_zero(leniency):
            # A zero, such as 0 or -0.00, becomes NULL, so that the two are equal.
            value = f"case when regexp_full_match({value}, '-?0(\\.0+)?') then null else {value} end"
        return f"nullif({value}, '')" if Ignore.NULL_VS_EMPTY in leniency.ignore else value

    return convert


def _timestamp_converter(source: Conversion, target: Conversion, types: set[str]) -> Converter:
    if not (source.is_text or target.is_text) and len(types) == 1:
        return lambda side: side.sql
    has_zone = source.column.has_zone or target.column.has_zone
    common = "TIMESTAMPTZ" if has_zone else "TIMESTAMP"
    if not any(type.endswith("_NS") for type in types):
        return lambda side: side.timestamp(common)

    def as_text(side: Conversion) -> str:
        """Compare as text, because a timestamp with nanoseconds does not reach the year 9999."""
        may_have_nanoseconds = side.is_text or side.column.type.endswith("_NS")
        type = f"{common}_NS" if may_have_nanoseconds else common
        return f"{side.timestamp(type)}::varchar"

    return as_text
