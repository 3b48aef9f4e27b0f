"""Parses dates and times as other schedulers and spreadsheets write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property

from dawnline.core.common.errors import UsageError

# This matches 01/03/2026, in which either the day or the month may come first.
_YEAR_LAST = r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<final_year>\d{4})"
_YEAR_FIRST = (
    r"(?P<year>\d{4})"
    r"(?:[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"  # 2026-03-01
    r"|(?P<mmdd>\d{4}))"  # 20260301
)
_TIME = re.compile(
    rf"(?:{_YEAR_FIRST}|{_YEAR_LAST})"
    r"(?:(?:T|,?\s+)"  # The time of day is optional.
    r"(?P<hour>\d\d?)(?P<after_hour>:\d\d(?::\d\d(?:[.,]\d+)?)?)"  # 2:00, 02:00:30 or 02:00:30.5
    r"\s*(?P<am_pm>[AP]M)?"
    r"\s*(?P<utc>Z|UTC|GMT)?"
    r"(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"  # +08, +0800 or +08:00
)
# Each pair rewrites another spelling into one that _TIME matches.
_SPELLINGS = (
    (re.compile(r"^(\d{8})T?(\d\d)(\d\d)(\d\d)(?!\d)"), r"\1 \2:\3:\4"),  # 20260301020000
    (re.compile(r"^(\d{4})年(\d\d?)月(\d\d?)日"), r"\1-\2-\3"),  # 2026年3月1日
    (re.compile(r"([AP])\.M\."), r"\1M"),  # P.M.
    (re.compile(r"(UTC|GMT)([-+])(\d(?::\d\d)?)$"), r"\1\g<2>0\3"),  # UTC+8 becomes UTC+08.
)


class TimeReader:
    """Parses the times of one file. The whole file decides whether the day or the month comes first."""

    def __init__(self, file_text: str) -> None:
        self._file_text = file_text

    def parse(self, text: str) -> date:
        """Return a date, or a datetime if the text has a time of day.

        Raise ValueError if it is neither, or UsageError if the order of day and month is unclear.
        """
        # Most files use ISO 8601, such as 2026-03-01 02:00:00, which Python parses much faster.
        if text[10:11] in ("T", " ") and text[13:14] == ":":
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if (found := _TIME.fullmatch(_normalize_spelling(text))) is None:
            raise ValueError(text)
        day = self._day(found)
        if not found["hour"]:
            return day
        hour = int(found["hour"])
        if found["am_pm"]:
            if hour > (12 if found["am_pm"] == "AM" else 23):
                raise ValueError(text)
            hour %= 12
            if found["am_pm"] == "PM":
                hour += 12
        offset = found["offset"] or ("Z" if found["utc"] else "")
        return datetime.fromisoformat(f"{day}T{hour:02}{found['after_hour']}{offset}")

    def _day(self, found: re.Match[str]) -> date:
        if found["year"]:
            month = found["month"] or found["mmdd"][:2]
            day = found["day"] or found["mmdd"][2:]
            return date(int(found["year"]), int(month), int(day))
        if len(self._field_orders) != 1:
            raise UsageError("may have the day or the month first")
        if "day first" in self._field_orders:
            day, month = found.group("first", "second")
        else:
            month, day = found.group("first", "second")
        return date(int(found["final_year"]), int(month), int(day))

    @cached_property
    def _field_orders(self) -> set[str]:
        """Return the orders that the file's dates prove. For example, 25/03/2026 proves "day first"."""
        orders = set()
        for first, second, _ in set(re.findall(rf"\b{_YEAR_LAST}", self._file_text)):
            if int(first) > 12 >= int(second):
                orders.add("day first")
            elif int(second) > 12 >= int(first):
                orders.add("month first")
        return orders


def _normalize_spelling(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).upper()  # full-width digits and colons
    for spelling, replacement in _SPELLINGS:
        plain = spelling.sub(replacement, plain)
    return plain
