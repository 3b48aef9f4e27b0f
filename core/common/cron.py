"""Parses a cron expression into times of day and rules for days. Only this module uses croniter.

croniter is never given a time zone, because it would fire twice in an hour that the clocks repeat.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache

from dawnline.core.common.errors import UsageError

_FIELDS = ("second", "minute", "hour", "day of month", "month", "weekday", "year")
_RANGES = ("0-59", "0-59", "0-23", "1-31 or L", "1-12 or jan-dec", "0-7 or mon-sun", "1970-2099")
_HOUR = _FIELDS.index("hour")
_DAY = _FIELDS.index("day of month")
_WEEKDAY = _FIELDS.index("weekday")
_RANDOM_VALUE = re.compile(r"(?<![a-z])[hr](?![a-z])")  # H or R alone, but not the letters in thu or fri
_EVERY_DAY = "* * * *"


@dataclass(frozen=True, slots=True)
class Cron:
    """Holds a parsed cron expression."""

    times: tuple[int, ...]  # seconds after midnight on the wall clock, ascending
    every_hour: bool  # whether it fires in all 24 hours of the day
    days: tuple[str, ...]  # All these rules must match. Each has the day of month, month, weekday and year.

    def fires_on(self, day: date) -> bool:
        return all(_first_matching_day(rule, day, years=1) == day for rule in self.days)


@lru_cache(maxsize=4096)
def parse_cron(text: str) -> Cron:
    """Parse five fields, or six or seven fields that start with the seconds."""
    fields = _seven_fields(text)
    seconds, minutes, hours, *_ = (_parse_field(text, index, field) for index, field in enumerate(fields))
    days = _day_rules(*fields[3:], is_classic=len(text.split()) == 5)
    if any(_first_matching_day(rule, date(1970, 1, 1), years=130) is None for rule in days):
        raise UsageError(f"the schedule {text!r} can never fire: there is no such day")
    times = (hour * 3600 + minute * 60 + second for hour in hours for minute in minutes for second in seconds)
    return Cron(tuple(times), len(hours) == 24, days)


def _day_rules(day: str, month: str, weekday: str, year: str, *, is_classic: bool) -> tuple[str, ...]:
    """Return the rules that a day must match.

    Normally it is enough to match the day of the month or the weekday. Classic cron needs both if one of the
    two fields starts with `*`. For example, `0 0 */2 * mon` fires only on Mondays that have an odd date.
    """
    rules = [f"{day} {month} {weekday} {year}"]
    if is_classic and "*" not in (day, weekday) and "*" in (day[0], weekday[0]):
        rules = [f"{day} {month} * {year}", f"* * {weekday} *"]
    return tuple(rule for rule in rules if rule != _EVERY_DAY)


def _seven_fields(text: str) -> list[str]:
    """Return all seven fields, spelled so that croniter reads them correctly."""
    fields = text.lower().split()
    if len(fields) == 5:
        fields.insert(0, "0")
    elif len(fields) in (6, 7):
        # DataWorks counts weekdays from 1 (Monday) to 7. So */2 and 1/2 both become 1-7/2.
        weekday = re.sub(r"^\*/", "1/", fields[_WEEKDAY])
        fields[_WEEKDAY] = re.sub(r"^([1-7])/", r"\1-7/", weekday)
    else:
        raise UsageError(f"bad cron {text!r}: it has {len(fields)} fields, not 5 (or 6 or 7, seconds first)")
    # The last Friday of the month is 5L in Quartz, but L5 in croniter.
    fields[_WEEKDAY] = re.sub(r"^([0-7])l$", r"l\1", fields[_WEEKDAY])
    for position in (_DAY, _WEEKDAY):
        if fields[position] == "?":
            fields[position] = "*"
    if len(fields) == 6:
        fields.append("*")  # every year
    return [",".join(map(_collapse_range, field.split(","))) for field in fields]


def _collapse_range(item: str) -> str:
    """Turn a range of one value, such as 03-03, into that value. croniter would read it as every value."""
    ends = re.fullmatch(r"(\w+)-(\w+)(?:/0*[1-9][0-9]*)?", item)
    return ends[1] if ends and ends[1].lstrip("0") == ends[2].lstrip("0") else item


def _parse_field(text: str, position: int, field: str) -> list[int]:
    """Check one field alone, so that an error can name it. Return its values if it is a time field."""
    from croniter import croniter

    fields = ["*"] * len(_FIELDS)
    fields[position] = field
    try:
        if _RANDOM_VALUE.search(field):
            raise ValueError("croniter would pick a random value")
        expanded, _ = croniter.expand(" ".join(fields), second_at_beginning=True)
    except ValueError:
        words = text.split()
        written = words[position - 1] if len(words) == 5 else words[position]
        cause = f"{written!r} is not a valid {_FIELDS[position]} ({_RANGES[position]})"
        raise UsageError(f"bad cron {text!r}: {cause}") from None
    if position > _HOUR:
        return []
    # croniter puts the seconds after the five classic fields.
    index_in_croniter = {"minute": 0, "hour": 1, "second": 5}[_FIELDS[position]]
    values = expanded[index_in_croniter]
    return list(range(24 if position == _HOUR else 60)) if "*" in values else sorted(map(int, values))


@lru_cache(maxsize=4096)
def _first_matching_day(days: str, start: date, years: int) -> date | None:
    """Return the first day from `start` that matches the rule `days`, or None if `years` pass without one."""
    from croniter import CroniterBadDateError, croniter

    midnight = datetime.combine(start, time(), UTC)
    noons = croniter(f"0 0 12 {days}", midnight, second_at_beginning=True, max_years_between_matches=years)
    try:
        return noons.get_next(datetime).date()
    except CroniterBadDateError:
        return None
