"""Keeps the instances that are ready, but that a pause or a maintenance window holds."""

from math import inf

from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.scheduling.pauses import NO_PAUSES, PauseSchedule


class PausedInstances:
    """Asks the schedule only when a pause begins or ends, so that a dispatch stays cheap."""

    def __init__(self) -> None:
        self.schedule = NO_PAUSES
        self.keys: set[int] = set()
        # No pause begins or ends from `valid_from` until `valid_until`. The rest is true only in that time.
        self.valid_from = -inf
        self.valid_until = inf
        self.is_any_pause_active = False
        self.next_release = inf  # the earliest time at which one of the instances may start
        self._free_at: dict[int, float] = {}  # for each node number, the time from which it may start

    def use(self, schedule: PauseSchedule) -> None:
        if schedule or self.schedule:
            self.schedule = schedule
            self.valid_from = inf

    def release_all(self, now: float) -> set[int]:
        """Read the schedule for this time. Return the instances that were held, to be examined again."""
        self.valid_from = now
        self.valid_until = self.schedule.next_change(now)
        self.is_any_pause_active = bool(self.schedule.active(now))
        self.next_release = inf
        self._free_at.clear()
        released = self.keys
        self.keys = set()
        return released

    def add_if_held(self, instance: Instance, node: Node, now: float) -> bool:
        """Keep the instance if a pause holds its node. Return whether one does."""
        number = instance.node_number
        if number not in self._free_at:
            self._free_at[number] = self.schedule.free_at(node, now)
        if self._free_at[number] <= now:
            return False
        self.keys.add(instance.key)
        self.next_release = min(self.next_release, self._free_at[number])
        return True
