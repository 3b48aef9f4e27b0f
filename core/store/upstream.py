"""Reads the instances above an instance, as far as `run_if` needs them."""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection

from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import PENDING
from dawnline.core.scheduling.conditions import ancestors_of, awaited_by_cleanup
from dawnline.core.scheduling.parents import is_parent_satisfied
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import edges, instances


class StoredUpstream:
    """Implements `scheduling.conditions.Upstream`. It reads each instance and each edge only once."""

    def __init__(self, connection: Connection, nodes: Mapping[int, Node], start: Iterable[Instance]) -> None:
        self.nodes = nodes
        self.instances = {instance.key: instance for instance in start}
        self.parents: dict[int, list[int]] = {}
        self.earlier_parents: dict[int, list[int]] = {}
        self._with_parent_in_run: set[int] = set()  # A triggered instance in here came with --downstream.
        self._connection = connection

    def load_parents(self, keys: Collection[int]) -> None:
        new_keys = [key for key in keys if key not in self.parents]
        self.parents.update((key, []) for key in new_keys)
        found = edges.to_parents(self._connection, new_keys)
        self._with_parent_in_run.update(edge.child for edge in found if edge.kind is EdgeKind.SAME_CYCLE)
        linked = [edge for edge in found if not edge.unlinked]
        unread = {edge.parent for edge in linked if edge.parent not in self.instances}
        self.instances |= instances.by_keys(self._connection, unread)
        for edge in linked:
            if edge.parent in self.instances or not is_parent_satisfied(None, optional=edge.optional):
                links = self.parents if edge.kind.is_same_cycle else self.earlier_parents
                links.setdefault(edge.child, []).append(edge.parent)

    def was_named_in_trigger(self, instance: Instance) -> bool:
        """Return whether this is the first instance of a triggered run. Its parents must be loaded."""
        return instance.run is not None and instance.key not in self._with_parent_in_run

    def ancestors(self, key: int) -> dict[int, list[int]]:
        return ancestors_of(key, self, self.load_parents)


def blocking_parents(
    connection: Connection, nodes: Mapping[int, Node], children: Iterable[Instance]
) -> dict[int, list[int]]:
    """Return the parents that each instance waits for. A cleanup waits for ancestors at any distance."""
    pending = [each for each in children if each.state in PENDING and each.loop is None]
    cleanups = [each for each in pending if nodes[each.node_number].run_if.is_cleanup]
    found = edges.blockers(connection, [each.key for each in pending])
    upstream = StoredUpstream(connection, nodes, cleanups)
    for cleanup in cleanups:
        found[cleanup.key] = sorted(awaited_by_cleanup(upstream.ancestors(cleanup.key), upstream))
    return {key: blockers for key, blockers in found.items() if blockers}
