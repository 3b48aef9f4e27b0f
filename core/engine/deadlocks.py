"""Breaks deadlocks, in which stored instances wait for each other in a loop.

`validate` refuses such loops within one version. But after a deploy, some days keep their old times and some
instances keep their old edges. Together with the edges of the new version, these can form a loop.
"""

import logging
from collections import Counter
from collections.abc import Collection

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.scheduling.graph import cyclic_groups
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import edges
from dawnline.core.store.edges import Edge

_log = logging.getLogger(__name__)
# A node's old and new times differ by less than this, so the search for a loop need not look further ahead.
_SEARCH_SECONDS = 3 * 86400


def break_deadlocks(transaction: EngineTransaction, keys: Collection[int]) -> None:
    """Unlink edges until no loop passes through these instances."""
    while loop_edges := _edges_in_loops(_downstream_edges(transaction, keys)):
        cut = max(loop_edges, key=_safety_of_cutting)
        transaction.save_edges([cut._replace(unlinked=True)])
        name = transaction.catalog.id_of
        _log.warning("%s was unlinked from %s: they waited for each other", name(cut.child), name(cut.parent))


def _safety_of_cutting(edge: Edge) -> tuple[bool, int]:
    """Prefer an edge between two schedule cycles, then the one whose parent is furthest after its child."""
    return edge.kind is not EdgeKind.SAME_CYCLE, edge.parent - edge.child


def _downstream_edges(transaction: EngineTransaction, keys: Collection[int]) -> list[Edge]:
    limit = max(keys, default=0) + instance_key(0, _SEARCH_SECONDS)  # Keys sort by scheduled time.
    found: list[Edge] = []
    visited = set(keys)
    level = set(keys)
    while level:
        level_edges = edges.to_children(transaction.connection, level)
        level_edges = [edge for edge in level_edges if not edge.unlinked and edge.child <= limit]
        found += level_edges
        level = {edge.child for edge in level_edges} - visited
        visited |= level
    return found


def _edges_in_loops(all_edges: list[Edge]) -> list[Edge]:
    """Return the edges that lie on a loop. A topological sort first removes nearly all the others."""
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
    from_groups = [edge for edge in remaining if edge.parent in group_of]
    return [edge for edge in from_groups if group_of[edge.parent] == group_of.get(edge.child)]
