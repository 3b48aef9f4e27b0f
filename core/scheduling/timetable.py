"""Computes the scheduled times of each node on a day."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.time_zones import instants_of
from dawnline.core.model.definitions import Node

# Returns a node's stored instants on a day, or None. They win over a schedule that has changed since.
StoredInstants = Callable[[str, date], Sequence[int] | None]

_MANUAL_TIME = "0 0 * * *"


def nothing_stored(node: str, day: date) -> None:
    return None


class DayTimes(NamedTuple):
    """Holds the scheduled times of one node on one day."""

    node: str
    day: date
    instants: Sequence[int]
    sub_daily: bool  # whether the node runs more than once a day
    stored: bool  # whether the instants come from stored instances, and not from the schedule


class Timetable:
    """Computes scheduled times and caches them, so use a new one for each round of planning."""

    def __init__(self, nodes: Mapping[str, Node], stored: StoredInstants = nothing_stored) -> None:
        self.nodes = nodes
        self._stored = stored
        self._times: dict[tuple[str, date], DayTimes] = {}

    def times(self, name: str, day: date) -> DayTimes:
        """Return the node's times. A manual or expired node has times too, for its children to wait for."""
        times = self._times.get((name, day))
        if times is None:
            times = self._times[name, day] = self._compute(self.nodes[name], day)
        return times

    def day_before(self, name: str, day: date) -> DayTimes:
        """Return the times of the day before. Go back two days if the zone skipped that date altogether."""
        times = self.times(name, day - timedelta(days=1))
        return times if times.instants else self.times(name, day - timedelta(days=2))

    def _compute(self, node: Node, day: date) -> DayTimes:
        stored_instants = self._stored(node.name, day)
        if stored_instants is not None:
            return DayTimes(node.name, day, sorted(stored_instants), len(stored_instants) > 1, True)
        cron = cron_of(node)
        instants = instants_of(cron, node.timezone, day)
        return DayTimes(node.name, day, instants, len(parse_cron(cron).times) > 1, False)


def cron_of(node: Node) -> str:
    """Return the node's cron expression. The instance of a manual node is at midnight."""
    return node.schedule.cron or _MANUAL_TIME


def is_valid_on(node: Node, day: date) -> bool:
    return (node.valid_from or day) <= day <= (node.valid_until or day)


def is_left_out(node: Node, day: date) -> bool:
    """Return whether the schedule or calendar leaves the day out. An excepted date is always left out."""
    calendar = node.calendar
    if calendar:
        is_included = day.weekday() in calendar.weekdays or day in calendar.also
        if day in calendar.excepted or not is_included:
            return True
    return node.schedule.cron is not None and not parse_cron(node.schedule.cron).fires_on(day)
