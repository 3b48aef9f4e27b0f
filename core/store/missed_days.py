"""Finds the days of a long downtime whose instances are not all stored yet.

They are the days after the lease's `planned_through` and before today. A node's instances of one day are
stored together, so a node that has an instance on such a day has them all.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, select

from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Catchup
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key, split_key
from dawnline.core.model.states import State
from dawnline.core.scheduling.horizon import DAY, days_between, horizon
from dawnline.core.scheduling.timetable import is_valid_on
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.database import batches
from dawnline.core.store.instances import IS_SCHEDULED
from dawnline.core.store.lease import Lease
from dawnline.core.store.tables import INSTANCE


@dataclass(frozen=True, slots=True)
class MissedDays:
    """The range of the missed days, with both ends included. It is never empty."""

    catalog: Catalog
    first: date
    last: date
    last_scheduled_at: float  # when a full engine last ran

    @classmethod
    def of(cls, catalog: Catalog, held: Lease, now: float) -> "MissedDays | None":
        """Return None if no day is missed. If no full engine has ever run, no day counts as missed."""
        if held.planned_through is None or held.last_scheduled_at is None or not catalog.version:
            return None
        today, _ = horizon(catalog.zones, now)
        first = held.planned_through + DAY
        return cls(catalog, first, today - DAY, held.last_scheduled_at) if first < today else None

    @property
    def days(self) -> list[date]:
        return list(days_between(self.first, self.last))

    def includes(self, number: int, day: date) -> bool:
        """Return whether this is a missed day on which the node has instances, stored or not."""
        entry = self.catalog.entries[number]
        if not (entry.live and self.first <= day <= self.last):
            return False
        node = self.catalog.nodes[number]
        was_deployed = day >= day_of(entry.since, entry.timezone)
        return was_deployed and not node.schedule.manual and is_valid_on(node, day)

    def includes_key(self, key: int) -> bool:
        """Return whether the key names an instance of a missed day, stored or not."""
        if not is_scheduled_key(key):
            return False
        number, scheduled = split_key(key)
        return self.includes(number, day_of(scheduled, self.catalog.entries[number].timezone))

    def will_skip(self, instance: Instance) -> bool:
        """Return whether `catchup` skips an instance that is stored only now, after the downtime.

        The one instance that `catchup: latest` runs was stored when the downtime ended.
        """
        number = instance.node_number
        return (
            self.catalog.nodes[number].catchup is not Catchup.ALL
            and instance.scheduled <= self.last_scheduled_at
            and self.includes(number, instance.day)
        )

    def unstored(
        self, connection: Connection, numbers: Collection[int], days: Iterable[date]
    ) -> dict[int, list[date]]:
        """Return, for each of the nodes that has any, those of the days that are still to be stored."""
        wanted = sorted(day for day in days if self.first <= day <= self.last)
        if not wanted:
            return {}
        query = select(INSTANCE.c.node_number, INSTANCE.c.day).distinct()
        query = query.where(INSTANCE.c.day.between(wanted[0], wanted[-1]), IS_SCHEDULED)
        stored = {
            (number, day)
            for batch in batches(numbers)
            for number, day in connection.execute(query.where(INSTANCE.c.node_number.in_(batch)))
        }
        found = {}
        for number in numbers:
            absent = [day for day in wanted if (number, day) not in stored and self.includes(number, day)]
            if absent:
                found[number] = absent
        return found

    def nodes_with_unfinished_work(self, connection: Connection) -> set[int]:
        """Return the nodes with an instance before today that has not succeeded, and is no plain skip."""
        will_pass = (
            (INSTANCE.c.state == State.WAITING) & INSTANCE.c.dry_run.is_not(None) & INSTANCE.c.hold.is_(None)
        )
        query = select(INSTANCE.c.node_number).distinct()
        query = query.where(INSTANCE.c.state.in_(set(State) - {State.SUCCEEDED}), ~will_pass)
        is_before_today = (INSTANCE.c.day <= self.last).is_(True)  # IS TRUE hides the index on days.
        return set(connection.execute(query.where(is_before_today)).scalars())
