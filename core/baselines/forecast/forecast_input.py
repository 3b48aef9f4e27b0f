"""Defines the data that a forecast starts from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from dawnline.core.baselines.forecast.flow_facts import FlowFacts
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.definitions import Node, RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key, is_scheduled_key, split_key
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import PENDING, FreezeReason, SkipReason, State
from dawnline.core.scheduling.parents import is_parent_satisfied
from dawnline.core.scheduling.pauses import NO_PAUSES, PauseSchedule
from dawnline.core.scheduling.planned_instances import EdgeKind, PlannedInstance


class CheckWait(NamedTuple):
    """Describes how a check has waited so far, over all its attempts and the pauses between them."""

    since: float
    not_ready_at: float  # the last time at which its data was known to be missing
    # What the attempts that a pause stopped have used of `for` and of `max_checks`.
    seconds_used: float = 0
    probes_used: int = 0


@dataclass(slots=True)
class ForecastInput:
    """Holds the instances as they are at `now`.

    A parent that is not in `instances` is *missing*, and blocks its children. `nodes` is indexed by node
    number, `pools` and `unserved` by pool name, and the other dicts by instance key.

    `instances` has the triggered instances too, as they compete for slots. The items of loops are in `flow`.
    """

    now: float
    nodes: Mapping[int, Node]
    pools: Mapping[str, int]
    instances: dict[int, Instance] = field(default_factory=dict)
    parents: dict[int, list[int]] = field(default_factory=dict)  # parents in the same cycle
    earlier_parents: dict[int, list[int]] = field(default_factory=dict)  # parents in a previous cycle
    backfill_limits: Mapping[int, BackfillLimit] = field(default_factory=dict)  # by backfill; only slots
    not_before: dict[int, float] = field(default_factory=dict)  # the earliest time that a check can pass
    polls: dict[int, Poll] = field(default_factory=dict)  # the progress of each unfinished check
    check_waits: Mapping[int, CheckWait] = field(default_factory=dict)  # of checks that did not just begin
    unserved: Mapping[str, str] = field(default_factory=dict)  # the pools where nothing can start, and why
    order_parents: dict[int, set[int]] = field(
        default_factory=dict
    )  # those of `parents` that pass no skip on
    flow: FlowFacts = field(default_factory=FlowFacts)
    pauses: PauseSchedule = NO_PAUSES  # those that are known at `now`, and the maintenance windows

    def link(self, child: int, parent: int, *, earlier: bool, optional: bool) -> None:
        """Add an edge, unless it is optional and its parent is missing."""
        if parent in self.instances or not is_parent_satisfied(None, optional=optional):
            links = self.earlier_parents if earlier else self.parents
            links.setdefault(child, []).append(parent)

    def all_parents(self, key: int) -> list[int]:
        parents = self.parents.get(key, [])
        earlier = self.earlier_parents.get(key)
        return parents + earlier if earlier else parents

    def missing_parents(self) -> set[int]:
        links = (*self.parents.values(), *self.earlier_parents.values())
        return {parent for parents in links for parent in parents} - self.instances.keys()

    def instance_or_missing(self, key: int) -> Instance:
        """Return the instance or item. For a missing one, return a new one, as if it was just asked for."""
        if (instance := self.instances.get(key)) is None:
            if not is_scheduled_key(key):
                return next(item for items in self.flow.items.values() for item in items if item.key == key)
            number, scheduled = split_key(key)
            instance = Instance(
                key, number, scheduled, day_of(scheduled, self.nodes[number].timezone), scheduled
            )
        return instance

    def has_succeeded(self, key: int) -> bool:
        instance = self.instances.get(key)
        return instance is not None and instance.state is State.SUCCEEDED

    def is_satisfied(self, parent: int) -> bool:
        """Return whether the children of a linked parent may go on."""
        instance = self.instances.get(parent)
        return is_parent_satisfied(instance.state if instance else None)

    def has_no_work(self, instance: Instance) -> bool:
        """Return whether the instance is skipped or virtual, and so needs no process and no slot."""
        return instance.dry_run is not None or self.nodes[instance.node_number].task is None

    def instances_on(self, day: date) -> list[Instance]:
        """Return the day's scheduled instances."""
        return [each for each in self.instances.values() if each.day == day and is_scheduled_key(each.key)]

    def add_plan(
        self,
        plan: list[PlannedInstance],
        numbers: Mapping[str, int],
        paused: set[int],
        will_be_stored: Callable[[int], bool] = lambda key: False,
    ) -> list[int]:
        """Add the planned instances that are not stored, as waiting ones. Return their keys.

        An edge to a parent that `will_be_stored` is never optional.
        """
        added = {}
        for planned in plan:
            number = numbers[planned.node]
            key = instance_key(number, planned.scheduled)
            if key not in self.instances:
                added[key] = planned
                instance = Instance(key, number, planned.scheduled, planned.day, planned.scheduled)
                self.instances[key] = instance
                instance.dry_run = SkipReason.CALENDAR if planned.left_out else None
                instance.hold = FreezeReason.PAUSE if number in paused else None
        for key, planned in added.items():
            for node, scheduled, kind in planned.parents:
                parent = instance_key(numbers[node], scheduled)
                optional = kind.is_optional and not will_be_stored(parent)
                self.link(key, parent, earlier=kind is EdgeKind.PREVIOUS, optional=optional)
        return list(added)

    def succeed_without_work(self, keys: list[int]) -> None:
        """Mark these virtual or skipped instances as succeeded, if they are due and their parents are done.

        The engine would have done so. This is needed because imported history has no virtual instances.
        """
        waiting = [self.instances[key] for key in keys if self.has_no_work(self.instances[key])]
        while ready := [each for each in waiting if self._would_have_passed(each)]:
            for instance in ready:
                parent_finishes = (
                    self.instances[key].finished or 0 for key in self.all_parents(instance.key)
                )
                instance.succeed_without_running(max(instance.due, *parent_finishes))

    def _would_have_passed(self, instance: Instance) -> bool:
        parents = self.all_parents(instance.key)
        is_due = instance.state in PENDING and instance.due <= self.now and not instance.hold
        if (
            self.nodes[instance.node_number].when
            or self.nodes[instance.node_number].run_if is RunIf.ANY_FAILED
        ):
            return False  # It may have been skipped instead.
        return is_due and bool(parents) and all(map(self.is_satisfied, parents))
