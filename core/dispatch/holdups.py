"""Why an instance has not succeeded, down to the root causes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dawnline.core.dispatch.instance import Instance, split_key
from dawnline.core.dispatch.polls import Poll
from dawnline.core.dispatch.states import ACTIVE, UNSUCCESSFUL, Cause, Hold, State
from dawnline.core.planning.ids import local_time
from dawnline.core.project.definitions import Node
from dawnline.core.project.durations import format_duration
from dawnline.core.wording import count


class HoldupKind(StrEnum):
    """In the order of listing: what needs a person comes first."""

    FAILED = "failed"
    KILLED = "killed"
    LOST = "lost"
    FROZEN = "frozen"
    MISSING = "missing"
    ENGINE = "engine"
    CHECK = "check"
    RUNNING = "running"
    RETRY = "retry"
    LOCK = "lock"
    MAX_PARALLEL = "max_parallel"
    POOL = "pool"
    TIME = "time"


_ORDER = {kind: place for place, kind in enumerate(HoldupKind)}
NEEDS_PERSON = frozenset(kind for kind in HoldupKind if _ORDER[kind] <= _ORDER[HoldupKind.MISSING])


@dataclass(frozen=True, slots=True)
class Holdup:
    key: int
    id: str
    kind: HoldupKind
    text: str  # completes "this instance ..."
    depth: int  # levels above the instance that was asked about

    @property
    def needs_person(self) -> bool:
        return self.kind in NEEDS_PERSON


@dataclass(frozen=True, slots=True)
class Situation:
    """Some instances, all their ancestors that they still wait for, and what runs meanwhile."""

    instances: Mapping[int, Instance]
    blockers: Mapping[int, Sequence[int]]
    running: Sequence[Instance]
    polls: Mapping[int, Poll]  # of the checks among those that run
    nodes: Mapping[int, Node]
    pools: Mapping[str, int]
    id_of: Callable[[int], str]
    no_engine: str | None  # what is wrong with the engine, unless a full one is live
    dispatching: bool  # whether any engine is, a limited one included
    now: float
    whereabouts: Mapping[int, str] = field(default_factory=dict)  # of those that run, where there are workers
    unserved: Sequence[str] = ()  # the pools that no worker serves

    def holdups(self, *keys: int) -> list[Holdup]:
        found = []
        seen, level, depth = set(keys), list(keys), 0
        while level:
            above = []
            for each in level:
                found += [Holdup(each, self.id_of(each), kind, text, depth) for kind, text in self.own(each)]
                above += [parent for parent in self.blockers.get(each, ()) if parent not in seen]
                seen.update(self.blockers.get(each, ()))
            level, depth = above, depth + 1
        return sorted(found, key=lambda holdup: (_ORDER[holdup.kind], -holdup.depth, holdup.key))

    def stuck(self, lasts: Callable[[int, HoldupKind], bool]) -> set[int]:
        """The instances that are held, themselves or through an ancestor, by something that lasts."""
        children: dict[int, list[int]] = {}
        for child, parents in self.blockers.items():
            for parent in parents:
                children.setdefault(parent, []).append(child)
        stack = [key for key in {*self.instances, *children} if any(lasts(key, k) for k, _ in self.own(key))]
        found = set(stack)
        while stack:
            fresh = set(children.get(stack.pop(), ())) - found
            found |= fresh
            stack += fresh
        return found

    def own(self, key: int) -> Iterator[tuple[HoldupKind, str]]:
        """What holds an instance, apart from its parents."""
        node = self.nodes[split_key(key)[0]]
        instance = self.instances.get(key)
        if instance is None:
            yield HoldupKind.MISSING, _absence(node, key)
        elif instance.state in UNSUCCESSFUL:
            yield HoldupKind(instance.state), how_it_ended(instance)
        elif instance.state is State.RUNNING and node.kind == "check":
            poll = self.polls.get(key)
            yield HoldupKind.CHECK, polling(poll, node.timezone) if poll else "is about to probe"
            if not self.dispatching:
                yield HoldupKind.ENGINE, f"is not being probed, as {self.no_engine}"
        elif instance.state in ACTIVE:
            elapsed = format_duration(max(0, self.now - (instance.started or self.now)))
            killing = instance.state is State.KILLING
            doing = "is being killed" if killing else f"has been running for {elapsed}"
            yield HoldupKind.RUNNING, doing + self.whereabouts.get(key, "")
        elif instance.state is not State.SUCCEEDED:
            yield from self._pending(instance, node)

    def _pending(self, instance: Instance, node: Node) -> Iterator[tuple[HoldupKind, str]]:
        if instance.hold:
            yield (
                HoldupKind.FROZEN,
                "is frozen" + (": its node is paused" if instance.hold is Hold.PAUSE else ""),
            )
        if instance.due > self.now:
            due = local_time(instance.due, node.timezone)
            today = due.date() == local_time(self.now, node.timezone).date()
            when = f"{due:%H:%M}" if today else f"{due:%Y-%m-%d %H:%M}"
            when += f", in {format_duration(instance.due - self.now)}"
            if instance.cause is Cause.RETRY:
                yield HoldupKind.RETRY, f"failed, and will be retried at {when}"
            else:
                yield HoldupKind.TIME, f"is not due until {when}"
        elif not instance.hold and instance.key not in self.blockers:
            if instance.state is State.QUEUED and self.dispatching:
                yield from self._queued(instance, node)
            else:
                yield HoldupKind.ENGINE, f"is ready, but {self.no_engine or 'the engine has yet to start it'}"

    def _queued(self, instance: Instance, node: Node) -> Iterator[tuple[HoldupKind, str]]:
        if node.takes_slot and node.pool in self.unserved:
            yield HoldupKind.POOL, f"waits for a worker: none serves pool {node.pool}"
            return
        siblings = [other for other in self.running if other.node_number == instance.node_number]
        in_pool = [
            other
            for other in self.running
            if (its := self.nodes[other.node_number]).pool == node.pool and its.takes_slot
        ]
        slots = self.pools.get(node.pool, 1)
        if node.max_parallel and len(siblings) >= node.max_parallel:
            limit = f"max_parallel is {node.max_parallel}"
            yield HoldupKind.MAX_PARALLEL, f"waits its turn: {limit}, taken by {self._some(siblings)}"
            return
        pool_is_full = len(in_pool) >= slots
        for lock in node.locks:
            # With a slot free, even fellow readers hold it up: a writer is waiting ahead of it.
            holders = [
                other
                for other in self.running
                for held in self.nodes[other.node_number].locks
                if held.file == lock.file and (held.exclusive or lock.exclusive or not pool_is_full)
            ]
            if holders:
                yield HoldupKind.LOCK, f"waits for {lock.file}, in use by {self._some(holders)}"
                return
        taken = f"{len(in_pool)} of {slots} taken" + (f" by {self._some(in_pool)}" if in_pool else "")
        yield HoldupKind.POOL, f"waits for a slot in pool {node.pool}: {taken}"

    def _some(self, instances: Sequence[Instance]) -> str:
        named = ", ".join(self.id_of(instance.key) for instance in instances[:2])
        return named + (f" and {len(instances) - 2} more" if len(instances) > 2 else "")


def polling(poll: Poll, zone: str) -> str:
    facts = [f"{count(poll.probes, 'probe')} so far", f"until {local_time(poll.deadline, zone):%m-%d %H:%M}"]
    facts[1:1] = [f"next at {local_time(poll.next_at, zone):%H:%M:%S}"] if poll.next_at else []
    return f"waits for {poll.waits_for}; {poll.seen} ({', '.join(facts)})"


def probe_failure(poll: Poll) -> str:
    """Describe a check whose probes keep failing. The text completes "this instance ..."."""
    return f"cannot be probed: {poll.detail}"


def how_it_ended(instance: Instance) -> str:
    if instance.state is State.KILLED:
        return f"was {instance.reason or 'killed'}"
    if instance.state is State.LOST:
        return f"was lost: {instance.reason}"
    return f"failed: {instance.reason}" if instance.reason else f"failed with exit code {instance.exit_code}"


def _absence(node: Node, key: int) -> str:
    day = local_time(split_key(key)[1], node.timezone).date()
    if node.schedule.manual:
        return f"does not exist: {node.name} is manual, and has not been run for {day}"
    if node.valid_until and day > node.valid_until:
        return f"does not exist: {node.name} expired on {node.valid_until}"
    if node.valid_from and day < node.valid_from:
        return f"does not exist: {node.name} is not valid until {node.valid_from}"
    return f"does not exist: {node.name} has not been run for {day}"
