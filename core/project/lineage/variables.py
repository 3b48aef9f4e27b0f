"""`${name}` in the SQL that is read: filled in where it is constant, kept as a pattern where it is not."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from dawnline.core.errors import UsageError
from dawnline.core.project.expressions import BUILT_INS, Moment, Name, Part, parse_expression
from dawnline.core.project.lineage.result import UnreadableSqlError
from dawnline.core.project.names import fold
from dawnline.core.project.sql_text import UnfitValueError, fill_sql, names_in

_PATTERN = re.compile(r"\$\{[^{}\n]*\}")
# No grammar takes `b_${x}` for one name, so the pattern travels inside a plain word.
_DISGUISED = re.compile(r"_var([0-9a-f]+)rav_")
_TOKENS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "mm",
    "%d": "dd",
    "%H": "hh24",
    "%I": "hh12",
    "%M": "mi",
    "%S": "ss",
}


def disguised(text: str, values: Mapping[str, str], dialect: str = "") -> str:
    """The text with the known values filled in, and each other `${name}` made into a word."""
    used = {name: values.get(name, f"${{{name}}}") for name, _ in names_in(text, dialect)}
    try:
        filled = fill_sql(text, used, dialect)
    except UnfitValueError as error:
        raise UnreadableSqlError(error.line, str(error)) from None
    return _PATTERN.sub(lambda mark: f"_var{mark[0].encode().hex()}rav_", filled)


def undisguised(text: str) -> str:
    return _DISGUISED.sub(lambda word: bytes.fromhex(word[1]).decode(), text)


def is_variable(word: str) -> bool:
    return bool(_DISGUISED.fullmatch(word))


def table_name(written: str) -> str:
    return fold(undisguised(written))


def patterns(expressions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The value of each variable and parameter. A date has one spelling, whatever a node calls it."""
    values = {name: f"${{{name}}}" for name in BUILT_INS}

    def spelt(part: Part) -> str:
        if isinstance(part, Name):
            return values.get(part.name, spelt(part.otherwise or f"${{{part.name}}}"))
        return f"${{{_date_name(part)}}}" if isinstance(part, Moment) else part

    for name, text in expressions:
        try:
            values[name] = "".join(map(spelt, parse_expression(text)))
        except UsageError:  # reported where it is written
            values[name] = f"${{{name}}}"
    return values


@cache
def _date_name(moment: Moment) -> str:
    moment = _from_business_date(moment)
    for name, text in BUILT_INS.items():
        (built_in,) = parse_expression(text)
        date = built_in.otherwise if isinstance(built_in, Name) else built_in
        if isinstance(date, Moment) and _from_business_date(date) == moment:
            return name
    layout = re.sub("%.", lambda directive: _TOKENS.get(directive[0], "%"), moment.layout)
    if moment.from_business_date and not moment.months:
        return f"{layout}{moment.days:+}" if moment.days else layout
    start = "bizdate" if moment.from_business_date else "cyctime"
    offsets = zip((moment.months, moment.days, moment.seconds), ("mo", "d", "s"), strict=True)
    return f"{start}{''.join(f'{count:+}{unit}' for count, unit in offsets if count)}:{layout}"


def _from_business_date(moment: Moment) -> Moment:
    """`$[yyyymmdd-1]` and `${yyyymmdd}` are one day."""
    is_day = "%d" in moment.layout and not re.search("%[HIMS]", moment.layout)
    if moment.from_business_date or moment.months or moment.seconds or not is_day:
        return moment
    return replace(moment, days=moment.days + 1, from_business_date=True)
