"""Converts between instants (seconds since the epoch) and the local time of a time zone.

When the clocks go forward, they skip some local times, which are called the *gap*. When they go back, some
local times happen twice. Python tells the two apart with `fold=0` and `fold=1`.
"""

from bisect import bisect_left
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from dawnline.core.common.cron import parse_cron

_MOST_SPARSE_TIMES = 48  # in one day


def local_time(instant: float, zone: str) -> datetime:
    return datetime.fromtimestamp(instant, ZoneInfo(zone))


def day_of(instant: float, zone: str) -> date:
    return local_time(instant, zone).date()


def clock_on_day(instant: float, day: date, zone: str) -> str:
    """Return the time of day, with an offset such as `+1d` if it is not on that day."""
    moment = local_time(instant, zone)
    days = (moment.date() - day).days
    return f"{moment:%H:%M}" + (f"{days:+}d" if days else "")


def utc_offset(instant: float, zone: str) -> int:
    """Return how many seconds the zone is ahead of UTC at that instant."""
    return int((local_time(instant, zone).utcoffset() or timedelta()).total_seconds())


def is_repeated(moment: datetime) -> bool:
    """Return whether this local time happens twice, because the clocks go back."""
    return moment.replace(fold=0).timestamp() < moment.replace(fold=1).timestamp()


@lru_cache(maxsize=4096)
def time_label(instant: int, zone: str) -> str:
    """Return the shortest text that identifies the instant in its zone."""
    moment = local_time(instant, zone)
    shown = moment if is_repeated(moment) else moment.replace(tzinfo=None)
    return shown.isoformat(timespec="seconds" if moment.second else "minutes")


def clocks_change(zone: str, day: date) -> bool:
    """Return whether the zone's offset from UTC changes during the day."""
    start_and_end = (datetime.combine(day, clock, ZoneInfo(zone)) for clock in (time.min, time.max))
    offsets = {moment.replace(fold=fold).utcoffset() for moment in start_and_end for fold in (0, 1)}
    return len(offsets) > 1


def instants_of(cron: str, zone: str, day: date) -> tuple[int, ...]:
    """Return the expression's times on that day in ascending order. Its rules for days are ignored."""
    is_dense = len(parse_cron(cron).times) > _MOST_SPARSE_TIMES
    return _dense_instants(cron, zone, day) if is_dense else _sparse_instants(cron, zone, day)


def _compute_instants(cron: str, zone: str, day: date) -> tuple[int, ...]:
    parsed = parse_cron(cron)
    midnight = datetime.combine(day, time(), ZoneInfo(zone))
    if not clocks_change(zone, day):
        start = int(midnight.timestamp())
        return tuple(start + seconds for seconds in parsed.times)
    instants: set[int] = set()
    for seconds in parsed.times:
        wall_time = midnight + timedelta(seconds=seconds)
        # An hourly schedule drops the times that the clocks skip, because it runs in the next hour anyway.
        if not (parsed.every_hour and _is_in_gap(wall_time)):
            instants.update(instants_at(wall_time, both_passes=parsed.every_hour))
    return tuple(sorted(instant for instant in instants if day_of(instant, zone) == day))


# A day of minutes takes 60 kB, so only a few such days are kept.
_dense_instants = lru_cache(maxsize=64)(_compute_instants)
_sparse_instants = lru_cache(maxsize=8192)(_compute_instants)


def instants_at(wall_time: datetime, *, both_passes: bool = False) -> tuple[int, ...]:
    """Return when a local time happens.

    A time that the clocks skip happens just after the gap. A time that they repeat happens the first time
    only, unless `both_passes` is set.
    """
    first, second = (int(wall_time.replace(fold=fold).timestamp()) for fold in (0, 1))
    if first <= second:
        return (first, second) if both_passes else (first,)
    # The time is in a gap: the clocks go forward between `second` and `first`. If the gap ends the day, as
    # in Greenland, the instant after the gap has the next business date. Then use the instant before the gap.
    zone = str(wall_time.tzinfo)
    after = _end_of_gap(second, first, zone)
    return (after if day_of(after, zone) == wall_time.date() else after - 1,)


def _is_in_gap(wall_time: datetime) -> bool:
    return wall_time.replace(fold=0).timestamp() > wall_time.replace(fold=1).timestamp()


def _end_of_gap(before: int, after: int, zone: str) -> int:
    """Return the first instant that has the new offset from UTC, by binary search."""
    offset = local_time(after, zone).utcoffset()
    span = range(before, after + 1)
    return span[bisect_left(span, True, key=lambda instant: local_time(instant, zone).utcoffset() == offset)]
