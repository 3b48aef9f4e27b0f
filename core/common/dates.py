"""Parses dates and weekdays as people write them."""

import re
from contextlib import suppress
from datetime import date

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import unknown_name_message

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FULL_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DATE = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)"  # 2026-03-01 or 2026/3/1
    r"|(\d{4})(\d\d)(\d\d)"  # 20260301
)


def parse_date(text: str) -> date:
    """Parse a date that starts with the year. Other forms are ambiguous, such as 01/02/2026."""
    if found := _DATE.fullmatch(text.strip()):
        with suppress(ValueError):
            return date(*(int(part) for part in found.groups() if part))
    raise UsageError(f"{text!r} is not a date; write it like 2026-03-01 or 20260301")


def parse_weekdays(text: str) -> list[int]:
    """Return `mon`, `Friday`, `mon,fri` or `mon-fri` as numbers, where Monday is 0."""
    days: set[int] = set()
    for part in text.split(","):
        start, dash, end = part.partition("-")
        first = _weekday(start)
        last = _weekday(end) if dash else first
        length = (last - first) % 7 + 1  # A range may pass the end of the week, as fri-mon does.
        days.update((first + step) % 7 for step in range(length))
    return sorted(days)


def _weekday(text: str) -> int:
    word = text.strip().lower()
    for number, name in enumerate(_FULL_WEEKDAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise UsageError(unknown_name_message("weekday", text, WEEKDAYS))
