"""Says what a backfill with a limit on its slots leaves to live work, and where it can still delay it."""

from typing import NamedTuple

from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.definitions import Node
from dawnline.core.scheduling.ready_queues import locks_conflict
from dawnline.core.store import backfills
from dawnline.core.store.backfills import StoredBackfill
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.snapshot import Snapshot

_MAY_WAIT = "so a live task may have to wait"


class SlotSharing(NamedTuple):
    """Says how a backfill shares with live work. Both parts are empty if its slots have no limit."""

    left_free: dict[str, tuple[int, int]]  # for each pool: the slots that no backfill takes, and its size
    warnings: list[str]


def slot_sharing(snapshot: Snapshot, backfill: StoredBackfill) -> SlotSharing:
    sharing = SlotSharing({}, [])
    if backfill.slots is None:
        return sharing
    catalog = snapshot.catalog
    others = [each for each in backfills.running(snapshot.connection) if each.request != backfill.request]
    for pool in sorted(_pools_of(catalog, backfill)):
        size = catalog.settings.pools.get(pool, 1)
        rivals = [each for each in others if pool in _pools_of(catalog, each)]
        free = max(0, size - backfill.slots - sum(each.slots or size for each in rivals))
        sharing.left_free[pool] = (free, size)
        if backfill.slots >= size:
            sharing.warnings.append(f"it can fill pool {pool} ({count(size, 'slot')}), {_MAY_WAIT}")
        elif not free:
            names = first_names([f"backfill {each.request}" for each in rivals], 3)
            sharing.warnings.append(
                f"with {names}, it can fill pool {pool} ({count(size, 'slot')}), {_MAY_WAIT}"
            )
    own = _nodes_of(catalog, backfill)
    live = [node for node in catalog.project.nodes.values() if _is_scheduled(node, snapshot.now)]
    live_locks = {lock for node in live for lock in node.locks}
    shared_files = {lock.file for node in own for lock in node.locks if locks_conflict([lock], live_locks)}
    if shared_files:
        sharing.warnings.append(f"it shares {first_names(sorted(shared_files), 3)}, {_MAY_WAIT}")
    limited = [
        catalog.nodes[number].name
        for number in backfill.nodes
        if _can_reach_max_parallel(catalog, number, [backfill, *others])
        and _is_scheduled(catalog.nodes[number], snapshot.now)
    ]
    if limited:
        sharing.warnings.append(f"it can reach max_parallel of {first_names(limited, 3)}, {_MAY_WAIT}")
    return sharing


def _nodes_of(catalog: Catalog, backfill: StoredBackfill) -> list[Node]:
    return [catalog.nodes[number] for number in backfill.nodes if catalog.entries[number].live]


def _pools_of(catalog: Catalog, backfill: StoredBackfill) -> set[str]:
    return {node.pool for node in _nodes_of(catalog, backfill) if node.takes_slot}


def _is_scheduled(node: Node, now: float) -> bool:
    has_expired = node.valid_until is not None and node.valid_until < day_of(now, node.timezone)
    return not (node.schedule.manual or has_expired)


def _can_reach_max_parallel(catalog: Catalog, number: int, running: list[StoredBackfill]) -> bool:
    node = catalog.nodes[number]
    if not node.max_parallel:
        return False
    slots = sum(each.slots or node.max_parallel for each in running if number in each.nodes)
    return not node.takes_slot or slots >= node.max_parallel
