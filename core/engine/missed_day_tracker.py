"""Stores the missed days of a long downtime little by little, as their instances get done.

So neither the start nor the memory of an engine grows with the length of the downtime. Each node has its own
pace. Only `planned_through` is stored: a new engine goes on from there, and passes over what is stored.
"""

from collections import Counter
from datetime import date

from dawnline.core.engine.background_jobs import BackgroundJob, slices
from dawnline.core.engine.day_planning import DayPlanner, store_missing
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.definitions import Catchup
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.scheduling.dispatcher import Dispatcher
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import edges, lease
from dawnline.core.store.missed_days import MissedDays

MOST_LOADED = 2000  # All nodes share this many open missed instances. A node below its share gets a day more.
_COST_OF_A_SLICE = 20  # Its queries take as long as storing this many instances.


class MissedDayTracker:
    """Knows each node's next missed day, and decides when that day is stored."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._missed: MissedDays | None = None
        self._next_days: dict[int, date] = {}  # by node number; a node with no day left is absent

    @property
    def is_active(self) -> bool:
        return self._missed is not None

    def restart(self, transaction: EngineTransaction) -> None:
        """Read the missed days again. Call this on a new day, and after a deploy."""
        missed = self._missed = transaction.missed_days()
        self._next_days = dict.fromkeys(missed.catalog.numbers.values(), missed.first) if missed else {}
        if missed and not self._next_days:  # No node is live.
            self._record_progress(transaction, missed)
        self._keep_oldest_first()

    def next_job(self) -> BackgroundJob | None:
        """Return a job that stores the days that are needed now, or None if no day is needed."""
        if self._missed is None:
            return None
        room = self._room_by_node()
        return self._store_days(self._missed, room) if room else None

    def _room_by_node(self) -> dict[int, int]:
        """Return the nodes that need their next day, and how many more instances each may get."""
        dispatcher = self._dispatcher
        loads: Counter[int] = Counter()
        oldest_moving = date.max  # the day of the oldest instance that runs, or will without help
        paused_nodes = set()
        for key, instance in dispatcher.instances.items():
            if instance.backfill is not None:
                continue
            blockers = dispatcher.blockers.get(key, ())
            is_paused = dispatcher.is_paused(key)
            if not (blockers or is_paused):
                oldest_moving = min(oldest_moving, instance.day)
            if instance.day < self._next_days.get(instance.node_number, date.min):
                loads[instance.node_number] += max(1, len(blockers))
                if is_paused:
                    paused_nodes.add(instance.node_number)
        share = max(1, MOST_LOADED // len(self._next_days))
        room = {}
        for number, day in self._next_days.items():
            if loads[number] < share:
                room[number] = share - loads[number]
            elif day <= oldest_moving and number not in paused_nodes:
                room[number] = 1  # Its instances wait for a person, but those of its next day may not.
        return room

    def _store_days(self, missed: MissedDays, room: dict[int, int]) -> BackgroundJob:
        transaction = yield 0
        while room:
            day = min(self._next_days[number] for number in room)
            planner = DayPlanner(transaction)
            sizes = {
                number: planner.instance_count(number, day) if missed.includes(number, day) else 0
                for number in room
                if self._next_days[number] == day
            }
            for numbers in slices(sizes.items()):
                _, child_edges = store_missing(planner, day, [number for number in numbers if sizes[number]])
                break_deadlocks(transaction, {edge.parent for edge in child_edges})
                for number in numbers:
                    self._next_days[number] = day + DAY
                    room[number] -= sizes[number]
                    if day == missed.last:
                        del self._next_days[number]
                    if day == missed.last or room[number] <= 0:
                        del room[number]
                self._record_progress(transaction, missed)
                transaction = yield _COST_OF_A_SLICE + sum(sizes[number] for number in numbers)
                planner.transaction = transaction

    def _record_progress(self, transaction: EngineTransaction, missed: MissedDays) -> None:
        first_unstored = min(self._next_days.values(), default=missed.last + DAY)
        lease.set_fields(transaction.connection, planned_through=first_unstored - DAY)
        if not self._next_days:
            self._missed = None
        self._keep_oldest_first()

    def _keep_oldest_first(self) -> None:
        nodes = self._missed.catalog.nodes if self._missed else {}
        self._dispatcher.set_unstored_days(
            {number: day for number, day in self._next_days.items() if nodes[number].catchup is Catchup.ALL}
        )

    def stop_waiting_for_skips(self, transaction: EngineTransaction) -> set[int]:
        """Let children go on without the unstored instances that would only be skipped. Return their keys.

        Otherwise today's instance of a node with `previous: self` would wait until a year of skips is stored.
        """
        missed = self._missed
        if missed is None:
            return set()
        catalog = missed.catalog
        waits = {
            (child, parent)
            for child, parents in self._dispatcher.blockers.items()
            for parent in parents
            if parent not in self._dispatcher.instances
            and catalog.nodes[node_number_of(parent)].catchup is not Catchup.ALL
            and missed.includes_key(parent)
        }
        if not waits:
            return set()
        holding = _nodes_that_may_hold_children(transaction, missed)
        waits = {(child, parent) for child, parent in waits if node_number_of(parent) not in holding}
        released = [
            edge._replace(optional=True)
            for edge in edges.to_parents(transaction.connection, {child for child, _ in waits})
            if (edge.child, edge.parent) in waits and edge.kind.is_optional and not edge.optional
        ]
        transaction.save_edges(released)
        return {edge.child for edge in released}


def _nodes_that_may_hold_children(transaction: EngineTransaction, missed: MissedDays) -> set[int]:
    """Return the nodes whose missed instances may run, or may have to wait for something."""
    catalog = missed.catalog
    found = missed.nodes_with_unfinished_work(transaction.connection)
    children: dict[int, list[int]] = {}
    for number in catalog.numbers.values():
        node = catalog.nodes[number]
        may_be_absent = node.schedule.manual or node.valid_from or node.valid_until
        if node.catchup is Catchup.ALL or may_be_absent or catalog.entries[number].paused:
            found.add(number)
        for parent in (*(edge.node for edge in node.after), *node.previous):
            children.setdefault(catalog.numbers[parent], []).append(number)
    stack = list(found)
    while stack:
        new = set(children.get(stack.pop(), ())) - found
        found |= new
        stack += new
    return found
