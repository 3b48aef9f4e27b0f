"""Breaks cycles among stored instances.

`validate` refuses cycles within one version. One can still arise where a day that kept its old times, or
an instance that kept its old edges, meets those of a new version.
"""

import logging
from collections import Counter
from collections.abc import Collection

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import split_key
from dawnline.core.scheduling.graph import cyclic_groups
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import edges
from dawnline.core.store.edges import Edge

_log = logging.getLogger(__name__)
_REACH_SECONDS = 3 * 86400  # old and new times differ by less than this, so a cycle goes no further


def break_deadlocks(transaction: EngineTransaction, keys: Collection[int]) -> None:
    """Unlink edges until no cycle passes through these instances."""
    while cyclic := _edges_in_cycles(_edges_below(transaction, keys)):
        cut = max(cyclic, key=_safety_of_cutting)
        transaction.save_edges([cut._replace(unlinked=True)])
        name = transaction.catalog.id_of
        _log.warning("%s was unlinked from %s: they waited for each other", name(cut.child), name(cut.parent))


def _safety_of_cutting(edge: Edge) -> tuple[bool, int]:
    """Prefer an edge between two schedule cycles, then the one whose parent is furthest after its child."""
    return edge.kind is not EdgeKind.SAME_CYCLE, edge.parent - edge.child


def _edges_below(transaction: EngineTransaction, keys: Collection[int]) -> list[Edge]:
    limit = split_key(max(keys, default=0))[1] + _REACH_SECONDS
    found: list[Edge] = []
    seen, level = set(keys), set(keys)
    while level:
        level_edges = edges.to_children(transaction.connection, level)
        level_edges = [
            edge for edge in level_edges if not edge.unlinked and split_key(edge.child)[1] <= limit
        ]
        found += level_edges
        level = {edge.child for edge in level_edges} - seen
        seen |= level
    return found


def _edges_in_cycles(all_edges: list[Edge]) -> list[Edge]:
    """Return the edges that lie on a cycle. A topological sort first removes nearly all the others."""
    parents_left = Counter(edge.child for edge in all_edges)
    children: dict[int, list[int]] = {}
    for edge in all_edges:
        children.setdefault(edge.parent, []).append(edge.child)
    without_parents = [key for key in children if not parents_left[key]]
    while without_parents:
        for child in children.pop(without_parents.pop(), ()):
            parents_left[child] -= 1
            if not parents_left[child]:
                without_parents.append(child)
    remaining = [edge for edge in all_edges if edge.parent in children]
    groups = cyclic_groups((edge.parent, edge.child) for edge in remaining) if remaining else []
    group_of = {key: number for number, group in enumerate(groups) for key in group}
    return [edge for edge in remaining if group_of.get(edge.parent, -1) == group_of.get(edge.child)]
