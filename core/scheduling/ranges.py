"""Finds the parent instances that an edge with `from` and `to` waits for, also when clocks change.

The offsets count on the child's wall clock. A child that runs in all 24 hours counts elapsed time
instead, except for an offset of whole days.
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

Offsets = tuple[int, int]
Bounds = tuple[int, int]  # the first and the last instant of a range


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
    """Count the parent's times of day that the child's ranges include when no clock changes.

    Both zones are taken to keep the UTC offsets that they have at `instant`.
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
    """Return whether the clocks change within two days. The previous instance's range matters too."""
    instants = [
        times.instants[0] + offset + days * DAY_SECONDS for offset in (0, *offsets) for days in (-2, 0, 2)
    ]
    return any(len({utc_offset(instant, zone) for instant in instants}) > 1 for zone in zones)


def _spans_near_clock_change(
    timetable: Timetable, child: Node, times: DayTimes, parent: Node, offsets: Offsets
) -> list[Bounds]:
    spans = _wall_clock_spans(child, times, offsets)
    yesterday = _wall_clock_spans(child, timetable.day_before(child.name, times.day), offsets)
    parent_times = len(parse_cron(cron_of(parent)).times)
    previous_end = yesterday[-1][1] if yesterday else spans[0][0]
    result = []
    for instant, (start, end) in zip(times.instants, spans, strict=True):
        # Ranges that include every parent on an ordinary day must do so today too. A parent that the
        # clock change puts between two ranges goes to the later one.
        if any(matched_times(child, parent, offsets, at) == parent_times for at in (previous_end, start)):
            start = min(start, previous_end + 1)
        # When the clocks go forward, an earlier time can move to the child's own instant. If the parent also
        # waits for the child, the two instances would then wait for each other.
        if offsets[1] < 0 and end >= instant and _depends_on(timetable.nodes, parent, child):
            start = min(start, instant + offsets[0])
            end = instant - 1
        result.append((start, end))
        previous_end = end
    return result


def _wall_clock_spans(child: Node, times: DayTimes, offsets: Offsets) -> list[Bounds]:
    every_hour = parse_cron(cron_of(child)).every_hour
    written = {} if every_hour else _written_times(child, times.day)
    spans = []
    for instant in times.instants:
        wall_times = written.get(instant) or [local_time(instant, child.timezone)]
        bounds = []
        for offset in offsets:
            if offset == 0 or (every_hour and offset % DAY_SECONDS):
                bounds.append(instant + offset)
                continue
            for wall in wall_times:
                bounds += instants_at(wall + timedelta(seconds=offset), both_passes=every_hour)
        spans.append((min(bounds), max(bounds)))
    return spans


def _written_times(child: Node, day: date) -> dict[int, list[datetime]]:
    """Return the schedule's times for each instant. Several share one when the clocks go forward."""
    midnight = datetime.combine(day, time(), ZoneInfo(child.timezone))
    written: dict[int, list[datetime]] = {}
    for seconds in parse_cron(cron_of(child)).times:
        wall = midnight + timedelta(seconds=seconds)
        written.setdefault(instants_at(wall)[0], []).append(wall)
    return written


def _depends_on(nodes: Mapping[str, Node], node: Node, ancestor: Node) -> bool:
    """Return whether `node` is `ancestor`, or waits for it by any path."""
    seen = {node.name}
    stack = [node]
    while stack:
        current = stack.pop()
        for name in (*(edge.node for edge in current.after), *current.previous):
            if name in nodes and name not in seen:
                seen.add(name)
                stack.append(nodes[name])
    return ancestor.name in seen
