"""Breaks cycles among stored instances.

`validate` refuses cycles within one version. One can still arise where a day that kept its old times, or
an instance that kept its old edges, meets those of a new version.
"""

import logging
from collections import Counter
from collections.abc import Collection

from dawnline.core.dispatch.instance import split_key
from dawnline.core.engine.ledger import Ledger
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.project.graph import tangles
from dawnline.core.store import edges
from dawnline.core.store.edges import Edge

_log = logging.getLogger(__name__)
_REACH_SECONDS = 3 * 86400  # old and new times differ by less than this, so a cycle goes no further


def untangle(ledger: Ledger, keys: Collection[int]) -> None:
    """Unlink edges until no cycle passes through these."""
    while tangled := _tangled(_below(ledger, keys)):
        # The least loss is an edge across cycles that points to the future.
        cut = max(tangled, key=lambda e: (e.kind is not EdgeKind.SAME_CYCLE, e.parent - e.child))
        ledger.save_edges([cut._replace(unlinked=True)])
        name = ledger.catalog.id_of
        _log.warning("%s was unlinked from %s: they waited for each other", name(cut.child), name(cut.parent))


def _below(ledger: Ledger, keys: Collection[int]) -> list[Edge]:
    limit = split_key(max(keys, default=0))[1] + _REACH_SECONDS
    found: list[Edge] = []
    seen, level = set(keys), set(keys)
    while level:
        fresh = edges.to_children(ledger.connection, level)
        fresh = [edge for edge in fresh if not edge.unlinked and split_key(edge.child)[1] <= limit]
        found += fresh
        level = {edge.child for edge in fresh} - seen
        seen |= level
    return found


def _tangled(found: list[Edge]) -> list[Edge]:
    """Peels off what is plainly in order first, which is nearly always everything."""
    waits = Counter(edge.child for edge in found)
    children: dict[int, list[int]] = {}
    for edge in found:
        children.setdefault(edge.parent, []).append(edge.child)
    free = [key for key in children if not waits[key]]
    while free:
        for child in children.pop(free.pop(), ()):
            waits[child] -= 1
            if not waits[child]:
                free.append(child)
    rest = [edge for edge in found if edge.parent in children]
    groups = tangles((edge.parent, edge.child) for edge in rest) if rest else []
    group_of = {key: number for number, group in enumerate(groups) for key in group}
    return [edge for edge in rest if group_of.get(edge.parent, -1) == group_of.get(edge.child)]
