"""Deletes what is older than the `retention` setting allows, unless it is still needed."""

import logging
from collections.abc import Callable, Generator
from datetime import date

from sqlalchemy import Connection

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.live.recording import record_finishes
from dawnline.core.common.wording import count
from dawnline.core.engine import background_jobs
from dawnline.core.engine.background_jobs import BackgroundJob, slices
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.executors.local.old_files import OldFiles, retention_seconds
from dawnline.core.model.definitions import Node, Retention, RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key, node_number_of
from dawnline.core.model.states import FINISHED, OPEN, UNSUCCESSFUL, SkipReason, State
from dawnline.core.scheduling.horizon import horizon
from dawnline.core.store import attempts, backfills, edges, instances, results
from dawnline.core.store import retention as stored_retention
from dawnline.core.store.edges import Edge
from dawnline.core.store.folder import StateFolder

_log = logging.getLogger(__name__)
_BEFORE_ALL = date(1000, 1, 1)
# A job calls such a part with `yield from`. The part returns its last transaction, for the job to go on with.
_JobPart = Generator[int, EngineTransaction, EngineTransaction]


def purge(folder: StateFolder) -> BackgroundJob:
    transaction = yield 0
    retention = transaction.catalog.settings.retention
    if retention == Retention():
        return
    files = OldFiles(folder.path, retention, transaction.now)
    while files.delete_some(attempts.unfinished(transaction.connection), background_jobs.SLICE):
        transaction = yield background_jobs.SLICE
    for seconds in set(filter(None, (retention.logs, retention.reports))):
        transaction = yield from _purge_copies(transaction, seconds)
    if retention.instances:
        before = transaction.now - retention.instances
        transaction = yield from _purge_triggered_runs(transaction, before)
        yield from _purge_instances(transaction, before)


def _purge_copies(transaction: EngineTransaction, seconds: float) -> _JobPart:
    """Delete the database's old copies of those logs and reports whose retention period is `seconds`."""
    retention = transaction.catalog.settings.retention
    before = transaction.now - seconds
    day = _BEFORE_ALL
    while next_day := _next_old_day(transaction, stored_retention.next_day_with_copies, day, before):
        day = next_day
        files = stored_retention.copies_if_day_is_idle(transaction.connection, day, before)
        for batch in slices((file, 1) for file in files if retention_seconds(retention, file) == seconds):
            stored_retention.remove_copies(transaction.connection, batch)
            transaction = yield len(batch)
        transaction = yield len(files)
    return transaction


def _purge_triggered_runs(transaction: EngineTransaction, before: float) -> _JobPart:
    """Delete old runs, each whole or not at all. Otherwise a run that failed could seem to have succeeded."""
    removed = 0
    last_run = 0
    while found := stored_retention.next_triggered_runs(
        transaction.connection, last_run, before, background_jobs.SLICE
    ):
        last_run = max(instance.run or 0 for instance in found)
        kept_runs = {instance.run for instance in _still_needed(transaction, found, before)}
        deletable = [instance for instance in found if instance.run not in kept_runs]
        item_count = stored_retention.remove_runs(transaction.connection, deletable)
        removed += len(deletable)
        transaction = yield len(found) + item_count
    if removed:
        transaction.record_structure_change()
        _log.info("retention deleted %s of triggered runs", count(removed))
    return transaction


def _purge_instances(transaction: EngineTransaction, before: float) -> BackgroundJob:
    removed = 0
    day = _BEFORE_ALL
    while next_day := _next_old_day(transaction, stored_retention.next_stored_day, day, before):
        day = next_day
        missed = transaction.missed_days()
        if missed and day >= missed.first:
            break  # The deleted instances would seem to be unstored, and would run again.
        stored = instances.instants_on(transaction.connection, day)
        is_recorded = False
        for numbers in slices((number, len(instants)) for number, instants in stored.items()):
            if any(each.first <= day <= each.last for each in backfills.running(transaction.connection)):
                break
            keys = [instance_key(number, instant) for number in numbers for instant in stored[number]]
            current = list(instances.by_keys(transaction.connection, keys).values())
            was_replanned = len(current) != len(keys)
            deletable = [] if was_replanned else _deletable(transaction, current, before)
            if deletable and not is_recorded:  # The day's finishes may not be on record yet.
                record_finishes(transaction.connection, transaction.catalog, [day], transaction.now)
                is_recorded = True
            item_count = stored_retention.remove_instances(transaction.connection, day, deletable)
            removed += len(deletable)
            transaction = yield len(current) + item_count
    stored_retention.remove_events_and_alerts(transaction.connection, before)
    if removed:
        transaction.record_structure_change()  # Only once, as it makes every console reload.
        _log.info("retention deleted %s", count(removed))


def _deletable(transaction: EngineTransaction, of_day: list[Instance], before: float) -> list[int]:
    """Return the keys that can be deleted. A node keeps all of a day's instances or none."""
    kept_nodes = {instance.node_number for instance in _still_needed(transaction, of_day, before)}
    # A node's last successful runs are kept too, because forecasts take its duration from them.
    succeeded = (each for each in of_day if each.attempts and each.state is State.SUCCEEDED)
    runs = [each for each in succeeded if each.node_number not in kept_nodes]
    run_nodes = {run.node_number for run in runs}
    keep_from = stored_retention.history_start_times(transaction.connection, run_nodes, HISTORY_LENGTH)
    for run in runs:
        if run.node_number in keep_from and run.scheduled >= keep_from[run.node_number]:
            kept_nodes.add(run.node_number)
    return [each.key for each in of_day if each.node_number not in kept_nodes]


def _still_needed(transaction: EngineTransaction, found: list[Instance], before: float) -> list[Instance]:
    """Return the instances that are open or recent, or that another instance will still look at."""
    needed_by_children = _needed_by_children(transaction, found)
    return [
        each
        for each in found
        if each.state not in FINISHED
        or (each.finished or 0) >= before
        or each.key in needed_by_children
        or _holds_own_result(transaction, each)
    ]


def _needed_by_children(transaction: EngineTransaction, found: list[Instance]) -> set[int]:
    """Return the keys of the instances whose deletion would change what a child does."""
    nodes = transaction.catalog.nodes
    parents = {instance.key: instance for instance in found}
    child_edges = [
        edge
        for edge in edges.to_children(transaction.connection, parents)
        if _matters_to_child(parents[edge.parent], edge, nodes[node_number_of(edge.child)])
    ]
    children = instances.by_keys(transaction.connection, {edge.child for edge in child_edges})
    # A child that has failed reads the results again when it is rerun.
    unfinished = {
        key
        for key, child in children.items()
        if child.state in OPEN or (child.state in UNSUCCESSFUL and nodes[child.node_number].reads_results)
    }
    return {edge.parent for edge in child_edges if edge.child in unfinished}


def _matters_to_child(parent: Instance, edge: Edge, child: Node) -> bool:
    """Return whether the parent may hold the child up, skip it, or give it results."""
    if edge.kind.is_same_cycle and child.reads_results:
        return True
    if edge.unlinked:
        return False
    decides_skip = parent.dry_run is SkipReason.CONDITION or child.run_if is not RunIf.ALL_SUCCEEDED
    return parent.state in UNSUCCESSFUL or (edge.kind.is_same_cycle and decides_skip)


def _holds_own_result(transaction: EngineTransaction, instance: Instance) -> bool:
    """Return whether a later instance of the node may still read this one's results, such as a watermark."""
    node = transaction.catalog.nodes[instance.node_number]
    if not (instance.attempts and node.reads_results and node.name in node.previous):
        return False
    return results.may_be_read_as_last_success(transaction.connection, instance)


def _next_old_day(
    transaction: EngineTransaction,
    find_next: Callable[[Connection, date], date | None],
    after: date,
    before: float,
) -> date | None:
    """Return the next day that `find_next` gives, if that day had ended in every zone at `before`."""
    day = find_next(transaction.connection, after)
    first_kept, _ = horizon(transaction.catalog.zones, before)
    return day if day and day < first_kept else None
