"""Finds the parent instances that an edge with `from` and `to` waits for, also when clocks change.

For example, with `from: -3h` and `to: -1h`, a child at 06:00 waits for the parents from 03:00 to 05:00.
The offsets are measured on the child's wall clock. For a child that runs in all 24 hours, they are elapsed
time instead, except for an offset of whole days.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.time_zones import day_of, instants_at, local_time, utc_offset
from dawnline.core.model.definitions import Node
from dawnline.core.scheduling.timetable import DayTimes, Timetable, cron_of

DAY_SECONDS = 86400

Offsets = tuple[int, int]  # `from` and `to`, in seconds after the child's scheduled time
Span = tuple[int, int]  # the first and the last instant of a range


def in_range(
    timetable: Timetable, child: Node, times: DayTimes, parent: Node, offsets: Offsets
) -> list[Sequence[int]]:
    """Return the parent's instants for each of the child's instances on one day."""
    if not times.instants:
        return []
    if _is_near_clock_change(times, offsets, {child.timezone, parent.timezone}):
        spans = _spans_near_clock_change(timetable, child, times, parent, offsets)
    else:
        spans = [(instant + offsets[0], instant + offsets[1]) for instant in times.instants]
    first = day_of(min(start for start, _ in spans), parent.timezone)
    last = day_of(max(end for _, end in spans), parent.timezone)
    days = (first + timedelta(days=count) for count in range((last - first).days + 1))
    instants = sorted({instant for day in days for instant in timetable.times(parent.name, day).instants})
    return [instants[bisect_left(instants, start) : bisect_right(instants, end)] for start, end in spans]


def matched_times(child: Node, parent: Node, offsets: Offsets, instant: int) -> int:
    """Count how many of the parent's times of day lie in some range of the child, if no clock changes.

    This assumes that both zones keep the UTC offsets that they have at `instant`.
    """
    shift = utc_offset(instant, child.timezone) - utc_offset(instant, parent.timezone)
    return _matched_times(cron_of(child), cron_of(parent), offsets, shift)


@lru_cache(maxsize=4096)
def _matched_times(child_cron: str, parent_cron: str, offsets: Offsets, shift: int) -> int:
    start, end = offsets
    starts = sorted((seconds + start) % DAY_SECONDS for seconds in parse_cron(child_cron).times)
    matched = 0
    for seconds in parse_cron(parent_cron).times:
        seconds = (seconds + shift) % DAY_SECONDS
        latest_start = starts[bisect_right(starts, seconds) - 1]  # index -1 is yesterday's last range
        if (seconds - latest_start) % DAY_SECONDS <= end - start:
            matched += 1
    return matched


def _is_near_clock_change(times: DayTimes, offsets: Offsets, zones: set[str]) -> bool:
    """Return whether the clocks change within two days, which also covers the previous instance's range."""
    instants = [
        times.instants[0] + offset + days * DAY_SECONDS for offset in (0, *offsets) for days in (-2, 0, 2)
    ]
    return any(len({utc_offset(instant, zone) for instant in instants}) > 1 for zone in zones)


def _spans_near_clock_change(
    timetable: Timetable, child: Node, times: DayTimes, parent: Node, offsets: Offsets
) -> list[Span]:
    """Return the range of each instance, corrected so that a clock change makes no gap and no deadlock."""
    spans = _wall_clock_spans(child, times, offsets)
    yesterday = _wall_clock_spans(child, timetable.day_before(child.name, times.day), offsets)
    parent_times_per_day = len(parse_cron(cron_of(parent)).times)
    previous_end = yesterday[-1][1] if yesterday else spans[0][0]
    result = []
    for instant, (start, end) in zip(times.instants, spans, strict=True):
        # If the ranges include every parent instance on an ordinary day, they must do so today too.
        # A parent instance that the clock change puts between two ranges goes to the later range.
        matched = (matched_times(child, parent, offsets, at) for at in (previous_end, start))
        if parent_times_per_day in matched:
            start = min(start, previous_end + 1)
        # When the clocks go forward, an earlier time can move to the child's own instant. If the parent also
        # waits for the child, the two instances would then wait for each other.
        if offsets[1] < 0 and end >= instant and _depends_on(timetable.nodes, parent, child):
            start = min(start, instant + offsets[0])
            end = instant - 1
        result.append((start, end))
        previous_end = end
    return result


def _wall_clock_spans(child: Node, times: DayTimes, offsets: Offsets) -> list[Span]:
    """Return the range of each instance, with the offsets added as the module's docstring describes."""
    every_hour = parse_cron(cron_of(child)).every_hour
    by_instant = {} if every_hour else _wall_times_by_instant(child, times.day)
    spans = []
    for instant in times.instants:
        wall_times = by_instant.get(instant) or [local_time(instant, child.timezone)]
        bounds = []
        for offset in offsets:
            if offset == 0 or (every_hour and offset % DAY_SECONDS):
                bounds.append(instant + offset)
                continue
            for wall in wall_times:
                bounds += instants_at(wall + timedelta(seconds=offset), both_passes=every_hour)
        spans.append((min(bounds), max(bounds)))
    return spans


def _wall_times_by_instant(child: Node, day: date) -> dict[int, list[datetime]]:
    """Return the schedule's local times by instant. Times that the clocks skip all share one instant."""
    midnight = datetime.combine(day, time(), ZoneInfo(child.timezone))
    by_instant: dict[int, list[datetime]] = {}
    for seconds in parse_cron(cron_of(child)).times:
        wall = midnight + timedelta(seconds=seconds)
        by_instant.setdefault(instants_at(wall)[0], []).append(wall)
    return by_instant


def _depends_on(nodes: Mapping[str, Node], node: Node, ancestor: Node) -> bool:
    """Return whether `node` is `ancestor`, or waits for it by any path."""
    visited = {node.name}
    stack = [node]
    while stack:
        current = stack.pop()
        for name in (*(edge.node for edge in current.after), *current.previous):
            if name in nodes and name not in visited:
                visited.add(name)
                stack.append(nodes[name])
    return ancestor.name in visited
