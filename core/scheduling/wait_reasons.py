"""Explains why an instance has not succeeded, down to the root causes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from dawnline.core.common.command_hints import command_for_id, with_environment
from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.definitions import Catchup, Node, RerunRule, RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key, node_number_of, run_of, split_key
from dawnline.core.model.pauses import Pause
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, AttemptCause, FreezeReason, State
from dawnline.core.scheduling.pauses import NO_PAUSES, PauseSchedule
from dawnline.core.scheduling.ready_queues import locks_conflict

LISTED_ITEMS = 3  # Of a loop's items in one state, only this many get a wait reason of their own.
_ITEM_STATES = (
    *(State.FAILED, State.LOST, State.KILLED),
    *(State.KILLING, State.RUNNING, State.QUEUED, State.WAITING, State.SUCCEEDED),
)


class WaitReasonKind(StrEnum):
    """Names the kinds of wait reason in the order of listing. Those that need a person come first."""

    FAILED = "failed"
    KILLED = "killed"
    LOST = "lost"
    FROZEN = "frozen"
    MISSING = "missing"
    PAUSED = "paused"
    ENGINE = "engine"
    CHECK = "check"
    RUNNING = "running"
    RETRY = "retry"
    BACKFILL = "backfill"
    LOCK = "lock"
    MAX_PARALLEL = "max_parallel"
    POOL = "pool"
    TIME = "time"
    # These say how an instance depends on others, which have reasons of their own.
    LOOP = "loop"
    RUN_IF = "run_if"
    OUTSIDE_RUN = "outside_run"
    SKIPPED = "skipped"


_ORDER = {kind: place for place, kind in enumerate(WaitReasonKind)}
NEEDS_PERSON = frozenset(kind for kind in WaitReasonKind if _ORDER[kind] <= _ORDER[WaitReasonKind.MISSING])


class Remedy(NamedTuple):
    """Holds a command that deals with a wait reason."""

    command: str
    effect: str  # completes "this command ..."


@dataclass(frozen=True, slots=True)
class WaitReason:
    """Describes one thing that keeps an instance from succeeding, or that made it skip its work."""

    key: int
    id: str
    kind: WaitReasonKind
    text: str  # completes "this instance ..."
    depth: int  # 0 for the instance that was asked about, 1 for its parents, and so on
    remedy: Remedy | None = None
    pause: Pause | None = None  # for PAUSED: the pause or the window
    zone: str = "UTC"  # for PAUSED: the project's time zone

    @property
    def needs_person(self) -> bool:
        if self.pause:
            return self.pause.until is None
        return self.kind in NEEDS_PERSON


@dataclass(frozen=True, slots=True)
class WaitAnalysis:
    """Finds wait reasons from some instances, the ancestors that they wait for, and what is running."""

    instances: Mapping[int, Instance]
    blockers: Mapping[int, Sequence[int]]  # the parents that each instance waits for, or a loop's items
    running: Sequence[Instance]
    polls: Mapping[int, Poll]  # of the running checks
    nodes: Mapping[int, Node]
    pools: Mapping[str, int]
    id_of: Callable[[int], str]
    is_removed: Callable[[int], bool]  # whether a deploy has removed the node with this number
    no_engine: str | None  # what is wrong with the engine; None if a live one starts everything that is due
    dispatching: bool  # whether any engine is live, even one that starts only the instances of a `run`
    now: float
    # For each running instance, the text about its worker or its host that is added to its wait reason.
    worker_notes: Mapping[int, str] = field(default_factory=dict)
    unserved: Sequence[str] = ()  # the pools that no worker serves
    item_counts: Mapping[int, Mapping[State, int]] = field(default_factory=dict)  # of the running loops
    pauses: PauseSchedule = NO_PAUSES
    backfill_limits: Mapping[int, BackfillLimit] = field(default_factory=dict)
    queued: Sequence[Instance] = ()  # outside any backfill; read only if a backfill may wait for them
    # For each node that has any, the days of a long downtime that are not stored yet, in order.
    unstored_days: Mapping[int, Sequence[date]] = field(default_factory=dict)

    def wait_reasons(self, *keys: int) -> list[WaitReason]:
        """Return the wait reasons of these instances, and of all the ancestors that they wait for."""
        reasons = []
        visited = set(keys)
        level = list(keys)
        depth = 0
        while level:
            next_level = []
            for key in level:
                for kind, text in self._own_reasons(key):
                    reasons.append(WaitReason(key, self.id_of(key), kind, text, depth, self._remedy(key)))
                reasons += [self._paused_reason(key, pause, depth) for pause in self._pauses_of(key)]
                parents = self._listed_blockers(key)
                next_level += [parent for parent in parents if parent not in visited]
                visited.update(parents)
            level = next_level
            depth += 1
        return sorted(reasons, key=lambda reason: (_ORDER[reason.kind], -reason.depth, reason.key))

    def stuck(self, is_lasting: Callable[[int, WaitReasonKind], bool]) -> set[int]:
        """Return the instances that are held up, directly or through an ancestor, by a lasting wait reason.

        `is_lasting` is given an instance's key and a kind of wait reason, and says whether it will last.
        """
        children: dict[int, list[int]] = {}
        for child, parents in self.blockers.items():
            for parent in parents:
                children.setdefault(parent, []).append(child)
        keys = {*self.instances, *children}
        stack = [key for key in keys if any(is_lasting(key, kind) for kind, _ in self._own_reasons(key))]
        stack += [key for key in keys if self._pauses_of(key) and is_lasting(key, WaitReasonKind.PAUSED)]
        stuck = set(stack)
        while stack:
            newly_stuck = set(children.get(stack.pop(), ())) - stuck
            stuck |= newly_stuck
            stack += newly_stuck
        return stuck

    def paused_until(self, key: int) -> float:
        """Return when no pause or window will hold a pending instance any longer, or infinity."""
        instance = self.instances[key]
        return self.pauses.free_at(self.nodes[instance.node_number], max(self.now, instance.due))

    def _pauses_of(self, key: int) -> list[Pause]:
        instance = self.instances.get(key)
        if instance is None or instance.state not in PENDING or instance.dry_run or not self.pauses:
            return []
        return self.pauses.holding(self.nodes[instance.node_number], max(self.now, instance.due))

    def _paused_reason(self, key: int, pause: Pause, depth: int) -> WaitReason:
        zone = self.pauses.settings.timezone
        text = f"{'will be' if self.instances[key].due > self.now else 'is'} held: "
        text += pause.describe(zone, self.now)
        remedy = None if pause.window else Remedy(pause.target.resume_command, "ends a pause")
        return WaitReason(key, self.id_of(key), WaitReasonKind.PAUSED, text, depth, remedy, pause, zone)

    def _listed_blockers(self, key: int) -> Sequence[int]:
        """Return what the instance waits for. Of a loop's items, return only the first few in each state."""
        blockers = self.blockers.get(key, ())
        if not blockers or self.instances[key].state in PENDING:
            return blockers
        seen: Counter[State] = Counter()
        listed = []
        for item in sorted((self.instances[each] for each in blockers), key=lambda item: not item.hold):
            seen[item.state] += 1
            most = 1 if item.state is State.QUEUED else LISTED_ITEMS  # Queued items all say the same.
            if seen[item.state] <= most:
                listed.append(item.key)
        return listed

    def _remedy(self, key: int) -> Remedy | None:
        """Return the command that repeats the unsuccessful part of a loop."""
        instance = self.instances.get(key)
        if instance is None or instance.state is not State.FAILED:
            return None
        if self.nodes[instance.node_number].rerun is RerunRule.NEVER:
            return None
        if instance.items and instance.items_to_repeat is not None:
            effect = "repeats only the items that did not succeed"
        elif instance.loop in self.item_counts:
            effect = "repeats one item, while the loop goes on"
        else:
            return None
        return Remedy(command_for_id("rerun", self.id_of(key)), effect)

    def _own_reasons(self, key: int) -> Iterator[tuple[WaitReasonKind, str]]:
        """Yield the instance's own wait reasons, without those of its parents."""
        node_number = node_number_of(key)
        node = self.nodes[node_number]
        instance = self.instances.get(key)
        if instance is None and self.is_removed(node_number):
            hint = with_environment("`dawnline unlink` lets its child go on")
            yield WaitReasonKind.MISSING, f"does not exist: {node.name} has been removed; {hint}"
        elif instance is None and self._is_on_unstored_day(key, node):
            plan = self.no_engine or "the engine will store it after the older ones"
            yield WaitReasonKind.ENGINE, f"was missed during downtime, and is not stored yet: {plan}"
        elif instance is None:
            yield WaitReasonKind.MISSING, _why_missing(node, key)
        elif instance.state in UNSUCCESSFUL:
            yield WaitReasonKind(instance.state), how_it_ended(instance)
        elif instance.is_running_loop:
            yield WaitReasonKind.LOOP, _describe_loop(instance, self.item_counts.get(key, {}))
        elif instance.state is State.RUNNING and node.polling:
            poll = self.polls.get(key)
            yield WaitReasonKind.CHECK, describe_poll(poll, node.timezone) if poll else "is about to probe"
            if not self.dispatching:
                yield WaitReasonKind.ENGINE, f"is not being probed, as {self.no_engine}"
        elif instance.state in ACTIVE:
            elapsed = format_duration(max(0, self.now - (instance.started or self.now)))
            killing = instance.state is State.KILLING
            doing = "is being killed" if killing else f"has been running for {elapsed}"
            yield WaitReasonKind.RUNNING, doing + self.worker_notes.get(key, "")
        elif instance.state is not State.SUCCEEDED:
            yield from self._reasons_while_pending(instance, node)
            yield from self._rules_of_waiting(instance, node)

    def _is_on_unstored_day(self, key: int, node: Node) -> bool:
        days = self.unstored_days.get(node_number_of(key), ())
        return is_scheduled_key(key) and local_time(split_key(key)[1], node.timezone).date() in days

    def _rules_of_waiting(self, instance: Instance, node: Node) -> Iterator[tuple[WaitReasonKind, str]]:
        """Yield why an instance waits for others that are not simply its parents in the same run."""
        blockers = self.blockers.get(instance.key, ())
        if blockers and node.run_if.is_cleanup:
            text = f"waits for {self._ids(blockers)} to end, and runs even after a failure"
            if node.run_if is RunIf.ANY_FAILED:
                text = f"waits for {self._ids(blockers)} to end, and runs only after a failure"
            yield WaitReasonKind.RUN_IF, f"{text} (run_if: {node.run_if})"
        outside = [key for key in blockers if run_of(key) != instance.run]
        if outside and instance.run is not None:
            text = f"waits for {self._ids(outside)}, outside its run: a trigger does not bypass a parent"
            yield WaitReasonKind.OUTSIDE_RUN, text

    def _ids(self, keys: Sequence[int]) -> str:
        return first_names([self.id_of(key) for key in keys], 3)

    def _reasons_while_pending(self, instance: Instance, node: Node) -> Iterator[tuple[WaitReasonKind, str]]:
        if instance.hold:
            detail = ": its node is paused" if instance.hold is FreezeReason.PAUSE else ""
            yield WaitReasonKind.FROZEN, f"is frozen{detail}"
        if instance.due > self.now:
            due = local_time(instance.due, node.timezone)
            today = due.date() == local_time(self.now, node.timezone).date()
            when = f"{due:%H:%M}" if today else f"{due:%Y-%m-%d %H:%M}"
            when += f", in {format_duration(instance.due - self.now)}"
            if instance.cause is AttemptCause.RETRY:
                how = "timed out" if "timed out" in (instance.reason or "") else "failed"
                yield WaitReasonKind.RETRY, f"{how}, and will be retried at {when}"
            else:
                yield WaitReasonKind.TIME, f"is not due until {when}"
        elif not (instance.hold or instance.key in self.blockers or self._pauses_of(instance.key)):
            if self.dispatching and (text := self._wait_in_backfill(instance, node)):
                yield WaitReasonKind.BACKFILL, text
            elif instance.state is State.QUEUED and self.dispatching:
                yield from self._reasons_while_queued(instance, node)
            else:
                problem = self.no_engine or self._why_not_started(instance, node)
                yield WaitReasonKind.ENGINE, f"is ready, but {problem}"

    def _why_not_started(self, instance: Instance, node: Node) -> str:
        days = self.unstored_days.get(instance.node_number)
        if days and days[0] < instance.day and node.catchup is Catchup.ALL:
            return "the older instances that were missed during downtime run first"
        return "the engine has yet to start it"

    def _wait_in_backfill(self, instance: Instance, node: Node) -> str | None:
        """Return how a ready instance's backfill holds it back, or None if it does not."""
        if instance.backfill is None or (limit := self.backfill_limits.get(instance.backfill)) is None:
            return None
        if instance.day in limit.days_on_hold:
            return f"waits for its day's turn in backfill {instance.backfill}"
        if limit.slots is None or instance.state is not State.QUEUED or not node.takes_slot:
            return None
        holders = [
            other
            for other in self.running
            if other.backfill == instance.backfill and self.nodes[other.node_number].takes_slot
        ]
        if len(holders) >= limit.slots:
            taken = f"{len(holders)} of {limit.slots} taken by {self._first_ids(holders)}"
            return f"waits for a slot of backfill {instance.backfill}: {taken}"
        first = [
            each for each in self.queued if locks_conflict(self.nodes[each.node_number].locks, node.locks)
        ]
        if first:
            return f"leaves its database file to live work that is queued for it: {self._first_ids(first)}"
        return None

    def _reasons_while_queued(self, instance: Instance, node: Node) -> Iterator[tuple[WaitReasonKind, str]]:
        if node.takes_slot and node.pool in self.unserved:
            yield WaitReasonKind.POOL, f"waits for a worker: none serves pool {node.pool}"
            return
        siblings = [other for other in self.running if other.node_number == instance.node_number]
        in_pool = [
            other
            for other in self.running
            if self.nodes[other.node_number].pool == node.pool and self.nodes[other.node_number].takes_slot
        ]
        slots = self.pools.get(node.pool, 1)
        if node.max_parallel and len(siblings) >= node.max_parallel:
            limit = f"max_parallel is {node.max_parallel}"
            yield (
                WaitReasonKind.MAX_PARALLEL,
                f"waits its turn: {limit}, taken by {self._first_ids(siblings)}",
            )
            return
        pool_is_full = len(in_pool) >= slots
        for lock in node.locks:
            # Readers do not block a reader. But if a slot is free and a reader still waits, it is behind a
            # queued writer, which waits for the running readers. In that case, name those readers too.
            holders = [
                other
                for other in self.running
                for held in self.nodes[other.node_number].locks
                if held.file == lock.file and (held.exclusive or lock.exclusive or not pool_is_full)
            ]
            if holders:
                yield WaitReasonKind.LOCK, f"waits for {lock.file}, in use by {self._first_ids(holders)}"
                return
        taken = f"{len(in_pool)} of {slots} taken" + (f" by {self._first_ids(in_pool)}" if in_pool else "")
        yield WaitReasonKind.POOL, f"waits for a slot in pool {node.pool}: {taken}"

    def _first_ids(self, instances: Sequence[Instance]) -> str:
        named = ", ".join(self.id_of(instance.key) for instance in instances[:2])
        return named + (f" and {len(instances) - 2} more" if len(instances) > 2 else "")


def describe_poll(poll: Poll, zone: str) -> str:
    """Describe what a polling check waits for. The text completes "this instance ..."."""
    facts = [f"{count(poll.probes, 'probe')} so far"]
    if poll.next_at:
        facts.append(f"next at {local_time(poll.next_at, zone):%H:%M:%S}")
    facts.append(f"until {local_time(poll.deadline, zone):%m-%d %H:%M}")
    return f"waits for {poll.waits_for}; {poll.seen} ({', '.join(facts)})"


def describe_probe_failure(poll: Poll) -> str:
    """Describe a check whose probes keep failing. The text completes "this instance ..."."""
    return f"cannot be probed: {poll.detail}"


def how_it_ended(instance: Instance) -> str:
    """Describe an instance that did not succeed. The text completes "this instance ..."."""
    if instance.state is State.KILLED:
        return f"was {instance.reason or 'killed'}"
    if instance.items and instance.reason:
        return f"{'was lost' if instance.state is State.LOST else 'failed'}, because {instance.reason}"
    if instance.state is State.LOST:
        return f"was lost: {instance.reason}"
    return f"failed: {instance.reason}" if instance.reason else f"failed with exit code {instance.exit_code}"


def _describe_loop(loop: Instance, counts: Mapping[State, int]) -> str:
    doing = "is being killed, with its" if loop.state is State.KILLING else "is running its"
    states = ", ".join(f"{counts[state]:,} {state}" for state in _ITEM_STATES if counts.get(state))
    return f"{doing} {count(loop.items or 0, 'item')}: {states}"


def _why_missing(node: Node, key: int) -> str:
    if not is_scheduled_key(key):
        return "no longer exists: a deploy or retention has deleted it"
    _, scheduled = split_key(key)
    day = local_time(scheduled, node.timezone).date()
    if node.schedule.manual:
        return f"does not exist: {node.name} is manual, and has not been run for {day}"
    if node.valid_until and day > node.valid_until:
        return f"does not exist: {node.name} expired on {node.valid_until}"
    if node.valid_from and day < node.valid_from:
        return f"does not exist: {node.name} is not valid until {node.valid_from}"
    return f"does not exist: {node.name} has not been run for {day}"
