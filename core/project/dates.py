"""Dates and weekdays as people write them."""

import re
from contextlib import suppress
from datetime import date

from dawnline.core.errors import UsageError
from dawnline.core.project.names import unknown

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FULL_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)|(\d{4})(\d\d)(\d\d)")


def parse_date(text: str) -> date:
    """Only forms that begin with the year: 01/02/2026 means two different days."""
    if found := _DATE.fullmatch(text.strip()):
        with suppress(ValueError):
            return date(*(int(part) for part in found.groups() if part))
    raise UsageError(f"{text!r} is not a date; write it like 2026-03-01 or 20260301")


def parse_weekdays(text: str) -> list[int]:
    """`mon`, `Friday`, `mon,fri` or `mon-fri`, as numbers from 0 for Monday."""
    days: set[int] = set()
    for part in text.split(","):
        start, dash, end = part.partition("-")
        first = _weekday(start)
        last = _weekday(end) if dash else first
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return sorted(days)


def _weekday(text: str) -> int:
    word = text.strip().lower()
    for number, name in enumerate(_FULL_WEEKDAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise UsageError(unknown("weekday", text, WEEKDAYS))
