"""Reads what the analysis of wait reasons needs: the instances that hold others up, and what is running."""

from collections.abc import Collection

from dawnline.core.model.instance import Instance
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, UNSUCCESSFUL, State
from dawnline.core.scheduling.conditions import awaited_by_cleanup
from dawnline.core.scheduling.wait_reasons import LISTED_ITEMS, WaitAnalysis
from dawnline.core.store import edges, instances, items, pauses
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.upstream import StoredUpstream
from dawnline.core.workspace.instance_details import current_polls
from dawnline.core.workspace.views import Health
from dawnline.core.workspace.workers import worker_remarks


def analyse_waits(
    snapshot: Snapshot, wanted: Collection[Instance], *, all_items: bool = True
) -> WaitAnalysis:
    """Read these instances and, level by level, the ancestors that block them. Return their analysis.

    Without `all_items`, only the items that wait reasons name are read. That is not enough for `stuck`.
    """
    connection = snapshot.connection
    known = {instance.key: instance for instance in wanted}
    blockers: dict[int, list[int]] = {}
    level = list(wanted)
    while level:
        level_blockers = _blocking_parents(snapshot, level)
        new_parents = {
            parent for parents in level_blockers.values() for parent in parents if parent not in known
        }
        for loop in level:
            if blocking := _blocking_items(snapshot, loop, all_items=all_items):
                level_blockers[loop.key] = [item.key for item in blocking]
                known.update((item.key, item) for item in blocking)
        blockers |= level_blockers
        next_level = instances.by_keys(connection, new_parents)
        known |= next_level
        level = list(next_level.values())
    catalog = snapshot.catalog
    engine = snapshot.engine
    running = [each for each in instances.active(connection) if not each.is_running_loop]
    remarks, unserved = worker_remarks(snapshot, running)
    named = known | {each.key: each for each in running}  # Only its row says which item an item is.
    active = [instance for instance in known.values() if instance.state in ACTIVE]
    return WaitAnalysis(
        instances=known,
        blockers=blockers,
        running=running,
        polls=current_polls(snapshot, active),
        nodes=catalog.nodes,
        pools=catalog.settings.pools,
        id_of=lambda key: catalog.id_of_instance(named[key]) if key in named else catalog.id_of(key),
        is_removed=lambda number: not catalog.entries[number].live,
        no_engine=engine.problem,
        dispatching=engine.health in (Health.LIVE, Health.LIMITED),
        now=snapshot.now,
        worker_notes=remarks,
        unserved=unserved,
        pauses=pauses.schedule(connection, catalog.settings, snapshot.now),
        item_counts=items.count_states(connection, [each.key for each in active if each.is_running_loop]),
    )


def _blocking_parents(snapshot: Snapshot, level: Collection[Instance]) -> dict[int, list[int]]:
    """Return the parents that each instance waits for. A cleanup waits for ancestors at any distance."""
    nodes = snapshot.catalog.nodes
    pending = [each for each in level if each.state in PENDING and each.loop is None]
    cleanups = [each for each in pending if nodes[each.node_number].run_if.is_cleanup]
    found = edges.blockers(snapshot.connection, [each.key for each in pending])
    upstream = StoredUpstream(snapshot.connection, nodes, cleanups)
    for cleanup in cleanups:
        found[cleanup.key] = sorted(awaited_by_cleanup(upstream.ancestors(cleanup.key), upstream))
    return {key: blockers for key, blockers in found.items() if blockers}


def _blocking_items(snapshot: Snapshot, loop: Instance, *, all_items: bool) -> list[Instance]:
    """Return the items that keep a loop from succeeding. Any other instance has none."""
    if not loop.items or loop.state not in (*ACTIVE, State.FAILED, State.LOST):
        return []
    states = OPEN | UNSUCCESSFUL
    if all_items:
        return items.of_loop(snapshot.connection, loop.key, states)
    return items.first_in_each_state(snapshot.connection, loop.key, states, LISTED_ITEMS)
