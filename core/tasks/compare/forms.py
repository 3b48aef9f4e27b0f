"""The form in which two columns' values meet: one type, in which only equal values are the same."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.project.compare_definitions import Ignore, Leniency
from dawnline.core.tasks.compare.columns import NUMBERS, Column, CompareError, Kind, Spelling
from dawnline.core.tasks.compare.list_forms import list_forms
from dawnline.core.tasks.compare.readings import Reading

_TEXTS = {Kind.TEXT, Kind.UNTYPED, Kind.MIXED}
_SQLITE_REAL = r"-?((0|[1-9][0-9]*)\.0|[1-9]\.[0-9]+e[-+][0-9]{2,3}|Inf)"  # as it is exported
_FULL_MASK = r"^([0-9.]+)/32$|/128$"

Form = Callable[[Reading], str]


class Forms(NamedTuple):
    source: str
    target: str


def forms_of(source: Reading, target: Reading, leniency: Leniency, *, own: bool = False) -> Forms:
    """`own` is whether the leniency was asked for this very column, which may then be text."""
    if source.column.kind is Kind.NOTHING:
        source = Reading(f"null::{target.column.type}", target.column, source.role)
    elif target.column.kind is Kind.NOTHING:
        target = Reading(f"null::{source.column.type}", source.column, target.role)
    if Ignore.NULL_VS_EMPTY in leniency.ignore:
        source, target = (
            replace(each, sql=f"nullif({each.sql}, '')") if each.is_text else each
            for each in (source, target)
        )
    source, target = _respelt(source, target.column), _respelt(target, source.column)
    if source.column.type != target.column.type or source.column.item_type:
        lists = list_forms(source, target, lambda one, other: forms_of(one, other, Leniency()))
        if lists:
            return Forms(*lists)
    form = _form(source, target, leniency, own)
    return Forms(form(source), form(target))


def _respelt(reading: Reading, other: Column) -> Reading:
    """Drop the part of a text that has no meaning for the type of either column."""
    if other.spelling is Spelling.PADDED and reading.column.kind is Kind.UNTYPED:
        return replace(reading, sql=f"rtrim({reading.sql}, ' ')")
    if Spelling.ADDRESS in (other.spelling, reading.column.spelling) and reading.is_text:
        return replace(reading, sql=f"regexp_replace({reading.sql}, '{_FULL_MASK}', '\\1')")
    return reading


def _form(source: Reading, target: Reading, leniency: Leniency, own: bool) -> Form:
    kinds = {source.column.kind, target.column.kind}
    types = {each.column.type for each in (source, target) if not each.is_text}
    typed = kinds - _TEXTS - {Kind.NOTHING}
    if typed == {Kind.BOOLEAN}:
        return lambda each: f"coalesce({each.boolean()}, false)" if _zero(leniency) else each.boolean()
    if typed <= {*NUMBERS, Kind.BOOLEAN}:
        if typed and not kinds & {Kind.TEXT, Kind.MIXED}:
            return _number_form(kinds, types, leniency)
        return _text_form(kinds, leniency, numeric=own or kinds != {Kind.TEXT})
    if typed == {Kind.MOMENT}:
        return _moment_form(source, target, types)
    if typed <= {Kind.JSON, Kind.NESTED}:
        # To DuckDB, the order of the keys matters in a map, and in JSON.
        has_keys = any("MAP(" in each or "JSON" in each for each in types)
        if kinds == {Kind.NESTED} and len(types) == 1 and not has_keys:
            return lambda each: each.sql
        return lambda each: each.json(target.column if each is source else source.column)
    if typed == {Kind.BINARY}:
        if Ignore.NULL_VS_EMPTY in leniency.ignore:
            return lambda each: f"coalesce({each.binary()}, ''::blob)"
        return Reading.binary
    if typed in ({Kind.SPAN}, {Kind.UUID}):
        return Reading.span if Kind.SPAN in typed else Reading.uuid
    raise CompareError(
        f"the column {source.column.name} is {source.column.declared} in the source and "
        f"{target.column.declared} in the target, which cannot be compared: exclude it, or cast it in a view"
    )


def _zero(leniency: Leniency) -> bool:
    return Ignore.NULL_VS_ZERO in leniency.ignore


def _number_form(kinds: set[Kind], types: set[str], leniency: Leniency) -> Form:
    common = None
    if kinds <= {Kind.FLOATING, Kind.UNTYPED}:
        common = "DOUBLE" if "DOUBLE" in types else "FLOAT"
    elif kinds == {Kind.EXACT}:
        common = exact_type(types)

    def form(each: Reading) -> str:
        if each.is_text and common:  # a CSV's floats are read as floats before they are rounded
            each = Reading(f"({each.floating(common)})", each.column.carried_as("", common), each.role)
        if leniency.precision is not None:
            value = _rounded(each.numeral(), leniency.precision)
        else:
            value = f"{each.sql}::{common}" if common else each.numeral()
        return f"coalesce({value}, '0')" if _zero(leniency) else value

    return form


def exact_type(types: set[str]) -> str | None:
    """Return a type that holds every value of these integer and decimal types, if there is one."""
    if len(types) == 1:
        return next(iter(types))
    if types <= {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}:
        return "BIGINT"
    wholes, scales = zip(*(Column.carried_as("", each).digits for each in types), strict=True)
    return f"DECIMAL({width}, {max(scales)})" if (width := max(wholes) + max(scales)) <= 38 else None


def _rounded(numeral: str, places: int) -> str:
    """Half away from zero. One too large for a decimal is left as it is."""
    return f"coalesce(dl_trimmed(try_cast({numeral} as decimal(38, {places}))::varchar), {numeral})"


def _text_form(kinds: set[Kind], leniency: Leniency, *, numeric: bool) -> Form:
    """`numeric` is whether text that reads as a number is taken to be one by a leniency."""
    zeroless = Ignore.TRAILING_ZEROS in leniency.ignore

    def form(each: Reading) -> str:
        value = each.text()
        if not each.is_text and (zeroless or Kind.MIXED in kinds):
            value = each.numeral()
        elif zeroless:
            value = f"dl_zeroless({value})"
        if kinds == {Kind.MIXED, Kind.UNTYPED}:
            value = f"if(regexp_full_match({value}, '{_SQLITE_REAL}'), dl_numeral({value}), {value})"
        if numeric and leniency.precision is not None:
            rounded = _rounded(f"dl_numeral({value})", leniency.precision)
            value = f"case when dl_is_decimal({value}) then {rounded} else {value} end"
        if numeric and _zero(leniency):
            value = f"case when regexp_full_match({value}, '-?0(\\.0+)?') then null else {value} end"
        return f"nullif({value}, '')" if Ignore.NULL_VS_EMPTY in leniency.ignore else value

    return form


def _moment_form(source: Reading, target: Reading, types: set[str]) -> Form:
    if not (source.is_text or target.is_text) and len(types) == 1:
        return lambda each: each.sql
    zoned = source.column.has_zone or target.column.has_zone
    common = "TIMESTAMPTZ" if zoned else "TIMESTAMP"
    if not any(each.endswith("_NS") for each in types):
        return lambda each: each.moment(common)
    # As text, since nanoseconds do not reach the year 9999.
    return lambda each: (
        f"{each.moment(common + '_NS' * (each.is_text or each.column.type.endswith('_NS')))}::varchar"
    )
