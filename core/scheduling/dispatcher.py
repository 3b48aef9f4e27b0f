"""Decides what is ready and what starts next, given the time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.definitions import Node, RunIf
from dawnline.core.model.instance import Instance, Outcome
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, AttemptCause, SkipReason, State
from dawnline.core.scheduling.parents import is_parent_satisfied
from dawnline.core.scheduling.paused_instances import PausedInstances
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.scheduling.ready_queues import Rank, ReadyQueues, Resources

_ALL_SUCCEEDED = RunIf.ALL_SUCCEEDED  # Looking up an enum member is slow in Python 3.11.
_NO_LIMIT = BackfillLimit()


class Urgency(NamedTuple):
    """Holds what a baseline adds to an instance's place in the queue."""

    priority: int
    latest_start: float


@dataclass(slots=True)
class DispatchStep:
    """Lists what the executor must do after the dispatcher has advanced."""

    start: list[Instance] = field(default_factory=list)
    time_out: list[Instance] = field(default_factory=list)


class Dispatcher:
    """Decides which instances start. It holds only open instances, and its work grows with what changes.

    It reads no clock and does no I/O, so the engine and the forecast can use the same code. The heaps are
    cleaned lazily: an entry counts only while it still matches its instance.

    It does not evaluate conditions or lists. Before each `advance`, the caller gets the instances that have
    one from `take_undecided`, and answers with `admit`, `skip`, `wait_for` or `begin_without_task`.
    """

    def __init__(self, nodes: Mapping[int, Node], pools: Mapping[str, int]) -> None:
        self.instances: dict[int, Instance] = {}
        self.changed: dict[int, Instance] = {}  # for the caller to store and clear
        self._nodes = nodes
        self._urgencies: Mapping[int, Urgency] = {}
        self._resources_by_node: dict[int, Resources] = {}
        self._blockers: dict[int, set[int]] = {}  # the parents that each child still waits for
        self._waiters: dict[int, set[int]] = defaultdict(set)  # the children that wait for each parent
        self._unexamined: list[int] = []  # instances that may have become ready
        self._due_times: list[tuple[float, int]] = []  # a heap of (due time, key)
        self._timeouts: list[tuple[float, int]] = []  # a heap of (time of the timeout, key)
        self._queues = ReadyQueues(pools)
        self._undecided: dict[int, Instance] = {}  # ready, but the caller must decide whether they run
        self._admitted: set[int] = set()  # the caller has decided that they run
        self._below_skip: set[int] = set()  # instances with a parent that a condition has skipped
        self._cleanups: set[int] = set()  # pending instances that can run after a failure above them
        self._loops_that_may_end: set[int] = set()
        self._loaded_items: dict[int, int] = {}  # how many open items of each loop are here
        self._paused = PausedInstances()
        # These are ready, but their backfill holds their day, or older instances are not stored yet.
        self._on_hold: set[int] = set()
        self._unstored_days: Mapping[int, date] = {}

    @property
    def blockers(self) -> Mapping[int, Collection[int]]:
        """The parents that each instance still waits for. Instances with none are left out."""
        return self._blockers

    def is_paused(self, key: int) -> bool:
        return key in self._paused.keys

    def put(self, instance: Instance, blockers: Iterable[int] = (), *, is_below_skip: bool = False) -> None:
        """Add or replace an instance. `blockers` are the parents that it still waits for."""
        key = instance.key
        held = self._queues.holding.get(key)
        if key in self.instances:
            self.drop(key)
        if instance.state not in OPEN:
            return
        self.instances[key] = instance
        if instance.loop is not None:
            self._loaded_items[instance.loop] = self._loaded_items.get(instance.loop, 0) + 1
        if is_below_skip:
            self._below_skip.add(key)
        if instance.loop is None and self._nodes[instance.node_number].run_if.is_cleanup:
            self._cleanups.add(key)  # It does not wait for its parents, but for what `wait_for` names.
        else:
            self.wait_for(key, blockers)
        if instance.state not in ACTIVE:
            if key not in self._blockers or instance.state is State.QUEUED:
                self._unexamined.append(key)
        elif instance.items is None:
            self._hold(instance, held or self._resources_of(instance))
        else:
            self._loops_that_may_end.add(key)

    def restore_resources(self, key: int, node: Node) -> None:
        """Make a running attempt hold the slot and locks of `node`, the definition that it started with."""
        instance = self.instances[key]
        self._queues.release(instance)
        self._hold(instance, Resources.of_node(instance.node_number, node).for_instance(instance))

    def drop(self, key: int) -> None:
        if (instance := self.instances.pop(key, None)) is not None:
            self._forget(instance)
            self._queues.ranks.pop(key, None)
            self._queues.release(instance)

    def redefine(self, nodes: Mapping[int, Node], pools: Mapping[str, int]) -> None:
        """Use new definitions. Running attempts keep what they hold."""
        self._nodes = nodes
        self._queues.pools = pools
        self._resources_by_node.clear()
        self._admitted.clear()
        self._paused.use(self._paused.schedule)
        for key in self._queues.holding:
            self._schedule_timeout(self.instances[key])
        self._requeue()

    def set_pauses(self, pauses: PauseSchedule) -> None:
        """Start nothing that these pauses and windows hold. Running attempts go on."""
        self._paused.use(pauses)

    def set_backfill_limits(self, limits: Mapping[int, BackfillLimit]) -> None:
        """Apply these limits to the instances of each backfill. Running attempts go on."""
        if limits != self._queues.backfill_limits:
            self._queues.backfill_limits = limits
            self._release_holds()
            self._requeue()

    def set_unstored_days(self, days: Mapping[int, date]) -> None:
        """Hold each node's scheduled work after its first unstored day, so that the oldest runs first."""
        if days != self._unstored_days:
            self._unstored_days = days
            self._release_holds()

    def resize(self, pools: Mapping[str, int]) -> None:
        self._queues.pools = pools

    def rerank(self, urgencies: Mapping[int, Urgency]) -> None:
        """Sort the queues again with new urgencies, which are given by instance key."""
        self._urgencies = urgencies
        self._release_holds()
        self._requeue()

    def end(self, key: int, outcome: Outcome) -> Instance:
        instance = self.instances[key]
        self._queues.release(instance)
        instance.end(outcome, self._nodes[instance.node_number])
        self.changed[key] = instance
        if instance.state is State.WAITING:
            self._admitted.discard(key)
            self._unexamined.append(key)
            if key in self._blockers:  # A parent was rerun meanwhile. If it failed, this cannot start again.
                self._wake_cleanups()
        else:
            self._retire(instance)
        return instance

    def take_undecided(self, now: float) -> list[Instance]:
        """Return the instances that are ready, but have a condition or a list that the caller must decide."""
        self._examine_all(now)
        undecided = [self._undecided[key] for key in sorted(self._undecided)]
        self._undecided.clear()
        return undecided

    def admit(self, key: int) -> None:
        """Let an undecided instance go on as an ordinary one."""
        self._admitted.add(key)
        self._unexamined.append(key)

    def skip(self, key: int, now: float, reason: str) -> None:
        instance = self.changed[key] = self.instances[key]
        instance.skip(now, reason)
        self._retire(instance)

    def wait_for(self, key: int, blockers: Iterable[int]) -> None:
        """Make an instance wait until these instances have succeeded. A cleanup also wakes at any failure."""
        if waits_for := set(blockers):
            self._blockers[key] = waits_for
            for parent in waits_for:
                self._waiters[parent].add(key)

    def begin_without_task(self, key: int, now: float, items: int | None = None) -> None:
        """Begin an attempt that takes no slot. It is a loop with this many items, or will `fail`."""
        instance = self.changed[key] = self.instances[key]
        instance.begin(now)
        instance.items = items
        self._loops_that_may_end.add(key)

    def fail(self, key: int, now: float, reason: str) -> None:
        """End an attempt that has just begun, with no retry."""
        instance = self.changed[key] = self.instances[key]
        self._queues.release(instance)
        instance.close(State.FAILED, now, reason)
        self._retire(instance)

    def take_loops_that_may_end(self) -> list[Instance]:
        """Return the running loops that have just begun, or whose last item here has just ended."""
        if not self._loops_that_may_end:
            return []
        found = [self.instances[key] for key in sorted(self._loops_that_may_end) if key in self.instances]
        self._loops_that_may_end.clear()
        return [instance for instance in found if instance.is_running_loop]

    def note_outside_changes(self) -> None:
        """Decide cleanups and loops again, because instances have changed that may not be loaded here."""
        self._wake_cleanups()
        self._loops_that_may_end.update(key for key, each in self.instances.items() if each.items is not None)

    def advance(self, now: float) -> DispatchStep:
        """Move to `now`. Return the instances to start, and those that have reached their timeout."""
        step = DispatchStep()
        self._examine_all(now)
        while self._timeouts and self._timeouts[0][0] <= now:
            instance = self.instances.get(heappop(self._timeouts)[1])
            if instance and instance.state is State.RUNNING and instance.started is not None:
                limit = self._nodes[instance.node_number].timeout
                if limit is not None and instance.started + limit <= now and instance.items is None:
                    instance.time_out(limit)
                    self.changed[instance.key] = instance
                    step.time_out.append(instance)
        while startable := self._queues.pop_startable():
            key, resources = startable
            instance = self.instances[key]
            self.changed[key] = instance
            instance.begin(now)
            self._hold(instance, resources)
            step.start.append(instance)
        return step

    def next_timer(self) -> float | None:
        """Return when `advance` may next have something to do, if no attempt ends before then."""
        earliest = self._due_times[:1] + self._timeouts[:1]
        timer = min(earliest)[0] if earliest else inf
        if self._paused.keys:
            timer = min(timer, self._paused.next_release)
        if self._queues.ranks:  # A window may begin, and then they no longer wait only for a slot.
            timer = min(timer, self._paused.valid_until)
        return timer if timer < inf else None

    def _hold_if_paused(self, instance: Instance, node: Node, now: float) -> bool:
        """Return whether a pause holds a ready instance. It holds only what would begin a task or a loop."""
        is_loop = node.for_each is not None and instance.loop is None
        if instance.dry_run or (not is_loop and self._needs_decision(instance, node)):
            return False
        return self._paused.add_if_held(instance, node, now)

    def _examine_all(self, now: float) -> None:
        if not self._paused.valid_from <= now < self._paused.valid_until:  # A pause has begun or ended.
            self._unexamined.extend(self._paused.release_all(now))
            self._requeue()
        while self._due_times and self._due_times[0][0] <= now:
            self._unexamined.append(heappop(self._due_times)[1])
        while self._unexamined:
            self._examine(self._unexamined.pop(), now)

    def _examine(self, key: int, now: float) -> None:
        """Decide whether a pending instance waits, joins a queue, or succeeds at once with no task."""
        instance = self.instances.get(key)
        if instance is None or instance.state not in PENDING or key in self._queues.ranks:
            return
        state = State.WAITING
        node = self._nodes[instance.node_number]
        if instance.hold or key in self._blockers:
            pass
        elif instance.due > now:
            heappush(self._due_times, (instance.due, key))
        elif (instance.backfill is not None or self._unstored_days) and self._waits_for_its_day(instance):
            self._on_hold.add(key)
        elif self._paused.is_any_pause_active and self._hold_if_paused(instance, node, now):
            pass
        elif self._needs_decision(instance, node):
            self._undecided[key] = instance
        elif instance.dry_run or node.task is None:
            instance.succeed_without_running(now)
            self.changed[key] = instance
            self._retire(instance)
            return
        else:
            state = State.QUEUED
            self._queues.push(self._rank(instance, node), self._resources_of(instance))
        if instance.state is not state:
            instance.state = state
            self.changed[key] = instance

    def _waits_for_its_day(self, instance: Instance) -> bool:
        """Return whether its backfill holds its day, or older missed instances of its node must run first."""
        if instance.backfill is not None:
            return instance.day in self._limit_of(instance.backfill).days_on_hold
        # Work that a person asked for does not wait, and neither does work that a baseline needs.
        is_plain = instance.cause is AttemptCause.SCHEDULE and instance.loop is None and not instance.dry_run
        is_later = instance.day > self._unstored_days.get(instance.node_number, date.max)
        return is_plain and is_later and instance.key not in self._urgencies

    def _release_holds(self) -> None:
        self._unexamined.extend(self._on_hold)
        self._on_hold.clear()

    def _needs_decision(self, instance: Instance, node: Node) -> bool:
        is_plain = node.run_if is _ALL_SUCCEEDED and node.when is None and node.for_each is None
        if is_plain and instance.key not in self._below_skip:
            return False
        return instance.loop is None and instance.key not in self._admitted

    def _wake_cleanups(self) -> None:
        for key in self._cleanups:
            self._stop_waiting(key)
            self._admitted.discard(key)
            self._queues.ranks.pop(key, None)
            self._unexamined.append(key)

    def _rank(self, instance: Instance, node: Node) -> Rank:
        """Order by: scheduled work before backfills, higher priority, earlier latest start, earlier time."""
        priority, latest_start = self._urgencies.get(instance.loop or instance.key) or (1, float("inf"))
        is_in_backfill = instance.backfill is not None
        priority = max(node.priority, priority)
        # So items start in the order of their list, and two loops with the same time take turns.
        position = instance.position or 0
        return is_in_backfill, -priority, latest_start, instance.scheduled, position, instance.key

    def _requeue(self) -> None:
        """Empty the queues, so that the next `advance` ranks their instances again."""
        self._unexamined.extend(self._queues.take_all())

    def _retire(self, instance: Instance) -> None:
        """Forget a finished instance. If it succeeded, its children stop waiting for it."""
        del self.instances[instance.key]
        self._forget(instance)
        if instance.loop is not None:
            if instance.loop not in self._loaded_items:
                self._loops_that_may_end.add(instance.loop)
        elif not is_parent_satisfied(instance.state):
            self._wake_cleanups()
        else:
            children = self._waiters.pop(instance.key, ())
            if instance.dry_run is SkipReason.CONDITION:
                self._below_skip.update(children)
            for child in children:
                blockers = self._blockers[child]
                blockers.remove(instance.key)
                if not blockers:
                    del self._blockers[child]
                    self._unexamined.append(child)

    def _forget(self, instance: Instance) -> None:
        key = instance.key
        self._stop_waiting(key)
        self._undecided.pop(key, None)
        self._admitted.discard(key)
        self._below_skip.discard(key)
        self._cleanups.discard(key)
        self._paused.keys.discard(key)
        self._on_hold.discard(key)
        if instance.loop is not None:
            self._loaded_items[instance.loop] -= 1
            if not self._loaded_items[instance.loop]:
                del self._loaded_items[instance.loop]

    def _stop_waiting(self, key: int) -> None:
        for parent in self._blockers.pop(key, ()):
            self._waiters[parent].remove(key)
            if not self._waiters[parent]:
                del self._waiters[parent]

    def _limit_of(self, backfill: int) -> BackfillLimit:
        return self._queues.backfill_limits.get(backfill, _NO_LIMIT)

    def _resources_of(self, instance: Instance) -> Resources:
        number = instance.node_number
        if number not in self._resources_by_node:
            self._resources_by_node[number] = Resources.of_node(number, self._nodes[number])
        return self._resources_by_node[number].for_instance(instance)

    def _hold(self, instance: Instance, resources: Resources) -> None:
        self._queues.hold(instance, resources)
        self._schedule_timeout(instance)

    def _schedule_timeout(self, instance: Instance) -> None:
        timeout = self._nodes[instance.node_number].timeout
        if timeout is not None and instance.started is not None:
            heappush(self._timeouts, (instance.started + timeout, instance.key))
