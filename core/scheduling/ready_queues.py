"""Queues the instances that are ready, and counts the slots and files that running attempts hold."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from heapq import heappop, heappush
from typing import NamedTuple

from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.definitions import Lock, Node
from dawnline.core.model.instance import Instance

# An instance's place in a queue: (is in a backfill, minus its priority, latest start, scheduled time,
# an item's place in its list, key). Lower goes first.
Rank = tuple[bool, int, float, int, int, int]


class Resources(NamedTuple):
    """Lists what an attempt holds while it runs. Instances with equal resources share one queue."""

    pool: str | None  # None for a task that takes no slot
    locks: tuple[Lock, ...]
    limit: tuple[int, int] | None  # the node's number and its max_parallel
    backfill: int | None = None  # the backfill whose slots it counts towards

    @classmethod
    def of_node(cls, number: int, node: Node) -> "Resources":
        limit = (number, node.max_parallel) if node.max_parallel else None
        return cls(node.pool, node.locks, limit) if node.takes_slot else cls(None, (), limit)

    def for_instance(self, instance: Instance) -> "Resources":
        if instance.backfill is None or self.pool is None:
            return self
        return self._replace(backfill=instance.backfill)


def locks_conflict(first: Iterable[Lock], second: Collection[Lock]) -> bool:
    """Return whether two tasks with these locks cannot run at the same time."""
    return any(a.file == b.file and (a.exclusive or b.exclusive) for a in first for b in second)


class ReadyQueues:
    """Says which queued instance can start next. The heaps are cleaned lazily."""

    def __init__(self, pools: Mapping[str, int]) -> None:
        self.pools = pools
        self.backfill_limits: Mapping[int, BackfillLimit] = {}
        # The valid heap entry of each queued instance. To take an instance out, delete its entry here.
        self.ranks: dict[int, Rank] = {}
        self.holding: dict[int, Resources] = {}  # what each running attempt holds, by its instance's key
        self._queues: dict[Resources, list[Rank]] = {}
        # These count the running attempts: by backfill, by pool, by node number, and by database file.
        self._backfill_slots: dict[int, int] = defaultdict(int)
        self._used_slots: dict[str | None, int] = defaultdict(int)
        self._running: dict[int, int] = defaultdict(int)
        self._readers: dict[str, int] = defaultdict(int)
        self._writers: dict[str, int] = defaultdict(int)

    def push(self, rank: Rank, resources: Resources) -> None:
        self.ranks[rank[-1]] = rank
        heappush(self._queues.setdefault(resources, []), rank)

    def pop_startable(self) -> tuple[int, Resources] | None:
        """Remove the best instance that can start. Return its key and what it needs, or None."""
        if self.ranks and (resources := self._next_queue()):
            key = heappop(self._queues[resources])[-1]
            del self.ranks[key]
            return key, resources
        return None

    def take_all(self) -> list[int]:
        """Empty the queues, and return the keys that were in them."""
        keys = list(self.ranks)
        self.ranks.clear()
        self._queues.clear()
        return keys

    def hold(self, instance: Instance, resources: Resources) -> None:
        self.holding[instance.key] = resources
        self._change_usage(instance, resources, 1)

    def release(self, instance: Instance) -> None:
        if (resources := self.holding.pop(instance.key, None)) is not None:
            self._change_usage(instance, resources, -1)

    def _next_queue(self) -> Resources | None:
        """Return the queue whose first instance has the best rank among those that can start."""
        heads = []
        for resources, queue in list(self._queues.items()):
            if resources.pool and self._used_slots[resources.pool] >= self.pools.get(resources.pool, 1):
                continue
            # Remove the entries of instances that have left the queue.
            while queue and self.ranks.get(queue[0][-1]) is not queue[0]:
                heappop(queue)
            if queue:
                heads.append((queue[0], resources))
            else:
                del self._queues[resources]
        heads.sort()
        # An instance that waits for a database file reserves it against the instances behind it.
        # Otherwise new readers could keep a writer waiting for ever.
        reserved_files: set[str] = set()
        for _, resources in heads:
            if resources.backfill is not None and self._must_wait_in_backfill(resources.backfill, resources):
                continue
            if resources.limit:
                node_number, max_parallel = resources.limit
                if self._running[node_number] >= max_parallel:
                    continue
            if not resources.locks:
                return resources
            if not any(lock.file in reserved_files or self._is_taken(lock) for lock in resources.locks):
                return resources
            reserved_files.update(lock.file for lock in resources.locks if self._is_taken(lock))
        return None

    def _must_wait_in_backfill(self, backfill: int, resources: Resources) -> bool:
        """Return whether the backfill has used up its slots, or must leave a database file to live work.

        The ranks already give a free slot to live work first. But a live task may also be queued in a full
        pool, and would find its file taken when it gets a slot.
        """
        limit = self.backfill_limits.get(backfill)
        if limit is None or limit.slots is None:
            return False
        if self._backfill_slots[backfill] >= limit.slots:
            return True
        return bool(resources.locks) and any(
            other.backfill is None
            and self.pools.get(other.pool or "", 1) > 0  # A pool without workers would hold it for ever.
            and locks_conflict(other.locks, resources.locks)
            and any(self.ranks.get(rank[-1]) is rank for rank in queue)
            for other, queue in self._queues.items()
        )

    def _is_taken(self, lock: Lock) -> bool:
        return bool(self._writers[lock.file] or (lock.exclusive and self._readers[lock.file]))

    def _change_usage(self, instance: Instance, resources: Resources, change: int) -> None:
        if resources.backfill is not None:
            self._backfill_slots[resources.backfill] += change
        self._used_slots[resources.pool] += change
        self._running[instance.node_number] += change
        for lock in resources.locks:
            holders = self._writers if lock.exclusive else self._readers
            holders[lock.file] += change
