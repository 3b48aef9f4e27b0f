"""Says which pauses and maintenance windows hold a node at a time, and until when."""

import posixpath
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from math import inf
from zoneinfo import ZoneInfo

from dawnline.core.common.names import fold
from dawnline.core.common.time_zones import day_of, instants_at, is_repeated
from dawnline.core.model.definitions import MaintenanceWindow, Node, Project, Settings
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget

_DAY = 86400
_TWO_WEEKS_AND_A_DAY = 15 * _DAY  # Every window begins within this time, even if the clocks skip it once.


class PauseSchedule:
    """Holds the pauses that people have made, and the maintenance windows of one version.

    A person's pause counts at every time before its `until`. So it still holds if the clock is set back.
    The schedule is false if it has no pause and no window.
    """

    def __init__(self, settings: Settings, pauses: Iterable[Pause] = ()) -> None:
        self.settings = settings
        self.pauses = tuple(pauses)

    def __bool__(self) -> bool:
        return bool(self.pauses or self.settings.maintenance)

    def active(self, now: float) -> list[Pause]:
        """Return the pauses and the windows that are in force at this time."""
        by_people = [pause for pause in self.pauses if pause.until is None or now < pause.until]
        return by_people + self.windows_between(now, now)

    def holding(self, node: Node, now: float) -> list[Pause]:
        """Return the pauses and the windows that keep the node's task from starting at this time."""
        return [pause for pause in self.active(now) if self.covers(pause.target, node)]

    def free_at(self, node: Node, now: float) -> float:
        """Return the first time from `now` on at which nothing holds the node, or infinity if there is none.

        This follows overlaps. If a pause ends at 03:00, in a window that ends at 04:00, the answer is 04:00.
        """
        last_end = max([now, *(pause.until or now for pause in self.pauses)])
        while holding := self.holding(node, now):
            now = max(pause.until or inf for pause in holding)
            if now > last_end + _TWO_WEEKS_AND_A_DAY:  # A pause has no end, or the windows leave no gap.
                return inf
        return now

    def next_change(self, now: float) -> float:
        """Return the next time at which a pause or a window begins or ends, or infinity."""
        coming = [*self.pauses, *self.windows_between(now, now + _TWO_WEEKS_AND_A_DAY)]
        times = [pause.until or inf for pause in coming] + [pause.began for pause in coming if pause.window]
        return min((each for each in times if each > now), default=inf)

    def windows_between(self, start: float, end: float) -> list[Pause]:
        """Return the occurrences of windows that are in force at any time from `start` to `end`, in order."""
        zone = self.settings.timezone
        found = [
            Pause(PauseTarget(PauseScope.CONNECTION, name), began, until, window=window.text)
            for name, windows in self.settings.maintenance.items()
            for window in windows
            for began, until in _occurrences(window, zone, day_of(start, zone), day_of(end, zone))
            if began <= end and start < until
        ]
        return sorted(found, key=lambda pause: pause.began)

    def covers(self, target: PauseTarget, node: Node) -> bool:
        """Return whether a pause of `target` holds the node. A virtual node has no task to hold."""
        if node.task is None:
            return False
        if target.scope is PauseScope.ALL or fold(target.name) in map(fold, names_used(node, target.scope)):
            return True
        is_uses_unknown = target.scope is PauseScope.CONNECTION and not self.settings.records_uses
        return is_uses_unknown and self._locks_file_of(target.name, node)

    def _locks_file_of(self, name: str, node: Node) -> bool:
        """Return whether the node locks the connection's file. In old versions, only locks show `uses`."""
        connection = self.settings.connections.get(name)
        if connection is None or not node.locks:
            return False
        from dawnline.core.interfaces.connector import CONNECTORS

        path = CONNECTORS[connection.type].locked_file(connection.settings)
        # A lock names a file in the project by its relative path, which is the end of the full path.
        return any(f"/{posixpath.normpath(path)}".endswith(f"/{lock.file}") for lock in node.locks if path)


NO_PAUSES = PauseSchedule(Settings(""))


def names_used(node: Node, scope: PauseScope) -> tuple[str, ...]:
    """Return the names in this scope by which the node can be paused. A check uses no pool."""
    match scope:
        case PauseScope.CONNECTION:
            return (*node.connections, *node.uses)
        case PauseScope.POOL:
            return (node.pool,) if node.takes_slot else ()
        case PauseScope.WORKFLOW:
            return (node.workflow,)
        case PauseScope.NODE:
            return (node.name,)
    return ()


def known_names(project: Project, scope: PauseScope) -> list[str]:
    """Return the names in this scope that the project has."""
    match scope:
        case PauseScope.CONNECTION:
            return list(project.settings.connections)
        case PauseScope.POOL:
            return list(project.settings.pools)
    return list(dict.fromkeys(name for node in project.nodes.values() for name in names_used(node, scope)))


def _occurrences(window: MaintenanceWindow, zone: str, first: date, last: date) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each occurrence that may touch these days."""
    day = first - timedelta(days=window.end // _DAY)
    while day <= last:
        if day.weekday() in window.weekdays:
            began, until = _occurrence(window, zone, day)
            if began < until:  # The clocks may skip the whole window.
                yield began, until
        day += timedelta(days=1)


@lru_cache(maxsize=4096)
def _occurrence(window: MaintenanceWindow, zone: str, day: date) -> tuple[int, int]:
    """Return when the window begins and ends. If the clocks repeat a part of it, both passes are inside."""
    midnight = datetime.combine(day, time(), ZoneInfo(zone))
    start = midnight + timedelta(seconds=window.start)
    end = midnight + timedelta(seconds=window.end)
    last_second = end - timedelta(seconds=1)
    return instants_at(start)[0], instants_at(end, both_passes=is_repeated(last_second))[-1]
