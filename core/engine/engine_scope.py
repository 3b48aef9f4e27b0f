"""Decides which instances an engine may start."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from dawnline.core.engine.backfills import open_instances
from dawnline.core.store import backfills, edges, instances, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.lease import Role


class EngineScope:
    """Contains all instances for `serve`. For a command such as `run`, it contains the requested ones."""

    def __init__(self, role: Role, serves: Collection[int] = ()) -> None:
        self._role = role
        self.is_full = role.full
        self.serves = set(serves)
        self.keys: set[int] = set()

    def __contains__(self, key: int) -> bool:
        return self.is_full or key in self.keys

    def serve(self, request: int) -> None:
        if self._role is Role.LIMITED:
            self.serves.add(request)

    def refresh(self, connection: Connection, catalog: Catalog) -> set[int]:
        """Read the instances of the served requests again. Return the keys that are new in the scope."""
        requested = {key for request in self.serves for key in requests.affected_by(connection, request)}
        for backfill in filter(None, (backfills.read(connection, request) for request in self.serves)):
            requested.update(instance.key for instance in open_instances(connection, backfill))
        new_keys = requested - self.keys
        new_keys |= _idle_ancestors(connection, catalog, new_keys, requested)
        self.keys |= new_keys
        return new_keys


def _idle_ancestors(
    connection: Connection, catalog: Catalog, keys: Iterable[int], known: set[int]
) -> set[int]:
    """Return the skipped and virtual instances that these wait for. Letting them pass starts no work."""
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
