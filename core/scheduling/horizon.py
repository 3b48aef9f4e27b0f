"""Computes the range of days whose instances are always stored."""

from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dawnline.core.common.time_zones import day_of

DAY = timedelta(days=1)


def horizon(zones: Collection[str], now: float) -> tuple[date, date]:
    """Return today in the zone that is furthest behind, and tomorrow in the zone that is furthest ahead.

    An edge joins instances of the same date even across zones, so every zone needs all of these days.
    """
    todays = [day_of(now, zone) for zone in zones]
    return min(todays), max(todays) + DAY


def next_rollover(zones: Collection[str], now: float) -> float:
    """Return the next midnight in any of the zones."""
    return min(
        datetime.combine(day_of(now, zone) + DAY, time(), ZoneInfo(zone)).timestamp() for zone in zones
    )


def days_between(first: date, last: date) -> Iterator[date]:
    """Yield each day from `first` to `last`, both included."""
    return (first + DAY * offset for offset in range((last - first).days + 1))
