"""Reads what the analysis of wait reasons needs: the instances that hold others up, and what is running."""

from collections.abc import Collection

from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import ACTIVE, OPEN, UNSUCCESSFUL, State
from dawnline.core.scheduling.wait_reasons import LISTED_ITEMS, WaitAnalysis
from dawnline.core.store import backfills, instances, items, pauses
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.upstream import blocking_parents
from dawnline.core.workspace.host_outages import current_outages
from dawnline.core.workspace.instance_details import current_polls
from dawnline.core.workspace.views import Health
from dawnline.core.workspace.workers import worker_remarks


def analyse_waits(
    snapshot: Snapshot,
    wanted: Collection[Instance],
    *,
    all_items: bool = True,
    folder: StateFolder | None = None,
) -> WaitAnalysis:
    """Read these instances and, level by level, the ancestors that block them. Return their analysis.

    Without `all_items`, only the items that wait reasons name are read. That is not enough for `stuck`.
    With the state `folder`, the reasons also say which hosts cannot be reached.
    """
    connection = snapshot.connection
    known = {instance.key: instance for instance in wanted}
    blockers: dict[int, list[int]] = {}
    level = list(wanted)
    while level:
        level_blockers = blocking_parents(connection, snapshot.catalog.nodes, level)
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
    limits = backfills.limits(connection)
    queued = []
    if any(each.backfill in limits and catalog.nodes[each.node_number].locks for each in known.values()):
        all_queued = instances.matching(connection, states=[State.QUEUED], triggered=True, items=True)
        queued = [each for each in all_queued if each.backfill is None]
    # Only its row says which item an item is.
    named = known | {each.key: each for each in (*running, *queued)}
    active = [instance for instance in known.values() if instance.state in ACTIVE]
    outages = current_outages(snapshot, folder, active) if folder else {}
    for key, outage in outages.items():
        zone = catalog.nodes[node_number_of(key)].timezone
        remarks[key] = f"{remarks.get(key, '')}, but {outage.describe(zone, snapshot.now)}"
    unstored_days = {}
    if missed := snapshot.missed_days:
        keys = {*known, *(parent for parents in blockers.values() for parent in parents)}
        unstored_days = missed.unstored(connection, set(map(node_number_of, keys)), missed.days)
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
        backfill_limits=limits,
        queued=queued,
        unstored_days=unstored_days,
        item_counts=items.count_states(connection, [each.key for each in active if each.is_running_loop]),
    )


def _blocking_items(snapshot: Snapshot, loop: Instance, *, all_items: bool) -> list[Instance]:
    """Return the items that keep a loop from succeeding. Any other instance has none."""
    if not loop.items or loop.state not in (*ACTIVE, State.FAILED, State.LOST):
        return []
    states = OPEN | UNSUCCESSFUL
    if all_items:
        return items.of_loop(snapshot.connection, loop.key, states)
    return items.first_in_each_state(snapshot.connection, loop.key, states, LISTED_ITEMS)
