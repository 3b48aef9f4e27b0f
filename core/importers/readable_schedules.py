"""Formats imported schedules and durations in their most readable form that means exactly the same."""

import re
from collections.abc import Collection
from itertools import groupby

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.dates import WEEKDAYS

_NUMBERS = re.compile(r"[0-9]+(?:,[0-9]+)*")  # 1 or 1,15


def readable_schedule(cron: str) -> str:
    """Return a form such as `daily 02:00`, or else the cron itself. Raise UsageError if it is invalid."""
    times = parse_cron(cron).times
    fields = cron.lower().replace("?", "*").split()
    day_fields = fields[2:] if len(fields) == 5 else fields[3:]
    day, month, weekday, year = [*day_fields, "*"][:4]  # The year is optional.
    if (month, year) != ("*", "*"):
        return cron
    if day == weekday == "*":
        return _every_day(times) or cron
    if len(times) == 1 and day == "*" and (names := _weekday_names(weekday)):
        return f"weekly {names} {_time_text(times[0])}"
    # The days must be numbers, or `l` for the last day of the month.
    if len(times) == 1 and weekday == "*" and _NUMBERS.fullmatch(day.replace("l", "0")):
        days = ("last" if each == "l" else each.lstrip("0") for each in day.split(","))
        return f"monthly {','.join(days)} {_time_text(times[0])}"
    return cron


def cron_field(values: Collection[int], all_values: range, *, starred: bool = True) -> str:
    """Return the shortest usual spelling of a cron field: {1, 2, 3, 10} gives `1-3,10`.

    `starred` allows the form `*/15`. In the day and weekday fields, a leading `*` changes the meaning.
    """
    ordered = sorted(values)
    if ordered == list(all_values):
        return "*"
    step = ordered[1] - ordered[0] if len(ordered) > 2 else 0
    if step > 1 and starred and ordered == list(all_values[::step]):
        return f"*/{step}"
    if step > 1 and len(ordered) > 4 and ordered == list(range(ordered[0], ordered[-1] + 1, step)):
        return f"{ordered[0]}-{ordered[-1]}/{step}"
    # In a run of consecutive numbers, each number minus its position is the same.
    groups = groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    runs = ([value for _, value in group] for _, group in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)


def exact_duration(seconds: float) -> str:
    """Format a duration to the millisecond: 5400 gives `1h30m`."""
    parts = []
    rest = round(seconds * 1000)
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        amount, rest = divmod(rest, size)
        if amount:
            parts.append(f"{amount}{unit}")
    return "".join(parts) or "0s"


def _every_day(times: tuple[int, ...]) -> str | None:
    """Return `daily`, `hourly` or `every` for these times of day, or None if none of those fits."""
    if len(times) == 1:
        return f"daily {_time_text(times[0])}"
    step = times[1] - times[0]
    if times != tuple(range(times[0], 86400, step)) or times[0] >= step:
        return None
    if step == 3600:
        return f"hourly {_time_text(times[0])[2:]}" if times[0] else "hourly"
    is_valid_interval = step % 3600 == 0 or (step % 60 == 0 and 3600 % step == 0) or 60 % step == 0
    return f"every {exact_duration(step)}" if is_valid_interval and not times[0] else None


def _weekday_names(field: str) -> str | None:
    """Return the field as names. In both kinds of cron, 1 is Monday, and Sunday is 0 or 7."""
    if field == "1-5":
        return "mon-fri"
    if all(each in WEEKDAYS for each in field.split(",")):
        return field
    if not _NUMBERS.fullmatch(field):
        return None
    return ",".join(WEEKDAYS[day] for day in sorted({(int(each) - 1) % 7 for each in field.split(",")}))


def _time_text(seconds: int) -> str:
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
    return f"{text}:{seconds % 60:02}" if seconds % 60 else text
