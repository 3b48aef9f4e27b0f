"""Cron expressions, as times of day and a rule for days. The only module that knows croniter.

croniter never sees a time zone: it would fire twice in a repeated hour.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache

from dawnline.core.errors import UsageError

_FIELDS = ("second", "minute", "hour", "day of month", "month", "weekday", "year")
_RANGES = ("0-59", "0-59", "0-23", "1-31 or L", "1-12 or jan-dec", "0-7 or mon-sun", "1970-2099")
_WEEKDAY = _FIELDS.index("weekday")
_EVERY_DAY = "* * * *"


@dataclass(frozen=True, slots=True)
class Cron:
    times: tuple[int, ...]  # seconds after midnight on the wall clock, ascending
    every_hour: bool
    days: tuple[str, ...]  # rules that must all hold, each the fields for day of month, month, weekday, year

    def fires_on(self, day: date) -> bool:
        return all(_first_day(rule, day, years=1) == day for rule in self.days)


@lru_cache(maxsize=4096)
def parse_cron(text: str) -> Cron:
    """Five fields, or six or seven with seconds first."""
    fields = _seven_fields(text)
    seconds, minutes, hours, *_ = (_values(text, position, field) for position, field in enumerate(fields))
    days = _day_rules(*fields[3:], is_classic=len(text.split()) == 5)
    if any(_first_day(rule, date(1970, 1, 1), years=130) is None for rule in days):
        raise UsageError(f"the schedule {text!r} can never fire: there is no such day")
    times = (hour * 3600 + minute * 60 + second for hour in hours for minute in minutes for second in seconds)
    return Cron(tuple(times), len(hours) == 24, days)


def _day_rules(day: str, month: str, weekday: str, year: str, *, is_classic: bool) -> tuple[str, ...]:
    """Either the day of the month or the weekday will do, but cron wants both if one starts with `*`."""
    rules = [f"{day} {month} {weekday} {year}"]
    if is_classic and "*" not in (day, weekday) and "*" in (day[0], weekday[0]):
        rules = [f"{day} {month} * {year}", f"* * {weekday} *"]
    return tuple(rule for rule in rules if rule != _EVERY_DAY)


def _seven_fields(text: str) -> list[str]:
    fields = text.lower().split()
    if len(fields) == 5:
        fields.insert(0, "0")
    elif len(fields) in (6, 7):
        # DataWorks counts weekdays from 1 for Monday, which matters where a step has no end.
        weekday = re.sub(r"^\*/", "1/", fields[_WEEKDAY])
        fields[_WEEKDAY] = re.sub(r"^([1-7])/", r"\1-7/", weekday)
    else:
        raise UsageError(f"bad cron {text!r}: it has {len(fields)} fields, not 5 (or 6 or 7, seconds first)")
    fields[_WEEKDAY] = re.sub(r"^([0-7])l$", r"l\1", fields[_WEEKDAY])
    for position in (3, _WEEKDAY):
        fields[position] = "*" if fields[position] == "?" else fields[position]
    return [",".join(map(_narrowed, field.split(","))) for field in [*fields, "*"][:7]]


def _narrowed(item: str) -> str:
    """croniter reads a range of one value, such as 03-03, as every value."""
    ends = re.fullmatch(r"(\w+)-(\w+)(?:/0*[1-9][0-9]*)?", item)
    return ends[1] if ends and ends[1].lstrip("0") == ends[2].lstrip("0") else item


def _values(text: str, position: int, field: str) -> list[int]:
    """Expands one field alone, so that an error can name it. Only the times' values are used."""
    from croniter import croniter

    fields = ["*"] * len(_FIELDS)
    fields[position] = field
    try:
        if re.search(r"(?<![a-z])[hr](?![a-z])", field):
            raise ValueError("croniter would pick a random value")
        expanded, _ = croniter.expand(" ".join(fields), second_at_beginning=True)
    except ValueError:
        written = text.split()[position - (len(text.split()) == 5)]
        name, allowed = _FIELDS[position], _RANGES[position]
        raise UsageError(f"bad cron {text!r}: {written!r} is not a valid {name} ({allowed})") from None
    if position > 2:
        return []
    values = expanded[(5, 0, 1)[position]]  # croniter keeps the seconds after the five classic fields
    return list(range(24 if position == 2 else 60)) if "*" in values else sorted(map(int, values))


@lru_cache(maxsize=4096)
def _first_day(days: str, start: date, years: int) -> date | None:
    from croniter import CroniterBadDateError, croniter

    midnight = datetime.combine(start, time(), UTC)
    noons = croniter(f"0 0 12 {days}", midnight, second_at_beginning=True, max_years_between_matches=years)
    try:
        return noons.get_next(datetime).date()
    except CroniterBadDateError:
        return None
