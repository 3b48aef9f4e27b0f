"""When each node's instances fall on a day."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from dawnline.core.project.cron import parse_cron
from dawnline.core.project.definitions import Node
from dawnline.core.project.wall_clock import instants_of

# The instants that a node keeps on a day whatever its schedule says now, or None.
Stored = Callable[[str, date], Sequence[int] | None]

_MANUAL_TIME = "0 0 * * *"


def nothing_stored(node: str, day: date) -> None:
    return None


class Times(NamedTuple):
    node: str
    day: date
    instants: Sequence[int]
    sub_daily: bool
    stored: bool


class Timetable:
    """Remembers its answers, so it serves one round of planning."""

    def __init__(self, nodes: Mapping[str, Node], stored: Stored = nothing_stored) -> None:
        self.nodes = nodes
        self._stored = stored
        self._times: dict[tuple[str, date], Times] = {}

    def times(self, name: str, day: date) -> Times:
        """Also for a node that is manual or not valid that day: its children wait for these."""
        times = self._times.get((name, day))
        if times is None:
            times = self._times[name, day] = self._work_out(self.nodes[name], day)
        return times

    def day_before(self, name: str, day: date) -> Times:
        """Looks past one empty day, which a zone has when it crosses the date line."""
        times = self.times(name, day - timedelta(days=1))
        return times if times.instants else self.times(name, day - timedelta(days=2))

    def _work_out(self, node: Node, day: date) -> Times:
        kept = self._stored(node.name, day)
        if kept is not None:
            return Times(node.name, day, sorted(kept), len(kept) > 1, True)
        cron = cron_of(node)
        instants = instants_of(cron, node.timezone, day)
        return Times(node.name, day, instants, len(parse_cron(cron).times) > 1, False)


def cron_of(node: Node) -> str:
    """A manual node's instance is at midnight."""
    return node.schedule.cron or _MANUAL_TIME


def is_valid_on(node: Node, day: date) -> bool:
    return (node.valid_from or day) <= day <= (node.valid_until or day)


def is_left_out(node: Node, day: date) -> bool:
    """By its schedule or its calendar. A date in both of the calendar's lists is left out."""
    calendar = node.calendar
    if calendar and (
        day in calendar.excepted or not (day.weekday() in calendar.weekdays or day in calendar.also)
    ):
        return True
    return node.schedule.cron is not None and not parse_cron(node.schedule.cron).fires_on(day)
