"""Parses parameter values, which are text with names and date expressions in it."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from dawnline.core.common.env_references import VARIABLE_NAME, check_references
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import likely, unknown

BUILT_INS = {
    "bizdate": "${yyyymmdd}",
    "cyctime": "$[yyyymmddhh24miss]",
    "gmtdate": "$[yyyymmdd]",
    "bizmonth": "$[add_months(yyyymm,-1)]",
}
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
    rf"(?P<kept>\$\$\{{|\$\{{env:[^}}]*\}})|(?P<bracket>\$\$\[)|\$\{{(?P<braces>[^}}]*)\}}"
    rf"|\$\[(?P<brackets>[^\]]*)\]|(?P<open>\$[{{\[])|\$(?P<bare>{VARIABLE_NAME.pattern})"
)
_PRODUCT = r"[0-9]{1,9}(?:\s*[*/]\s*[0-9]{1,9})*"
_TERM = re.compile(rf"([+-])\s*({_PRODUCT})")
_SHIFTED = re.compile(rf"(.*?)((?:\s*[+-]\s*{_PRODUCT})*)", re.DOTALL)
_ADD_MONTHS = re.compile(rf"add_months\s*\(\s*(.*?)\s*,\s*([+-]?)\s*({_PRODUCT})\s*\)")
_FARTHEST_YEARS = 200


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


Part = str | DateExpression | NameExpression


@lru_cache(maxsize=16384)
def parse_expression(text: str) -> tuple[Part, ...]:
    """Split a value into its parts. `${env:NAME}` and `$${` stay in the text parts as written."""
    check_references(text)
    if re.search(r"[$＄][｛［【]|＄[{\[]", text):
        raise UsageError("write ${...} or $[...] with plain characters, not full-width ones")
    parts: list[Part] = []
    position = 0
    for mark in _MARK.finditer(text):
        try:
            parts += [text[position : mark.start()], _part(mark)]
        except UsageError as error:
            raise UsageError(f"bad expression {mark[0]}: {error}") from None
        position = mark.end()
    return tuple(part for part in [*parts, text[position:]] if part)


def check_name(part: NameExpression, known: Collection[str]) -> None:
    """Raise UsageError if the name is unknown.

    An unknown word after a bare `$` is just text, unless it looks like a misspelled built-in.
    """
    if part.name in known:
        return
    if part.otherwise is None:
        if _is_format(part.name.lower()):
            rule = _NO_TIME_OF_DAY if _is_format(part.name) else _FORMAT_RULE
            raise UsageError(f"bad expression ${{{part.name}}}: {rule}")
        if part.name.isupper() and not likely(part.name, known):
            raise UsageError(f"unknown parameter {part.name!r}; did you mean ${{env:{part.name}}}?")
        raise UsageError(unknown("parameter", part.name, known))
    if isinstance(part.otherwise, str) and (meant := likely(part.name, BUILT_INS, cutoff=0.85)):
        raise UsageError(f"unknown parameter ${part.name}; did you mean ${{{meant}}}?")


def _part(mark: re.Match[str]) -> Part:
    if mark["kept"]:
        return mark["kept"]
    if mark["bracket"]:
        return "$["
    if mark["open"]:
        raise UsageError(f"it is never closed; for the text itself, write ${mark['open']}")
    if mark["bare"]:
        return NameExpression(mark["bare"], mark[0])
    if mark["brackets"] is not None:
        return _from_scheduled_time(mark["brackets"].strip())
    body = mark["braces"].strip()
    if not VARIABLE_NAME.fullmatch(body):
        return _from_business_date(body)
    is_date = _is_format(body) and _DATE_TOKENS.issuperset(_TOKEN.findall(body))
    return NameExpression(body, _from_business_date(body) if is_date else None)


def _from_business_date(body: str) -> DateExpression:
    written, terms = _split(body)
    layout = _layout(written)
    units = set(_TOKEN.findall(written))
    if units - _DATE_TOKENS or any("/" in product for _, product in terms):
        raise UsageError(_NO_TIME_OF_DAY)
    count = int(sum(_value(*term) for term in terms))
    if "dd" in units:
        return _check_distance(DateExpression(layout, days=count, from_business_date=True))
    months = count if "mm" in units else 12 * count
    return _check_distance(DateExpression(layout, months=months, from_business_date=True))


def _from_scheduled_time(body: str) -> DateExpression:
    written, terms = _split(body)
    months = Fraction()
    if call := _ADD_MONTHS.fullmatch(written):
        written = call[1]
        months = _value(call[2], call[3])
    days = sum(_value(sign, product) for sign, product in terms if "/" not in product)
    seconds = sum(_value(sign, product) * 86400 for sign, product in terms if "/" in product)
    if months % 1 or seconds % 1:
        raise UsageError("the offset is not a whole number of months or seconds")
    return _check_distance(DateExpression(_layout(written), int(months), int(days), int(seconds)))


def _split(body: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the format, and the sign and the product of each offset after it."""
    shifted = _SHIFTED.fullmatch(body)
    assert shifted  # both groups may be empty
    terms = _TERM.findall(shifted[2])
    if shifted[1].endswith("mm") and re.match(r"-0[0-9]", shifted[2]):
        raise UsageError("-01 could be a day or an offset; write the day after the bracket, or -1")
    return shifted[1], terms


def _value(sign: str, product: str) -> Fraction:
    factors = re.findall(r"([*/]?)\s*([0-9]+)", product)
    divisor = math.prod(int(number) for operator, number in factors if operator == "/")
    if not divisor:
        raise UsageError("it divides by zero")
    value = Fraction(math.prod(int(number) for operator, number in factors if operator != "/"), divisor)
    return -value if sign == "-" else value


def _is_format(written: str) -> bool:
    """Return whether it is a date format. The only letters allowed between tokens are ISO 8601's T and Z."""
    rest, tokens = _TOKEN.subn("#", written)
    return tokens > 0 and not re.search(r"[a-zA-SU-Y+*()${\[]|-\s*$|-\s*[0-9]+[./]", rest)


def _layout(written: str) -> str:
    if not _is_format(written):
        raise UsageError(_FORMAT_RULE)
    return _TOKEN.sub(lambda token: _DIRECTIVES[token[0]], written.replace("%", "%%"))


def _check_distance(expression: DateExpression) -> DateExpression:
    days = abs(expression.months) * 30 + abs(expression.days) + abs(expression.seconds) // 86400
    if days > _FARTHEST_YEARS * 365:
        raise UsageError(f"the offset is more than {_FARTHEST_YEARS} years")
    return expression
