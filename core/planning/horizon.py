"""The days whose instances always exist."""

from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dawnline.core.planning.ids import day_of

DAY = timedelta(days=1)


def horizon(zones: Collection[str], now: float) -> tuple[date, date]:
    """From the earliest today to the latest tomorrow, as edges join equal dates across zones."""
    todays = [day_of(now, zone) for zone in zones]
    return min(todays), max(todays) + DAY


def next_rollover(zones: Collection[str], now: float) -> float:
    return min(
        datetime.combine(day_of(now, zone) + DAY, time(), ZoneInfo(zone)).timestamp() for zone in zones
    )


def days_between(first: date, last: date) -> Iterator[date]:
    return (first + DAY * offset for offset in range((last - first).days + 1))
