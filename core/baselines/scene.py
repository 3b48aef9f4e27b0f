"""What a forecast starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from dawnline.core.dispatch.instance import Instance, instance_key, split_key
from dawnline.core.dispatch.polls import Poll
from dawnline.core.dispatch.states import PENDING, DryRun, Hold, State
from dawnline.core.planning.instances import EdgeKind, PlannedInstance
from dawnline.core.project.definitions import Node
from dawnline.core.project.wall_clock import day_of


@dataclass(slots=True)
class Scene:
    """Instances as they stand at `now`. A parent that is not among them is missing, and waited for."""

    now: float
    nodes: Mapping[int, Node]
    pools: Mapping[str, int]
    instances: dict[int, Instance] = field(default_factory=dict)
    parents: dict[int, list[int]] = field(default_factory=dict)  # of the same cycle
    earlier: dict[int, list[int]] = field(default_factory=dict)  # previous-cycle parents
    not_before: dict[int, float] = field(default_factory=dict)  # the soonest that polling checks can pass
    polls: dict[int, Poll] = field(default_factory=dict)  # of the checks that poll, or wait for a retry
    unserved: Mapping[str, str] = field(default_factory=dict)  # the pools where nothing can start, and why

    def link(self, child: int, parent: int, *, earlier: bool) -> None:
        (self.earlier if earlier else self.parents).setdefault(child, []).append(parent)

    def all_parents(self, key: int) -> list[int]:
        parents, earlier = self.parents.get(key, []), self.earlier.get(key)
        return parents + earlier if earlier else parents

    def instance_or_missing(self, key: int) -> Instance:
        """A missing one is given as if somebody had just asked for it."""
        if (instance := self.instances.get(key)) is None:
            number, scheduled = split_key(key)
            instance = Instance(
                key, number, scheduled, day_of(scheduled, self.nodes[number].timezone), scheduled
            )
        return instance

    def has_succeeded(self, key: int) -> bool:
        instance = self.instances.get(key)
        return instance is not None and instance.state is State.SUCCEEDED

    def is_idle(self, instance: Instance) -> bool:
        """Whether it passes with no process and no slot."""
        return instance.dry_run is not None or self.nodes[instance.node_number].task is None

    def on(self, day: date) -> list[Instance]:
        return [instance for instance in self.instances.values() if instance.day == day]

    def add_plan(
        self, plan: list[PlannedInstance], numbers: Mapping[str, int], paused: set[int]
    ) -> list[int]:
        """Take instances that are not stored as waiting. Returns their keys."""
        fresh = {}
        for planned in plan:
            number = numbers[planned.node]
            key = instance_key(number, planned.scheduled)
            if key not in self.instances:
                fresh[key] = planned
                instance = self.instances[key] = Instance(
                    key, number, planned.scheduled, planned.day, planned.scheduled
                )
                instance.dry_run = DryRun.CALENDAR if planned.left_out else None
                instance.hold = Hold.PAUSE if number in paused else None
        for key, planned in fresh.items():
            for node, scheduled, kind in planned.parents:
                parent = instance_key(numbers[node], scheduled)
                if kind is EdgeKind.SAME_CYCLE or parent in self.instances:
                    self.link(key, parent, earlier=kind is EdgeKind.PREVIOUS)
        return list(fresh)

    def pass_idle(self, keys: list[int]) -> None:
        """Of these, let pass what would have: imported history has no rows for virtual nodes."""
        waiting = [self.instances[key] for key in keys if self.is_idle(self.instances[key])]
        while ready := [each for each in waiting if self._would_have_passed(each)]:
            for instance in ready:
                ends = (self.instances[key].finished or 0 for key in self.all_parents(instance.key))
                instance.pass_through(max(instance.due, *ends))

    def _would_have_passed(self, instance: Instance) -> bool:
        parents = self.all_parents(instance.key)
        due = instance.state in PENDING and instance.due <= self.now and not instance.hold
        return due and bool(parents) and all(map(self.has_succeeded, parents))
