"""Parses parameter values, which are text with names and date expressions in it.

`${region}` is a name. `${yyyymmdd-1}` counts from the business date, and `$[hh24-1/24]` counts from the
scheduled time. `${result:survey:mode}` is what another node returned. `scheduling/parameters.py` computes
the values.
"""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from dawnline.core.common.env_references import VARIABLE_NAME, check_references
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import closest_name, fold, unknown_name_message

BUILT_INS = {
    "bizdate": "${yyyymmdd}",
    "cyctime": "$[yyyymmddhh24miss]",
    "gmtdate": "$[yyyymmdd]",
    "bizmonth": "$[add_months(yyyymm,-1)]",
}
ITEM = "item"  # the name under which a loop's task gets its item
NO_ITEM = "unknown parameter 'item'; only a node with for_each has one"
RESULT_PREFIX = "result:"
_DIRECTIVES = {
    "yyyy": "%Y",
    "yy": "%y",
    "mm": "%m",
    "dd": "%d",
    "hh24": "%H",
    "hh12": "%I",
    "hh": "%I",
    "mi": "%M",
    "ss": "%S",
}
_TOKEN = re.compile("|".join(_DIRECTIVES))
_DATE_TOKENS = frozenset({"yyyy", "yy", "mm", "dd"})
_FORMAT_RULE = f"expected a format made of {' '.join(_DIRECTIVES)} in lower case, then an offset such as -1"
_NO_TIME_OF_DAY = "the business date has no time of day; $[...] counts from the scheduled time"
_MARK = re.compile(
    r"(?P<unchanged>\$\$\{|\$\{env:[^}]*\})"  # $${ or ${env:NAME}, which are resolved later
    r"|(?P<escaped_bracket>\$\$\[)"  # $$[
    r"|\$\{\s*result:(?P<result>(?:[^{}]|\{[^{}]*\})*)\}"  # ${result:survey:mode:-${yyyymmdd}}
    r"|\$\{(?P<in_braces>[^}]*)\}"  # ${region} or ${yyyymmdd-1}
    r"|\$\[(?P<in_brackets>[^\]]*)\]"  # $[hh24-1/24]
    r"|(?P<unclosed>\$[{\[])"  # ${ or $[ with no end
    rf"|\$(?P<bare_name>{VARIABLE_NAME.pattern})"  # $bizdate
)
_RESULT = re.compile(
    r"\s*(?P<node>[^:\s]+)\s*:\s*(?P<name>(?!-)[^:\s=]+)\s*(?::-(?P<default>.*))?", re.DOTALL
)
_RESULT_RULE = "write ${result:NODE:NAME}, or ${result:NODE:NAME:-DEFAULT}"
_MISSPELLED_RESULT = re.compile(r"results?\s*[:.：]", re.IGNORECASE)  # ${results:a:b} or ${result.a.b}
_FULL_WIDTH_MARK = re.compile(r"[$＄][｛［【]|＄[{\[]")  # $｛ or ＄{
_AMOUNT = r"[0-9]{1,9}(?:\s*[*/]\s*[0-9]{1,9})*"  # 1, 7*2 or 1/24
_OFFSET = re.compile(rf"([+-])\s*({_AMOUNT})")  # -1/24
_FORMAT_AND_OFFSETS = re.compile(rf"(.*?)((?:\s*[+-]\s*{_AMOUNT})*)", re.DOTALL)  # yyyymmdd-1-1/24
_ADD_MONTHS = re.compile(rf"add_months\s*\(\s*(.*?)\s*,\s*([+-]?)\s*({_AMOUNT})\s*\)")  # add_months(mm,-1)
_NOT_A_SEPARATOR = re.compile(
    r"[a-zA-SU-Y+*()${\[]"  # a letter other than T and Z, or a part of another expression
    r"|-\s*$"  # an offset with no number, as in yyyymmdd-
    r"|-\s*[0-9]+[./]"  # a malformed offset, as in yyyymmdd-1.5
)
_MAX_OFFSET_YEARS = 200


@dataclass(frozen=True, slots=True)
class DateExpression:
    """Describes a shifted date. Months and days are added on the calendar first, and then the seconds."""

    layout: str  # for strftime
    months: int = 0
    days: int = 0
    seconds: int = 0
    from_business_date: bool = False


@dataclass(frozen=True, slots=True)
class NameExpression:
    """Refers to a parameter. `otherwise` is used if no parameter has the name, as in `${mm}` or `$HOME`."""

    name: str
    otherwise: str | DateExpression | None = None


@dataclass(frozen=True, slots=True)
class ResultReference:
    """Refers to what a node returned. `default` is an expression, used if there is no such result."""

    node: str  # as it was written, in any case
    name: str
    default: str | None = None

    @property
    def value_name(self) -> str:
        """The name under which the result is kept among an attempt's values."""
        return f"{RESULT_PREFIX}{self.node}:{self.name}"

    def is_own(self, reader: str) -> bool:
        """Return whether the node with this name reads its own last result."""
        return fold(self.node) in ("self", fold(reader))

    def __str__(self) -> str:
        default = "" if self.default is None else f":-{self.default}"
        return f"${{{self.value_name}{default}}}"


Part = str | DateExpression | NameExpression | ResultReference


@lru_cache(maxsize=16384)
def parse_expression(text: str) -> tuple[Part, ...]:
    """Split a value into its parts. `${env:NAME}` and `$${` stay in the text parts as written."""
    check_references(text)
    if _FULL_WIDTH_MARK.search(text):
        raise UsageError("write ${...} or $[...] with plain characters, not full-width ones")
    parts: list[Part] = []
    position = 0
    for mark in _MARK.finditer(text):
        try:
            parts += [text[position : mark.start()], _parse_mark(mark)]
        except UsageError as error:
            raise UsageError(f"bad expression {mark[0]}: {error}") from None
        position = mark.end()
    return tuple(part for part in [*parts, text[position:]] if part)


def all_parts(text: str) -> Iterator[Part]:
    """Yield the parts of a value, and the parts of each default in it."""
    for part in parse_expression(text):
        yield part
        if isinstance(part, ResultReference) and part.default:
            yield from all_parts(part.default)


def check_name(part: NameExpression, known: Collection[str]) -> None:
    """Raise UsageError if the name is unknown.

    An unknown word after a bare `$` is just text, unless it looks like a misspelled built-in.
    """
    if part.name in known:
        return
    if part.otherwise is None:
        if part.name == ITEM:
            raise UsageError(NO_ITEM)
        if _is_format(part.name.lower()):
            rule = _NO_TIME_OF_DAY if _is_format(part.name) else _FORMAT_RULE
            raise UsageError(f"bad expression ${{{part.name}}}: {rule}")
        if part.name.isupper() and not closest_name(part.name, known):
            raise UsageError(f"unknown parameter {part.name!r}; did you mean ${{env:{part.name}}}?")
        raise UsageError(unknown_name_message("parameter", part.name, known))
    if isinstance(part.otherwise, str) and (meant := closest_name(part.name, BUILT_INS, cutoff=0.85)):
        raise UsageError(f"unknown parameter ${part.name}; did you mean ${{{meant}}}?")


def _parse_mark(mark: re.Match[str]) -> Part:
    if mark["unchanged"]:
        return mark["unchanged"]
    if mark["escaped_bracket"]:
        return "$["
    if mark["unclosed"]:
        raise UsageError(f"it is never closed; for the text itself, write ${mark['unclosed']}")
    if mark["bare_name"]:
        return NameExpression(mark["bare_name"], mark[0])
    if mark["result"] is not None:
        return _parse_result(mark["result"])
    if mark["in_brackets"] is not None:
        return _parse_scheduled_time(mark["in_brackets"].strip())
    body = mark["in_braces"].strip()
    if _MISSPELLED_RESULT.match(body):
        raise UsageError(_RESULT_RULE)
    if not VARIABLE_NAME.fullmatch(body):
        return _parse_business_date(body)
    is_date = _is_format(body) and _DATE_TOKENS.issuperset(_TOKEN.findall(body))
    return NameExpression(body, _parse_business_date(body) if is_date else None)


def _parse_result(body: str) -> ResultReference:
    found = _RESULT.fullmatch(body)
    if not found:
        raise UsageError(_RESULT_RULE)
    parse_expression(found["default"] or "")  # This raises UsageError if the default is malformed.
    return ResultReference(found["node"], found["name"], found["default"])


def _parse_business_date(body: str) -> DateExpression:
    """Parse the inside of `${...}`. An offset counts in the format's smallest unit: days, months or years."""
    date_format, offsets = _split_offsets(body)
    layout = _strftime_layout(date_format)
    units = set(_TOKEN.findall(date_format))
    if units - _DATE_TOKENS or any(_is_fraction(amount) for _, amount in offsets):
        raise UsageError(_NO_TIME_OF_DAY)
    count = int(sum(_signed_amount(sign, amount) for sign, amount in offsets))
    if "dd" in units:
        return _check_offset(DateExpression(layout, days=count, from_business_date=True))
    months = count if "mm" in units else 12 * count
    return _check_offset(DateExpression(layout, months=months, from_business_date=True))


def _parse_scheduled_time(body: str) -> DateExpression:
    """Parse the inside of `$[...]`. An offset counts in days."""
    date_format, offsets = _split_offsets(body)
    months = Fraction()
    if call := _ADD_MONTHS.fullmatch(date_format):
        date_format = call[1]
        months = _signed_amount(sign=call[2], amount=call[3])
    days = sum(_signed_amount(sign, amount) for sign, amount in offsets if not _is_fraction(amount))
    seconds = sum(_signed_amount(sign, amount) * 86400 for sign, amount in offsets if _is_fraction(amount))
    if months % 1 or seconds % 1:
        raise UsageError("the offset is not a whole number of months or seconds")
    return _check_offset(DateExpression(_strftime_layout(date_format), int(months), int(days), int(seconds)))


def _split_offsets(body: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the format, and the sign and amount of each offset: `dd-1` gives `dd` and [("-", "1")]."""
    found = _FORMAT_AND_OFFSETS.fullmatch(body)
    assert found  # Any text matches, because both groups may be empty.
    date_format, offsets = found.groups()
    if date_format.endswith("mm") and re.match(r"-0[0-9]", offsets):
        raise UsageError(
            "-01 could be a day or an offset; for a day, write ${yyyy-mm}-01, and for an offset, write -1"
        )
    return date_format, _OFFSET.findall(offsets)


def _is_fraction(amount: str) -> bool:
    """Return whether the amount is written as a fraction of a day. For example, 1/24 is one hour."""
    return "/" in amount


def _signed_amount(sign: str, amount: str) -> Fraction:
    """Calculate an amount such as 7*2 or 30/24/60, and give the result the sign."""
    factors = re.findall(r"([*/]?)\s*([0-9]+)", amount)
    divisor = math.prod(int(number) for operator, number in factors if operator == "/")
    if not divisor:
        raise UsageError("it divides by zero")
    value = Fraction(math.prod(int(number) for operator, number in factors if operator != "/"), divisor)
    return -value if sign == "-" else value


def _is_format(written: str) -> bool:
    """Return whether the text has date tokens, such as yyyy, and only separators around them."""
    without_tokens, token_count = _TOKEN.subn("#", written)
    return token_count > 0 and not _NOT_A_SEPARATOR.search(without_tokens)


def _strftime_layout(written: str) -> str:
    """Convert a format such as yyyy-mm-dd for strftime."""
    if not _is_format(written):
        raise UsageError(_FORMAT_RULE)
    return _TOKEN.sub(lambda token: _DIRECTIVES[token[0]], written.replace("%", "%%"))


def _check_offset(expression: DateExpression) -> DateExpression:
    """Return the expression unchanged, or raise UsageError if its offset is too large."""
    days = abs(expression.months) * 30 + abs(expression.days) + abs(expression.seconds) // 86400
    if days > _MAX_OFFSET_YEARS * 365:
        raise UsageError(f"the offset is more than {_MAX_OFFSET_YEARS} years")
    return expression
