"""Prepares each `${name}` in a script, so that the script can be parsed for lineage.

A variable with a constant value is replaced with that value. Any other variable stays in the table's name,
as in `orders_${bizdate}`.
"""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import (
    BUILT_INS,
    ITEM,
    RESULT_PREFIX,
    DateExpression,
    NameExpression,
    Part,
    ResultReference,
    parse_expression,
)
from dawnline.core.common.names import fold
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.parameters import UnescapableValueError, fill_sql, names_in

_VARIABLE = re.compile(r"\$\{[^{}\n]*\}")
# No SQL grammar reads `b_${x}` as one name. So each `${name}` is encoded as a plain word: `_var`, then
# its bytes in hexadecimal, then `rav_`.
_MASKED = re.compile(r"_var([0-9a-f]+)rav_")
_ITEM_USE = re.compile(r"\$\{item\}|\$item\b")
_SHORT_PLAIN_WORDS = re.compile(r"[\w:-]{1,60}")
_DATE_TOKENS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "mm",
    "%d": "dd",
    "%H": "hh24",
    "%I": "hh12",
    "%M": "mi",
    "%S": "ss",
}


def mask_variables(text: str, values: Mapping[str, str], dialect: SqlDialect) -> str:
    """Return the text with the known values filled in, and each other `${name}` made into a word."""
    used = {name: values.get(name, f"${{{name}}}") for name in dict(names_in(text, dialect))}
    try:
        filled = fill_sql(text, used, dialect)
    except UnescapableValueError as error:
        raise UnreadableSqlError(error.line, str(error)) from None
    return _VARIABLE.sub(lambda mark: f"_var{mark[0].encode().hex()}rav_", filled)


def unmask_variables(text: str) -> str:
    """Turn the words that `mask_variables` made back into `${name}`."""
    return _MASKED.sub(lambda word: bytes.fromhex(word[1]).decode(), text)


def is_variable(word: str) -> bool:
    """Return whether the word is a `${name}` that `mask_variables` has encoded."""
    return bool(_MASKED.fullmatch(word))


def table_name(written: str) -> str:
    """Return a table's name in the standard form that is used to compare names."""
    return fold(unmask_variables(written))


def variable_values(
    expressions: Iterable[tuple[str, str]], node: str = "", for_each: Sequence[str] | None = None
) -> dict[str, str]:
    """Return the value of each variable and parameter.

    A date is not calculated. It gets one standard spelling, so that a table's name is the same in all nodes.
    For example, both `${yyyymmdd}` and `$[yyyymmdd-1]` become `${bizdate}`.
    A result is spelled by its source, and a loop's item by its list. So `orders_${item}` is the same table
    only in loops over the same list. `node` is the name of the node that has these expressions.
    """
    values = {name: f"${{{name}}}" for name in BUILT_INS}

    def spell(part: Part) -> str:
        if isinstance(part, NameExpression):
            return values.get(part.name, spell(part.otherwise or f"${{{part.name}}}"))
        if isinstance(part, ResultReference):
            return _outside_name("result", [node if part.is_own(node) else part.node, part.name])
        return f"${{{_date_name(part)}}}" if isinstance(part, DateExpression) else part

    def spell_value(name: str, text: str) -> str:
        try:
            return "".join(map(spell, parse_expression(text)))
        except UsageError:  # The mistake is reported where the expression is written.
            return f"${{{name}}}"

    for name, text in expressions:
        values[name] = spell_value(name, text)
    if for_each is not None:
        # The list may use the params, and they may use the item. So the item is filled in last.
        listed = sorted({spell_value(ITEM, text) for text in for_each})
        is_one_result = len(listed) == 1 and listed[0].startswith(f"${{{RESULT_PREFIX}")
        item = listed[0] if is_one_result else _outside_name(ITEM, listed)
        values = {name: _ITEM_USE.sub(lambda _: item, value) for name, value in values.items()}
        values[ITEM] = item
    return values


def _outside_name(kind: str, words: Sequence[str]) -> str:
    """Return a variable such as `${item:eu:us}`. Long or unusual words are replaced with a checksum."""
    joined = ":".join(words)
    if not _SHORT_PLAIN_WORDS.fullmatch(joined):
        joined = f"{zlib.crc32(fold(joined).encode(errors='replace')):08x}"
    return f"${{{kind}:{joined}}}"


@cache
def _date_name(expression: DateExpression) -> str:
    """Return the name of the built-in parameter for this date, or else a standard spelling of it."""
    expression = _from_business_date(expression)
    for name, text in BUILT_INS.items():
        (built_in,) = parse_expression(text)
        date = built_in.otherwise if isinstance(built_in, NameExpression) else built_in
        if isinstance(date, DateExpression) and _from_business_date(date) == expression:
            return name
    layout = re.sub("%.", lambda directive: _DATE_TOKENS.get(directive[0], "%"), expression.layout)
    if expression.from_business_date and not expression.months:
        return f"{layout}{expression.days:+}" if expression.days else layout
    start = "bizdate" if expression.from_business_date else "cyctime"
    amounts = {"mo": expression.months, "d": expression.days, "s": expression.seconds}
    offsets = "".join(f"{amount:+}{unit}" for unit, amount in amounts.items() if amount)
    return f"{start}{offsets}:{layout}"  # such as cyctime-3600s:hh24


def _from_business_date(expression: DateExpression) -> DateExpression:
    """Rewrite an offset in days so that it counts from the business date, not from the scheduled time.

    This makes `$[yyyymmdd-1]` equal to `${yyyymmdd}`. Other kinds of expression are not changed.
    """
    is_day = "%d" in expression.layout and not re.search("%[HIMS]", expression.layout)
    if expression.from_business_date or expression.months or expression.seconds or not is_day:
        return expression
    return replace(expression, days=expression.days + 1, from_business_date=True)
