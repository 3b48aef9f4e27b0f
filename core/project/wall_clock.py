"""Between instants and what the clock on the wall shows in a zone."""

from bisect import bisect_left
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from dawnline.core.project.cron import parse_cron


def local_time(instant: float, zone: str) -> datetime:
    return datetime.fromtimestamp(instant, ZoneInfo(zone))


def day_of(instant: float, zone: str) -> date:
    return local_time(instant, zone).date()


def utc_offset(instant: float, zone: str) -> int:
    """Return how many seconds the zone is ahead of UTC at that instant."""
    return int((local_time(instant, zone).utcoffset() or timedelta()).total_seconds())


def is_repeated(moment: datetime) -> bool:
    """Whether the wall clock shows this time twice, as the clocks go back."""
    return moment.replace(fold=0).timestamp() < moment.replace(fold=1).timestamp()


@lru_cache(maxsize=4096)
def time_label(instant: int, zone: str) -> str:
    """The shortest text that names the instant in its zone."""
    moment = local_time(instant, zone)
    shown = moment if is_repeated(moment) else moment.replace(tzinfo=None)
    return shown.isoformat(timespec="seconds" if moment.second else "minutes")


def clocks_change(zone: str, day: date) -> bool:
    ends = (datetime.combine(day, clock, ZoneInfo(zone)) for clock in (time.min, time.max))
    return len({end.replace(fold=fold).utcoffset() for end in ends for fold in (0, 1)}) > 1


@lru_cache(maxsize=8192)
def instants_of(cron: str, zone: str, day: date) -> tuple[int, ...]:
    """The expression's times of day on that day, ascending, whether or not it fires on that day."""
    parsed = parse_cron(cron)
    midnight = datetime.combine(day, time(), ZoneInfo(zone))
    if not clocks_change(zone, day):
        start = int(midnight.timestamp())
        return tuple(start + seconds for seconds in parsed.times)
    instants: set[int] = set()
    for seconds in parsed.times:
        wall = midnight + timedelta(seconds=seconds)
        if not (parsed.every_hour and _is_in_gap(wall)):
            instants.update(instants_at(wall, both_passes=parsed.every_hour))
    return tuple(sorted(instant for instant in instants if day_of(instant, zone) == day))


def instants_at(wall: datetime, *, both_passes: bool = False) -> tuple[int, ...]:
    """Return when a wall-clock time happens: just after a gap, or on the first pass of a repeated hour."""
    first, second = (int(wall.replace(fold=fold).timestamp()) for fold in (0, 1))
    if first <= second:
        return (first, second) if both_passes else (first,)
    # In a gap the two readings straddle the change. Where the gap ends the day, as in
    # Greenland, the instant after it would have the next day's business date.
    zone = str(wall.tzinfo)
    after = _end_of_gap(second, first, zone)
    return (after if day_of(after, zone) == wall.date() else after - 1,)


def _is_in_gap(wall: datetime) -> bool:
    return wall.replace(fold=0).timestamp() > wall.replace(fold=1).timestamp()


def _end_of_gap(before: int, after: int, zone: str) -> int:
    offset = local_time(after, zone).utcoffset()
    span = range(before, after + 1)
    return span[bisect_left(span, True, key=lambda instant: local_time(instant, zone).utcoffset() == offset)]
