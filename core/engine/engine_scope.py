"""Decides which instances an engine may start."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from dawnline.core.engine.backfills import instances_of_open_days
from dawnline.core.model.instance import Instance
from dawnline.core.store import backfills, edges, instances, items, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.lease import Role


class EngineScope:
    """The instances that an engine may start: all for a full engine, and the requested ones for `run`."""

    def __init__(self, role: Role, requests_to_serve: Collection[int] = ()) -> None:
        self._role = role
        self.is_full = role.full
        self._requests = set(requests_to_serve)
        self._keys: set[int] = set()

    def __contains__(self, key: int) -> bool:
        return self.is_full or key in self._keys

    def add_request(self, request: int) -> None:
        if self._role is Role.LIMITED:
            self._requests.add(request)

    def add_items(self, opened: Iterable[Instance]) -> None:
        """Include the items of a loop that this engine has begun."""
        if not self.is_full:
            self._keys.update(item.key for item in opened)

    def refresh(self, connection: Connection, catalog: Catalog) -> set[int]:
        """Read the instances of the served requests again. Return the keys that are new in the scope."""
        requested: set[int] = set()
        for request in self._requests:
            requested.update(requests.affected_by(connection, request))
            if backfill := backfills.read(connection, request):
                requested.update(instance.key for instance in instances_of_open_days(connection, backfill))
        new_keys = requested - self._keys
        item_keys = set(items.keys_of(connection, new_keys))
        new_keys |= ancestors_without_work(connection, catalog, new_keys, requested)
        new_keys |= item_keys
        self._keys |= new_keys
        return new_keys


def ancestors_without_work(
    connection: Connection, catalog: Catalog, keys: Iterable[int], known: set[int]
) -> set[int]:
    """Return the skipped and virtual instances that `keys` wait for. Letting them pass starts no work."""
    found: set[int] = set()
    while keys:
        parents = {parent for each in edges.blockers(connection, keys).values() for parent in each}
        keys = {
            key
            for key, instance in instances.by_keys(connection, parents - known - found).items()
            if instance.dry_run or catalog.nodes[instance.node_number].task is None
        }
        found |= keys
    return found
