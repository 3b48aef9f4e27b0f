"""Keeps triggered instances waiting for their parents outside the run, when a deploy changes those parents.

A deploy plans scheduled instances again, and deletes the edges to those that it discards. Nothing plans a
triggered instance again, so without this it would start at once.
"""

from collections import defaultdict
from dataclasses import dataclass

from dawnline.core.common.time_zones import day_of
from dawnline.core.engine.outside_parents import first_planned_key, outside_parent
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of, split_key
from dawnline.core.model.states import FINISHED, PENDING, State
from dawnline.core.scheduling.parents import is_parent_satisfied
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.triggered_graph import needed_parents
from dawnline.core.store import edges, instances, triggered_runs
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge


@dataclass(frozen=True, slots=True)
class TriggeredWaits:
    """Holds the triggered instances that may still start, as they were before a deploy."""

    catalog: Catalog
    children: list[Instance]
    edges_by_child: dict[int, list[Edge]]
    awaited: set[int]  # the keys of the parents that have not succeeded

    @classmethod
    def read(cls, transaction: EngineTransaction) -> "TriggeredWaits":
        connection = transaction.connection
        # An instance that was killed while it waited can be rerun.
        found = triggered_runs.instances_in(connection, {*PENDING, State.KILLED})
        children = [each for each in found if each.state in PENDING or not each.attempts]
        keys = [child.key for child in children]
        edges_by_child = defaultdict(list)
        for edge in edges.to_parents(connection, keys):
            edges_by_child[edge.child].append(edge)
        awaited = {parent for parents in edges.blockers(connection, keys).values() for parent in parents}
        return cls(transaction.catalog, children, edges_by_child, awaited)

    def relink(self, transaction: EngineTransaction) -> None:
        """Give the instances their edges for the new version. Call this after its days are planned."""
        for child in self.children:
            if transaction.catalog.entries[child.node_number].live:
                self._relink_child(transaction, child)

    def _relink_child(self, transaction: EngineTransaction, child: Instance) -> None:
        connection = transaction.connection
        catalog = transaction.catalog
        old_edges = self.edges_by_child[child.key]
        # Only the instance that the trigger named has no parent inside its run.
        is_named = all(edge.kind is not EdgeKind.SAME_CYCLE for edge in old_edges)
        names = needed_parents(catalog.nodes[child.node_number], child.given_params, is_named=is_named)
        old_parents = {node_number_of(edge.parent) for edge in old_edges}
        gained = {catalog.numbers[name] for name in names} - old_parents
        new_edges = []
        for number in sorted(gained):
            parent = outside_parent(connection, catalog, transaction.now, number, for_results=is_named)
            new_edges.append(Edge(child.key, parent, EdgeKind.LATEST))
        has_new_wait = any(not _is_passed(transaction, edge.parent) for edge in new_edges)
        old_outside = [edge for edge in old_edges if edge.kind is EdgeKind.LATEST]
        stored = instances.by_keys(connection, [edge.parent for edge in old_outside])
        for edge in old_outside:
            if edge.parent in stored:
                new_edges.append(edge)
            elif edge.parent not in self.awaited:
                new_edges.append(edge._replace(optional=True))
            elif catalog.entries[node_number_of(edge.parent)].live:
                new_edges.append(edge._replace(parent=self._replacement_for(transaction, edge.parent)))
            elif not has_new_wait:
                # Its node was removed, and no other parent takes its place. A person must decide.
                new_edges.append(edge)
        edges.remove_to_parents(connection, [child.key], EdgeKind.LATEST)
        transaction.add_edges(new_edges)

    def _replacement_for(self, transaction: EngineTransaction, old_key: int) -> int:
        """Return the key of the instance that takes the old one's place on its day. It may not be stored."""
        number, old_time = split_key(old_key)
        day = day_of(old_time, self.catalog.entries[number].timezone)
        of_day = instances.matching(transaction.connection, days=[day], nodes=[number])
        if not of_day:
            return first_planned_key(transaction.catalog.nodes[number], number, day)
        candidates = [each for each in of_day if each.state not in FINISHED] or of_day
        not_later = [each for each in candidates if each.scheduled <= old_time]
        return (not_later[-1] if not_later else candidates[0]).key


def _is_passed(transaction: EngineTransaction, key: int) -> bool:
    """Return whether an instance has succeeded, or will pass without doing its work."""
    parent = instances.by_keys(transaction.connection, [key]).get(key)
    return parent is not None and (is_parent_satisfied(parent.state) or parent.dry_run is not None)
