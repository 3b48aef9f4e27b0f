"""Parses a schedule such as `daily 02:00` into the cron expression that it means."""

import re
import unicodedata
import zlib
from functools import lru_cache

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.dates import WEEKDAYS, parse_weekdays
from dawnline.core.common.durations import parse_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose, fold
from dawnline.core.model.definitions import Schedule

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_EXAMPLES = {
    "daily": "daily 13:00",
    "hourly": "hourly :15",
    "every": "every 15m",
    "weekly": "weekly mon,fri 03:00",
    "monthly": "monthly 1,last 03:00",
    "manual": "manual",
}
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")  # 13:00 or 13:00:30
_MINUTE = re.compile(r":([0-5][0-9])(?::([0-5][0-9]))?")  # :15 or :15:30


def parse_schedule(text: str, node: str) -> Schedule:
    """Parse a node's schedule.

    If the schedule has no time, a hash of the node's name picks a minute from 00:00 to 00:29, so that not
    all nodes start at once.
    """
    plain = unicodedata.normalize("NFKC", text)  # full-width digits, colons and commas
    return _parse(" ".join(plain.split()), zlib.crc32(fold(node).encode()) % 30)


@lru_cache(maxsize=4096)
def _parse(text: str, default_minute: int) -> Schedule:
    if text.startswith("@"):
        macro = choose("schedule", MACROS, text)
        return Schedule(macro, MACROS[macro])
    if _TIME.fullmatch(text):
        raise UsageError(f"bad schedule {text!r}; did you mean 'daily {text}'?")
    if not text[:1].isalpha():
        parse_cron(text)
        return Schedule(text, text)
    form, *words = re.sub(r" ?, ?", ",", text.lower()).split()  # "mon, fri" becomes one word.
    default_time = f"00:{default_minute:02}"
    match choose("schedule", _EXAMPLES, form), words:
        case "manual", []:
            return Schedule("manual", None)
        case "hourly", []:
            return Schedule("hourly", _cron("0", "0", "*"))
        case "hourly", [minute] if found := _MINUTE.fullmatch(minute):
            return Schedule(f"hourly {minute}", _cron(found[2] or "0", found[1], "*"))
        case "every", [_, *_]:
            return Schedule(f"every {''.join(words)}", _every(text, parse_duration("".join(words))))
        case "daily", [] | [_]:
            return _at_time("daily", words[0] if words else default_time)
        case "weekly", [days, *times] if len(times) < 2 and ":" not in days:
            numbers = parse_weekdays(days)
            names = ",".join(WEEKDAYS[number] for number in numbers)
            return _at_time(f"weekly {names}", times[0] if times else default_time, weekdays=tuple(numbers))
        case "monthly", [days, *times] if len(times) < 2 and ":" not in days:
            field = ",".join(_day_of_month(text, day) for day in days.split(","))
            return _at_time(f"monthly {days}", times[0] if times else default_time, days=field)
    raise UsageError(f"bad schedule {text!r}; write it like {_EXAMPLES[form]!r}")


def _at_time(form: str, time_text: str, days: str = "*", weekdays: tuple[int, ...] = ()) -> Schedule:
    """Return a schedule that runs once a day. `form` is its text without the time, such as `weekly mon`."""
    found = _TIME.fullmatch(time_text)
    if not found:
        raise UsageError(f"bad schedule: {time_text!r} is not a time of day from 00:00 to 23:59")
    hour, minute, second = found.groups("00")
    clock = f"{hour:0>2}:{minute}" + (f":{second}" if int(second) else "")
    return Schedule(f"{form} {clock}", _cron(second, minute, hour, days, weekdays))


def _day_of_month(text: str, day: str) -> str:
    if day == "last":
        return "L"
    if re.fullmatch(r"0?[1-9]|[12][0-9]|3[01]", day):
        return str(int(day))
    raise UsageError(f"bad schedule {text!r}: {day!r} is not a day of the month (1-31 or last)")


def _every(text: str, seconds: float) -> str:
    """Return the cron expression for an interval. `text` is the schedule as written, for the message."""

    def step(unit: int) -> str:
        return "*" if seconds == unit else f"*/{int(seconds // unit)}"

    if seconds == 86400:
        return "0 0 * * *"
    if 0 < seconds < 86400 and seconds % 3600 == 0:
        return f"0 {step(3600)} * * *"
    if seconds and seconds % 60 == 0 and 3600 % seconds == 0:
        return f"{step(60)} * * * *"
    if seconds and seconds % 1 == 0 and 60 % seconds == 0:
        return f"{step(1)} * * * * ?"
    raise UsageError(
        f"bad schedule {text!r}: the interval must divide an hour evenly (5m, 20m) or be whole hours "
        "up to 24h; for any other interval, use cron"
    )


def _cron(second: str, minute: str, hour: str, days: str = "*", weekdays: tuple[int, ...] = ()) -> str:
    """Return a cron expression with five fields, or with six if `second` is not 0.

    Monday is 0 in `weekdays`, but 1 in cron. Sunday is written as 0 in five fields, and as 7 in six.
    """
    if not int(second):
        weekday = ",".join(str((number + 1) % 7) for number in weekdays) or "*"
        return f"{int(minute)} {hour if hour == '*' else int(hour)} {days} * {weekday}"
    weekday = ",".join(str(number + 1) for number in weekdays) or "?"
    if hour != "*":
        hour = hour.zfill(2)
    return f"{second} {minute} {hour} {'?' if weekdays else days} * {weekday}"
