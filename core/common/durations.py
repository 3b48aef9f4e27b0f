"""Parses and formats durations as people write them: 90s, 5m, 1h30m, 2d."""

import re

from dawnline.core.common.errors import UsageError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*(ms|[dhms])\s*")  # 30m or 1.5h
_LONGEST_DAYS = 3660  # This keeps the sum of any time and any duration within the calendar.


def parse_duration(text: str) -> float:
    written = text.strip().lower()
    if written == "0":
        return 0.0
    other_text = _PART.sub("", written)
    if not written or other_text:
        raise UsageError(f"{text!r} is not a duration; write it with a unit, like 90s, 5m, 1h30m or 2d")
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(written))
    if seconds > _LONGEST_DAYS * _UNITS["d"]:
        raise UsageError(f"{text!r} is too long; the maximum is {_LONGEST_DAYS}d")
    return seconds


def parse_offset(text: str) -> int:
    """Parse a duration that may have a sign, and return whole seconds."""
    written = text.strip()
    if written.startswith("-"):
        return -round(parse_duration(written[1:]))
    return round(parse_duration(written.removeprefix("+")))


def format_duration(seconds: float) -> str:
    """Format with at most two units, so that it fits a narrow column: 0.4s, 12s, 5m, 1h30m."""
    if seconds < 0:
        return "-" + format_duration(-seconds)
    if seconds < 9.95:  # A larger value rounds to 10s or more, which needs no decimal.
        return f"{round(seconds, 1):g}s"
    whole_seconds = round(seconds)
    for unit, next_unit in (("d", "h"), ("h", "m"), ("m", "s")):
        count, seconds_left = divmod(whole_seconds, int(_UNITS[unit]))
        if count:
            next_count = seconds_left // int(_UNITS[next_unit])
            return f"{count}{unit}{next_count}{next_unit}" if next_count else f"{count}{unit}"
    return f"{whole_seconds}s"


def format_whole_minutes(seconds: float) -> str:
    """Format a duration, rounded down to whole minutes if it is a minute or longer."""
    return format_duration(seconds if seconds < 60 else seconds // 60 * 60)
