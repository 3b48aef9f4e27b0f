"""Finds what kept an instance from starting: a full pool, a database file in use, or its `max_parallel`."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from dawnline.core.model.definitions import Node
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.store import busy_times
from dawnline.core.store.busy_times import BusyTime
from dawnline.core.store.snapshot import Snapshot

_HANDOVER_SECONDS = 30  # A scheduler may need this long to give a free slot to the next task.


class SlotWait(NamedTuple):
    """Says for how long there was no room for an instance."""

    seconds: float
    needed: str  # such as "a slot in the pool default"
    limit: int  # how many attempts may hold it at once
    holders: list[BusyTime]  # The one that held it for most of the period is first.


class SlotWaitFinder:
    """Judges waits by the attempts that ran during them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._by_hour: dict[float, list[BusyTime]] = {}

    def find(self, key: int, start: float, end: float) -> SlotWait | None:
        """Return the limit that was reached for longest in the period, by the live definitions."""
        nodes = self._snapshot.catalog.nodes
        node = nodes[node_number_of(key)]
        if not node.takes_slot:
            return None
        found = self._busy_times(start - _HANDOVER_SECONDS, end)
        others = [(each, nodes[node_number_of(each.instance)]) for each in found if each.instance != key]
        limits = [
            (
                f"a slot in the pool {node.pool}",
                self._snapshot.catalog.settings.pools.get(node.pool),
                [each for each, other in others if other.takes_slot and other.pool == node.pool],
            ),
            ("its database file", 1, [each for each, other in others if _need_same_file(node, other)]),
            ("room under max_parallel", node.max_parallel, [each for each, other in others if other is node]),
        ]
        waits = []
        for needed, limit, holders in limits:
            holders.sort(key=lambda each: -each.seconds_within(start, end))
            if limit and holders and holders[0].seconds_within(start, end):
                waits.append(SlotWait(_seconds_full(holders, limit, start, end), needed, limit, holders))
        return max((wait for wait in waits if wait.seconds), default=None)

    def _busy_times(self, start: float, end: float) -> list[BusyTime]:
        """Read a whole hour at once if the period lies in it, because a night has many short waits."""
        hour = start - start % 3600
        if end > hour + 3600:
            return busy_times.during(self._snapshot.connection, start, end)
        if hour not in self._by_hour:
            self._by_hour[hour] = busy_times.during(self._snapshot.connection, hour, hour + 3600)
        return [each for each in self._by_hour[hour] if each.start < end and each.end > start]


def _need_same_file(node: Node, other: Node) -> bool:
    return any(
        lock.file == other_lock.file and (lock.exclusive or other_lock.exclusive)
        for lock in node.locks
        for other_lock in other.locks
    )


def _seconds_full(holders: list[BusyTime], limit: int, start: float, end: float) -> float:
    """Return for how long the limit was reached. The short handover after such a time counts too."""
    changes: dict[float, int] = defaultdict(int)
    for holder in holders:
        changes[holder.start] += 1
        changes[holder.end] -= 1
    seconds = 0.0
    running = 0
    counted_until = start
    for left, right in pairwise(sorted(changes)):
        running += changes[left]
        if running >= limit:
            until = min(end, right + _HANDOVER_SECONDS)
            seconds += max(0, until - max(left, counted_until))
            counted_until = until
    return seconds
