"""Converts a crontab's five time fields to a schedule with the same times. It follows Vixie cron's rules."""

import re
from typing import NamedTuple

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose
from dawnline.core.config.schedules import MACROS
from dawnline.core.importers.readable_schedules import cron_field, readable_schedule

REBOOT = "@reboot"
_ITEM = re.compile(
    r"(?:\*|(?P<first>[0-9]{1,4}|[a-z]+)(?:-(?P<last>[0-9]{1,4}|[a-z]+))?)"  # *, 5, 1-5 or mon-fri
    r"(?:/(?P<step>[0-9]{1,4}))?"  # /15
)
_MAX_DAYS_BY_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_WEEK = range(7)


class _CronField(NamedTuple):
    name: str
    values: range
    words: str = ""  # the names of the values, in order


_MINUTE = _CronField("minute", range(60))
_HOUR = _CronField("hour", range(24))
_DAY = _CronField("day of month", range(1, 32))
_MONTH = _CronField(
    "month",
    range(1, 13),
    "january february march april may june july august september october november december",
)
_WEEKDAY = _CronField("weekday", range(8), "sunday monday tuesday wednesday thursday friday saturday")
_FIELDS = (_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY)


def schedule_of(written: str) -> str | None:
    """Return the schedule, or None if the job has no time, as with @reboot or February 31."""
    if written.startswith("@"):
        macro = choose("macro", [*MACROS, REBOOT], written)
        if macro == REBOOT:
            return None
        written = MACROS[macro]
    texts = written.lower().split()
    minutes, hours, days, months, weekdays = map(_values, texts, _FIELDS)
    weekdays = {day % 7 for day in weekdays}  # Both 0 and 7 mean Sunday.
    date_exists = min(days) <= max(_MAX_DAYS_BY_MONTH[month - 1] for month in months)
    day = cron_field(days, _DAY.values, starred=False)
    weekday = cron_field(weekdays, _WEEK, starred=False)
    day_has_star = texts[2].startswith("*")
    weekday_has_star = texts[4].startswith("*")
    if not (day_has_star or weekday_has_star):  # Cron runs the job if either of the two fields matches.
        if "*" in (day, weekday):
            day = weekday = "*"
        elif not date_exists:
            day = "*"
    elif not date_exists:
        return None
    elif "*" not in (day, weekday):  # Both fields must match. To say so, one of them must start with *.
        if day_has_star:
            day = _starred(days, _DAY.values)
        else:
            weekday = _starred(weekdays, _WEEK)
    elif day != "*":  # Only the day counts, so a short form such as */2 cannot change the meaning.
        day = cron_field(days, _DAY.values)
    minute = cron_field(minutes, _MINUTE.values)
    hour = cron_field(hours, _HOUR.values)
    return readable_schedule(f"{minute} {hour} {day} {cron_field(months, _MONTH.values)} {weekday}")


def _starred(values: set[int], all_values: range) -> str:
    """Spell the values as a field that starts with a star, such as `*/10,5`."""
    step = next(step for step in range(2, len(all_values) + 1) if values.issuperset(all_values[::step]))
    return ",".join([f"*/{step}", *map(str, sorted(values.difference(all_values[::step])))])


def _values(text: str, field: _CronField) -> set[int]:
    """Return the numbers that one field means: `1-3,10` gives {1, 2, 3, 10}."""
    values: set[int] = set()
    for item in text.split(","):
        found = _ITEM.fullmatch(item)
        if not found or not int(found["step"] or 1):
            raise _invalid(item or text, field)
        first = field.values[0]
        last = field.values[-1]
        if found["first"]:
            first = _number(found["first"], field)
            if found["last"]:
                last = _number(found["last"], field)
            elif not found["step"]:
                last = first
        if field is _WEEKDAY and first > 0 and last == 0:  # as in fri-sun
            last = 7
        if first > last:
            raise UsageError(
                f"the {field.name} range {item!r} runs backwards, and versions of cron disagree about it;"
                f" write it as {first}-{field.values[-1]},{field.values[0]}-{last}"
            )
        values.update(range(first, last + 1, int(found["step"] or 1)))
    return values


def _number(word: str, field: _CronField) -> int:
    if word.isdigit() and int(word) in field.values:
        return int(word)
    for number, name in enumerate(field.words.split(), field.values[0]):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise _invalid(word, field)


def _invalid(text: str, field: _CronField) -> UsageError:
    shown = repr(text) if re.fullmatch(r"[^=]{1,12}", text) else "this"  # a stray line may hold a secret
    return UsageError(f"{shown} is not a valid {field.name} ({field.values[0]}-{field.values[-1]})")
