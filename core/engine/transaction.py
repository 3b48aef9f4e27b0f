"""Defines the engine's transaction, through which requests and planning change instances."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import Connection

from dawnline.core.model.instance import Instance
from dawnline.core.store import edges, instances, lease
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.missed_days import MissedDays


@dataclass(slots=True)
class EngineTransaction:
    """Writes changes and remembers them, so that the dispatcher reloads only what has changed."""

    connection: Connection
    catalog: Catalog
    now: float
    change_number: int
    keys_to_reload: set[int] = field(default_factory=set)  # instances that the dispatcher must reload
    checks_to_probe: set[int] = field(default_factory=set)  # the keys of the checks to probe at once
    days_to_rank: set[date] = field(default_factory=set)  # days whose ranks must be computed again
    has_structure_changed: bool = False  # whether nodes have changed, or instances were removed
    has_saved: bool = False  # whether the dispatcher's changes have been stored in it

    def save(self, changed: Collection[Instance]) -> None:
        instances.save(self.connection, changed, self.change_number)
        self.keys_to_reload.update(instance.key for instance in changed)

    def add(self, new: Collection[Instance]) -> None:
        instances.add(self.connection, new, self.change_number)
        self.keys_to_reload.update(instance.key for instance in new)
        self.days_to_rank.update(instance.day for instance in new)

    def remove(self, keys: Collection[int]) -> None:
        if keys:
            instances.remove(self.connection, keys)
            edges.remove_to_parents(self.connection, keys)
            self.keys_to_reload.update(keys)
            self.record_structure_change()

    def add_edges(self, new: Collection[Edge]) -> None:
        edges.add(self.connection, new)
        self.keys_to_reload.update(edge.child for edge in new)

    def save_edges(self, changed: Collection[Edge]) -> None:
        edges.save(self.connection, changed)
        self.keys_to_reload.update(edge.child for edge in changed)

    def missed_days(self) -> MissedDays | None:
        return MissedDays.of(self.catalog, lease.read(self.connection), self.now)

    def reload_catalog(self) -> None:
        self.catalog = Catalog(self.connection)
        self.record_structure_change()

    def record_structure_change(self) -> None:
        """Record that nodes have changed or instances were removed, so that consoles reload their data."""
        self.has_structure_changed = True
        lease.set_fields(self.connection, last_structure_change=self.change_number)


@dataclass(frozen=True, slots=True)
class RequestResult:
    """Holds the answer to a request that was applied."""

    text: str
    affected: Iterable[int] = ()  # instance keys
