"""Parses committed times and quiet hours into seconds after midnight."""

import re

from dawnline.core.common.errors import UsageError

HOUR = 3600
LAST_HOUR = 47  # A time may be as late as 47:59, which is on the next day.
_DAY = 24 * HOUR
_TIME = re.compile(r"([0-9]{0,2}):([0-9]{2})(?::([0-9]{2}))?")  # 06:00, 06:00:30 or :40
_SPAN = re.compile(r"([0-9][0-9:]+)\s*[-–]\s*([0-9][0-9:]+)")  # 23:00-07:00


def is_within_hour(text: str) -> bool:
    """Return whether the time has no hour, like `:40`."""
    return text.strip().startswith(":")


def parse_time(text: str) -> int:
    """Parse a time up to 47:59, which is on the next day. `:40` counts from the start of an hour."""
    found = _TIME.fullmatch(text.strip())
    if found is None:
        raise UsageError(f"{text!r} is not a time; write it like 06:00, or :40 for every hour")
    hours, minutes, seconds = (int(part or 0) for part in found.groups())
    if minutes > 59 or seconds > 59:
        raise UsageError(f"{text!r} is not a time; minutes and seconds go up to 59")
    if hours > LAST_HOUR:
        raise UsageError(f"{text!r} is too late; the latest is 47:59, on the next day")
    return hours * HOUR + minutes * 60 + seconds


def parse_hour(text: str) -> int:
    """Parse a whole hour, such as 2 or 02:00."""
    found = re.fullmatch("([0-9]{1,2})(?::00)?", text.strip())
    if found is None or int(found[1]) > 23:
        raise UsageError(f"{text!r} is not an hour from 0 to 23")
    return int(found[1])


def parse_quiet_hours(text: str) -> tuple[int, int] | None:
    """Return the start and the end of a span such as 23:00-07:00, or None for `none`."""
    if text.strip().lower() == "none":
        return None
    found = _SPAN.fullmatch(text.strip())
    if found is None or not all(map(_TIME.fullmatch, found.groups())):
        raise UsageError("write them like 23:00-07:00, or none")
    start, end = map(parse_time, found.groups())
    if max(start, end) > _DAY:
        raise UsageError("the latest time is 24:00; past midnight, write them like 23:00-07:00")
    if start % _DAY == end % _DAY:
        raise UsageError(
            "they begin when they end, so no alert could be sent; for no quiet hours, write none"
        )
    return start % _DAY, end % _DAY
