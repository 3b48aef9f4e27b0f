"""The syntax of parameter values: text that holds names and date expressions."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from dawnline.core.errors import UsageError
from dawnline.core.project.names import likely, unknown
from dawnline.core.project.references import VARIABLE_NAME, check_references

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
class Moment:
    """A date expression: months and days move on the calendar, then seconds elapse."""

    layout: str  # for strftime
    months: int = 0
    days: int = 0
    seconds: int = 0
    from_business_date: bool = False


@dataclass(frozen=True, slots=True)
class Name:
    """A name's value, or `otherwise` where there is no such name: `${mm}` and `$HOME`."""

    name: str
    otherwise: str | Moment | None = None


Part = str | Moment | Name


@lru_cache(maxsize=16384)
def parse_expression(text: str) -> tuple[Part, ...]:
    """`${env:NAME}` and `$${` stay in the literal parts as written."""
    check_references(text)
    if re.search(r"[$＄][｛［【]|＄[{\[]", text):
        raise UsageError("write ${...} or $[...] with plain signs, not full-width ones")
    parts: list[Part] = []
    done = 0
    for mark in _MARK.finditer(text):
        try:
            parts += [text[done : mark.start()], _part(mark)]
        except UsageError as error:
            raise UsageError(f"bad expression {mark[0]}: {error}") from None
        done = mark.end()
    return tuple(part for part in [*parts, text[done:]] if part)


def check_name(part: Name, known: Collection[str]) -> None:
    """Other words after a bare `$` are text, but a near miss of a built-in is surely a mistake."""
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
        return Name(mark["bare"], mark[0])
    if mark["brackets"] is not None:
        return _from_scheduled_time(mark["brackets"].strip())
    body = mark["braces"].strip()
    if not VARIABLE_NAME.fullmatch(body):
        return _from_business_date(body)
    is_date = _is_format(body) and _DATE_TOKENS.issuperset(_TOKEN.findall(body))
    return Name(body, _from_business_date(body) if is_date else None)


def _from_business_date(body: str) -> Moment:
    written, terms = _split(body)
    layout = _layout(written)
    units = set(_TOKEN.findall(written))
    if units - _DATE_TOKENS or any("/" in product for _, product in terms):
        raise UsageError(_NO_TIME_OF_DAY)
    count = int(sum(_value(*term) for term in terms))
    if "dd" in units:
        return _near(Moment(layout, days=count, from_business_date=True))
    return _near(Moment(layout, months=count if "mm" in units else 12 * count, from_business_date=True))


def _from_scheduled_time(body: str) -> Moment:
    written, terms = _split(body)
    months = Fraction()
    if call := _ADD_MONTHS.fullmatch(written):
        written, months = call[1], _value(call[2], call[3])
    days = sum(_value(sign, product) for sign, product in terms if "/" not in product)
    seconds = sum(_value(sign, product) * 86400 for sign, product in terms if "/" in product)
    if months % 1 or seconds % 1:
        raise UsageError("the offset is not a whole number of months or seconds")
    return _near(Moment(_layout(written), int(months), int(days), int(seconds)))


def _split(body: str) -> tuple[str, list[tuple[str, str]]]:
    """The format, and the signed products that follow it."""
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
    """Of the Latin letters, only ISO 8601's T and Z may stand between tokens."""
    rest, tokens = _TOKEN.subn("#", written)
    return tokens > 0 and not re.search(r"[a-zA-SU-Y+*()${\[]|-\s*$|-\s*[0-9]+[./]", rest)


def _layout(written: str) -> str:
    if not _is_format(written):
        raise UsageError(_FORMAT_RULE)
    return _TOKEN.sub(lambda token: _DIRECTIVES[token[0]], written.replace("%", "%%"))


def _near(moment: Moment) -> Moment:
    days = abs(moment.months) * 30 + abs(moment.days) + abs(moment.seconds) // 86400
    if days > _FARTHEST_YEARS * 365:
        raise UsageError(f"the offset is more than {_FARTHEST_YEARS} years")
    return moment
