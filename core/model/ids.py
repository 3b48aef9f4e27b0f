"""Writes the ids of instances, and parses the instances, days and times that people type."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dawnline.core.common.dates import parse_date
from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import local_time, time_label

_RELATIVE_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_YEARS = range(1900, 3000)
_TIME = re.compile(r"([0-3]?[0-9]|4[0-7]):([0-5][0-9])(?::([0-5][0-9]))?")  # from 0:00 to 47:59:59
_RUN = re.compile(r"run-([0-9]{1,9})", re.IGNORECASE)
_ITEM_ID = re.compile(r"([^@]+@[^\[]+)\[(.+)\]", re.DOTALL)


@dataclass(frozen=True, slots=True)
class InstanceReference:
    """Holds what a user typed: `node`, `node@DAY` or a full id. `node` matches all the node's instances."""

    node: str
    day: date | None = None
    clock: time | None = None
    run: int | None = None  # for the id of a triggered instance

    def matches(self, scheduled: int, zone: str) -> bool:
        moment = local_time(scheduled, zone)
        if self.clock is None:
            return self.day in (None, moment.date())
        return (
            moment.date() == self.day
            and moment.time() == self.clock.replace(tzinfo=None)
            and self.clock.utcoffset() in (None, moment.utcoffset())
        )


def instance_id(node: str, scheduled: int, zone: str) -> str:
    """Return the id that people see, such as `load@2026-03-01T02:00`."""
    return f"{node}@{time_label(scheduled, zone)}"


def triggered_id(node: str, run: int) -> str:
    """Return the id of a triggered instance, such as `load@run-42`."""
    return f"{node}@run-{run}"


def item_id(loop_id: str, item: str) -> str:
    """Return the id of a loop's item, such as `export@2026-03-01T02:00[eu]`."""
    return f"{loop_id}[{item}]"


def split_item_id(text: str) -> tuple[str, str | None]:
    """Return the id of the loop and the item's value. The value is None if the text names no item."""
    found = _ITEM_ID.fullmatch(text.strip())
    return (found[1], found[2]) if found else (text, None)


def business_date(day: date) -> date:
    return day - timedelta(days=1)


def parse_day(text: str) -> date:
    day = parse_date(text)
    if day.year not in _YEARS:
        raise UsageError(f"{text!r} is not in the years {_YEARS[0]} to {_YEARS[-1]}")
    return day


def parse_relative_day(text: str, today: date) -> date:
    """Parse a date, or one of the words `yesterday`, `today` and `tomorrow`."""
    offset = _RELATIVE_DAYS.get(text.strip().lower())
    return parse_day(text) if offset is None else today + timedelta(days=offset)


def parse_moment(text: str, day: date, zone: str) -> float:
    """Parse a time on `day`, up to 47:59, or a date and time. Without an offset, it is in `zone`."""
    try:
        if clock := _TIME.fullmatch(text.strip()):
            hours, minutes, seconds = (int(part or 0) for part in clock.groups())
            moment = datetime.combine(day, time()) + timedelta(hours=hours, minutes=minutes, seconds=seconds)
        else:
            moment = datetime.fromisoformat(text.strip().upper())
            parse_day(moment.date().isoformat())  # This refuses a year that is out of range.
    except ValueError:
        raise UsageError(f"{text!r} is not a time; write it like 03:00 or 2026-03-01T03:00") from None
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp()


def parse_reference(text: str) -> InstanceReference:
    node, at, when = text.strip().partition("@")
    malformed = f"{text!r} is not an instance; write it like node@2026-03-01T02:00, node@2026-03-01 or node"
    if not node or (at and not when):
        raise UsageError(malformed)
    if not at:
        return InstanceReference(node)
    if run := _RUN.fullmatch(when):
        return InstanceReference(node, run=int(run[1]))
    day_text, *clock_text = re.split(r"(?<=\d)[Tt ]", when, maxsplit=1)
    try:
        day = parse_day(day_text)
        clock = time.fromisoformat(_padded(clock_text[0].upper())) if clock_text else None
        return InstanceReference(node, day, clock)
    except ValueError:
        raise UsageError(malformed) from None


def _padded(clock: str) -> str:
    """Add a zero before a one-digit hour, so that "2:00" becomes "02:00"."""
    return f"0{clock}" if clock[1:2] == ":" else clock
