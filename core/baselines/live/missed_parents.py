"""Plans the ancestors that were missed during a long downtime, and that the engine has not stored yet.

Without them, a forecast would take those parents for missing, and would call its baseline blocked.
"""

from collections.abc import Collection
from datetime import date

from sqlalchemy import Connection

from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance_keys import instance_key, split_key
from dawnline.core.scheduling.planned_instances import PlannedInstance
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import instances
from dawnline.core.store.missed_days import MissedDays

MOST_PLANNED = 20_000  # Beyond this many, a parent does count as missing. That keeps a forecast quick.


class MissedParents:
    """Plans each node's missed day at most once."""

    def __init__(self, connection: Connection, missed: MissedDays) -> None:
        self._connection = connection
        self._missed = missed
        catalog = missed.catalog
        self._planner = Planner(
            catalog.project, instances.stored_instants_reader(connection, catalog.numbers)
        )
        self._seen: set[tuple[int, date]] = set()
        self._planned_count = 0

    def plan(self, absent: Collection[int]) -> list[PlannedInstance]:
        """Return the unstored days that hold these instances, and those that hold their ancestors."""
        plan: list[PlannedInstance] = []
        while absent and self._planned_count < MOST_PLANNED:
            level = self._plan_days_of(absent)
            plan += level
            self._planned_count += len(level)
            absent = self.parents_of(level)
        return plan

    def parents_of(self, plan: list[PlannedInstance]) -> set[int]:
        numbers = self._missed.catalog.numbers
        return {instance_key(numbers[each.node], each.scheduled) for child in plan for each in child.parents}

    def _plan_days_of(self, keys: Collection[int]) -> list[PlannedInstance]:
        entries = self._missed.catalog.entries
        by_day: dict[date, list[int]] = {}
        for number, scheduled in map(split_key, filter(self._missed.includes_key, keys)):
            day = day_of(scheduled, entries[number].timezone)
            if (number, day) not in self._seen:
                self._seen.add((number, day))
                by_day.setdefault(day, []).append(number)
        plan = []
        for day, numbers in by_day.items():
            unstored = self._missed.unstored(self._connection, numbers, [day])
            plan += self._planner.plan(day, [entries[number].name for number in unstored])
        return plan
