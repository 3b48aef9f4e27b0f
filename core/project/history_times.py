"""Dates and times as other schedulers and spreadsheets write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property

from dawnline.core.errors import UsageError

_YEAR_LAST = r"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<last>\d{4})"
_TIME = re.compile(
    rf"(?:(?P<year>\d{{4}})(?:[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)|(?P<packed>\d{{4}}))|{_YEAR_LAST})"
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"\s*(?P<half>[AP]M)?\s*(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)
_SPELLINGS = (
    (re.compile(r"^(\d{8})T?(\d\d)(\d\d)(\d\d)(?!\d)"), r"\1 \2:\3:\4"),  # as in $cyctime
    (re.compile(r"^(\d{4})年(\d\d?)月(\d\d?)日"), r"\1-\2-\3"),
    (re.compile(r"([AP])\.M\."), r"\1M"),
    (re.compile(r"(UTC|GMT)([-+])(\d(?::\d\d)?)$"), r"\1\g<2>0\3"),
)


class TimeReader:
    def __init__(self, file_text: str) -> None:
        self._file_text = file_text

    def parse(self, text: str) -> date:
        """A datetime if it has a time of day. Raises ValueError, or UsageError with a cause to show."""
        if text[10:11] in ("T", " ") and text[13:14] == ":":
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if (found := _TIME.fullmatch(_plain_time(text))) is None:
            raise ValueError(text)
        day = self._day(found)
        if not found["hour"]:
            return day
        hour = int(found["hour"])
        if found["half"]:
            if hour > (12 if found["half"] == "AM" else 23):
                raise ValueError(text)
            hour = hour % 12 + 12 * (found["half"] == "PM")
        offset = found["offset"] or ("Z" if found["utc"] else "")
        return datetime.fromisoformat(f"{day}T{hour:02}{found['rest']}{offset}")

    def _day(self, found: re.Match[str]) -> date:
        if found["year"]:
            month, day = divmod(int(found["packed"]), 100) if found["packed"] else found.group("month", "day")
            return date(int(found["year"]), int(month), int(day))
        if len(self._day_first) != 1:
            raise UsageError("may have the day or the month first")
        month, day = found.group("other", "one") if True in self._day_first else found.group("one", "other")
        return date(int(found["last"]), int(month), int(day))

    @cached_property
    def _day_first(self) -> set[bool]:
        """What the file's dates say, of those that can be read in one way only."""
        pairs = {pair[:2] for pair in re.findall(rf"\b{_YEAR_LAST}", self._file_text)}
        return {int(one) > 12 for one, other in pairs if (int(one) > 12) != (int(other) > 12)}


def _plain_time(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).upper()  # full-width digits and colons
    for spelling, replacement in _SPELLINGS:
        plain = spelling.sub(replacement, plain)
    return plain
