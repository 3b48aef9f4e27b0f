"""Which instances an engine may start."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from dawnline.core.engine.backfills import open_instances
from dawnline.core.store import backfills, edges, instances, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.lease import Role


class Scope:
    """All of them for a full engine; for a limited one, those of the requests that it serves."""

    def __init__(self, role: Role, serves: Collection[int] = ()) -> None:
        self._role, self.is_full = role, role.full
        self.serves = set(serves)
        self.keys: set[int] = set()

    def __contains__(self, key: int) -> bool:
        return self.is_full or key in self.keys

    def serve(self, request: int) -> None:
        if self._role is Role.LIMITED:
            self.serves.add(request)

    def refresh(self, connection: Connection, catalog: Catalog) -> set[int]:
        """Returns the keys that have come into it."""
        own = {key for request in self.serves for key in requests.affected_by(connection, request)}
        for backfill in filter(None, (backfills.read(connection, request) for request in self.serves)):
            own.update(instance.key for instance in open_instances(connection, backfill))
        fresh = own - self.keys
        fresh |= _idle_ancestors(connection, catalog, fresh, own)
        self.keys |= fresh
        return fresh


def _idle_ancestors(
    connection: Connection, catalog: Catalog, keys: Iterable[int], known: set[int]
) -> set[int]:
    """Dry runs and virtual instances that these wait for: letting them pass starts no work."""
    found: set[int] = set()
    while keys:
        parents = {parent for each in edges.blockers(connection, keys).values() for parent in each}
        keys = {
            key
            for key, instance in instances.by_keys(connection, parents - known - found).items()
            if instance.dry_run or catalog.entries[instance.node_number].kind == "virtual"
        }
        found |= keys
    return found
