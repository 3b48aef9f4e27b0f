"""A crontab's five fields, read by the rules of Vixie cron, as a schedule that fires at the same times."""

import re
from typing import NamedTuple

from dawnline.core.errors import UsageError
from dawnline.core.project.importers.friendly import cron_field, friendly_schedule
from dawnline.core.project.names import choose
from dawnline.core.project.schedules import MACROS

REBOOT = "@reboot"
_ITEM = re.compile(r"(?:\*|([0-9]{1,4}|[a-z]+)(?:-([0-9]{1,4}|[a-z]+))?)(?:/([0-9]{1,4}))?")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_WEEK = range(7)


class _Field(NamedTuple):
    name: str
    values: range
    words: str = ""


_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY = _FIELDS = (
    _Field("minute", range(60)),
    _Field("hour", range(24)),
    _Field("day of month", range(1, 32)),
    _Field(
        "month",
        range(1, 13),
        "january february march april may june july august september october november december",
    ),
    _Field("weekday", range(8), "sunday monday tuesday wednesday thursday friday saturday"),
)


def schedule_of(written: str) -> str | None:
    """None if cron would never fire it at a time: @reboot, or February 31."""
    if written.startswith("@"):
        macro = choose("macro", [*MACROS, REBOOT], written)
        if macro == REBOOT:
            return None
        written = MACROS[macro]
    texts = written.lower().split()
    minutes, hours, days, months, weekdays = map(_values, texts, _FIELDS)
    weekdays = {day % 7 for day in weekdays}
    is_possible = min(days) <= max(_LONGEST_MONTHS[month - 1] for month in months)
    day, weekday = cron_field(days, _DAY.values, starred=False), cron_field(weekdays, _WEEK, starred=False)
    if "*" not in (texts[2][0], texts[4][0]):  # either field will do
        if "*" in (day, weekday):
            day = weekday = "*"
        elif not is_possible:
            day = "*"
    elif not is_possible:
        return None
    elif "*" not in (day, weekday):  # both must hold, which only a leading * can say
        if texts[2][0] == "*":
            day = _starred(days, _DAY.values)
        else:
            weekday = _starred(weekdays, _WEEK)
    elif day != "*":
        day = cron_field(days, _DAY.values)
    minute, hour = cron_field(minutes, _MINUTE.values), cron_field(hours, _HOUR.values)
    return friendly_schedule(f"{minute} {hour} {day} {cron_field(months, _MONTH.values)} {weekday}")


def _starred(values: set[int], whole: range) -> str:
    step = next(step for step in range(2, len(whole) + 1) if values.issuperset(whole[::step]))
    return ",".join([f"*/{step}", *map(str, sorted(values.difference(whole[::step])))])


def _values(text: str, field: _Field) -> set[int]:
    values: set[int] = set()
    for item in text.split(","):
        found = _ITEM.fullmatch(item)
        if not found or not int(found[3] or 1):
            raise _bad(item or text, field)
        first, last = field.values[0], field.values[-1]
        if found[1]:
            first = _number(found[1], field)
            last = _number(found[2], field) if found[2] else last if found[3] else first
        if field is _WEEKDAY and first and not last:
            last = 7
        if first > last:
            raise UsageError(
                f"the {field.name} range {item!r} runs backwards, which crons read differently;"
                f" write it as {first}-{field.values[-1]},{field.values[0]}-{last}"
            )
        values.update(range(first, last + 1, int(found[3] or 1)))
    return values


def _number(word: str, field: _Field) -> int:
    if word.isdigit() and int(word) in field.values:
        return int(word)
    for number, name in enumerate(field.words.split(), field.values[0]):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise _bad(word, field)


def _bad(text: str, field: _Field) -> UsageError:
    shown = repr(text) if re.fullmatch(r"[^=]{1,12}", text) else "this"  # a stray line may hold a secret
    return UsageError(f"{shown} is not a valid {field.name} ({field.values[0]}-{field.values[-1]})")
