"""Parses the times of pauses: weekly maintenance windows, and the value of `--until`."""

import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from dawnline.core.common.dates import parse_date, parse_weekdays
from dawnline.core.common.durations import parse_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import day_of, instants_at, local_time
from dawnline.core.common.times_of_day import parse_time

_DAY = 86400
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?"  # 04:00 or 04:00:30
# sun 02:00-04:00, or fri 22:00-mon 04:00
_WINDOW = re.compile(rf"([a-z][a-z, -]*?) ({_CLOCK}) ?- ?(?:([a-z]+) )?({_CLOCK})")
# 04:00, 2026-03-01 04:00, or 2026-03-01T04:00+08:00
_MOMENT = re.compile(rf"(?:([0-9][0-9/-]+)(?:t| +))?({_CLOCK})(?:\.[0-9]+)? ?(z|[+-][0-9]{{2}}:[0-9]{{2}})?")
_LONGEST_PAUSE_DAYS = 3660


def parse_window(text: str) -> tuple[tuple[int, ...], int, int]:
    """Return the weekdays on which a window begins, and its start and end in seconds after that midnight."""
    found = _WINDOW.fullmatch(" ".join(text.lower().replace("–", "-").split()))
    if found is None:
        examples = '"sun 02:00-04:00", "sat,sun 23:00-01:00" or "daily 03:00-03:30"'
        raise UsageError(f"{text!r} is not a window; write it in quotes, like {examples}")
    days, start_text, end_day, end_text = found.groups()
    weekdays = list(range(7)) if days == "daily" else parse_weekdays(days)
    start = _seconds_of_day(start_text)
    end = _seconds_of_day(end_text, may_be_midnight=True)
    if end_day and len(weekdays) > 1:
        raise UsageError(f"{text!r} names the day on which it ends, so it must begin on one day")
    if end_day:
        end += (parse_weekdays(end_day)[0] - weekdays[0]) % 7 * _DAY
    if end == start:
        raise UsageError(f"{text!r} ends when it begins; for a whole day, write 00:00-24:00")
    if end < start and end_day:
        raise UsageError(f"{text!r} ends before it begins")
    return tuple(weekdays), start, end if end > start else end + _DAY


def parse_until(text: str, now: float, zone: str) -> float:
    """Parse the end of a pause: the next 04:00, a date with a time, or a duration such as 2h."""
    written = text.strip().lower()
    if found := _MOMENT.fullmatch(written):
        until = _instant(*found.groups(), now=now, zone=zone)
    elif re.fullmatch(r"\+?([0-9.]+ ?(ms|[dhms]) ?)+", written):
        until = now + parse_duration(written.removeprefix("+"))
    else:
        raise UsageError(f"{text!r} is not a time; write it like 04:00, '2026-03-01 04:00' or 2h")
    if until <= now:
        raise UsageError(
            f"{text!r} is in the past; it is now {local_time(now, zone):%Y-%m-%d %H:%M} ({zone})"
        )
    if until > now + _LONGEST_PAUSE_DAYS * _DAY:
        raise UsageError(f"{text!r} is too far ahead; for a pause with no end, give no time")
    return until


def _instant(day: str | None, clock: str, offset: str | None, *, now: float, zone: str) -> float:
    """Return the first instant after `now` with this local time. If the day is over, return its last."""
    after_midnight = timedelta(seconds=_seconds_of_day(clock, may_be_midnight=True))
    today = day_of(now, zone)
    days = [parse_date(day)] if day else [today + timedelta(days=ahead) for ahead in (-1, 0, 1, 2)]
    try:
        time_zone = time.fromisoformat(f"00:00{offset.upper()}").tzinfo if offset else ZoneInfo(zone)
        wall_times = [datetime.combine(each, time(), time_zone) + after_midnight for each in days]
        instants = [instant for each in wall_times for instant in instants_at(each, both_passes=True)]
    except (ValueError, OverflowError):
        raise UsageError(
            "that date or offset is out of range; write it like 2026-03-01T04:00+08:00"
        ) from None
    return next((instant for instant in instants if instant > now), instants[-1])


def _seconds_of_day(text: str, *, may_be_midnight: bool = False) -> int:
    """Parse a time of day. With `may_be_midnight`, 24:00 is the end of the day."""
    is_end_of_day = may_be_midnight and text in ("24:00", "24:00:00")
    if int(text.partition(":")[0]) > 23 and not is_end_of_day:
        raise UsageError(f"{text!r} is not a time of day; hours go up to 23")
    return parse_time(text)
