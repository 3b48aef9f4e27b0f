"""Lengths of time as people write them: 90s, 5m, 1h30m, 2d."""

import re

from dawnline.core.errors import UsageError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*(ms|[dhms])\s*")
_LONGEST_DAYS = 3660  # keeps every sum of a time and a duration within the calendar


def parse_duration(text: str) -> float:
    written = text.strip().lower()
    if written == "0":
        return 0.0
    if not written or _PART.sub("", written):
        raise UsageError(f"{text!r} is not a duration; write it with a unit, like 90s, 5m, 1h30m or 2d")
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(written))
    if seconds > _LONGEST_DAYS * _UNITS["d"]:
        raise UsageError(f"{text!r} is too long; the most is {_LONGEST_DAYS}d")
    return seconds


def parse_offset(text: str) -> int:
    """A duration with a sign, in whole seconds."""
    written = text.strip()
    if written.startswith("-"):
        return -round(parse_duration(written[1:]))
    return round(parse_duration(written.removeprefix("+")))


def format_duration(seconds: float) -> str:
    """At most two units, so that it fits a narrow column: 0.4s, 12s, 5m, 1h30m."""
    if seconds < 0:
        return "-" + format_duration(-seconds)
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"
    whole = round(seconds)
    for large, small in ("dh", "hm", "ms"):
        count, rest = divmod(whole, int(_UNITS[large]))
        if count:
            rest //= int(_UNITS[small])
            return f"{count}{large}{rest}{small}" if rest else f"{count}{large}"
    return f"{whole}s"
