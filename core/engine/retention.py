"""Deletes what is older than `retention` says, and is of no more use."""

import logging
from collections.abc import Generator
from datetime import date

from dawnline.core.baselines.forecast.durations import HISTORY
from dawnline.core.baselines.live.recording import record_finishes
from dawnline.core.common.wording import count
from dawnline.core.engine import background_jobs
from dawnline.core.engine.background_jobs import BackgroundJob, slices
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.executors.local.old_files import OldFiles, kept_for
from dawnline.core.model.definitions import Retention
from dawnline.core.model.instance import Instance, instance_key
from dawnline.core.model.states import FINISHED, UNSUCCESSFUL, State
from dawnline.core.scheduling.horizon import horizon
from dawnline.core.store import attempts, backfills, instances
from dawnline.core.store import retention as purging
from dawnline.core.store.folder import StateFolder

_log = logging.getLogger(__name__)
_BEFORE_ALL = date(1000, 1, 1)
_Part = Generator[
    int, EngineTransaction, EngineTransaction
]  # of a chore; it returns the ledger that it ended in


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
        yield from _purge_instances(transaction, transaction.now - retention.instances)


def _purge_copies(transaction: EngineTransaction, seconds: float) -> _Part:
    """Of the files that are kept for so long."""
    retention, before, day = transaction.catalog.settings.retention, transaction.now - seconds, _BEFORE_ALL
    while (found := purging.next_copied_day(transaction.connection, day)) and found < _first_kept(
        transaction, before
    ):
        files = purging.copies_at_rest(transaction.connection, day := found, before)
        for some in slices((file, 1) for file in files if kept_for(retention, file) == seconds):
            purging.remove_copies(transaction.connection, some)
            transaction = yield len(some)
        transaction = yield len(files)
    return transaction


def _purge_instances(transaction: EngineTransaction, before: float) -> BackgroundJob:
    removed, day = 0, _BEFORE_ALL
    while (found := purging.next_stored_day(transaction.connection, day)) and found < _first_kept(
        transaction, before
    ):
        stored = instances.instants_on(transaction.connection, day := found)
        is_recorded = False
        for numbers in slices((number, len(instants)) for number, instants in stored.items()):
            if any(each.first <= day <= each.last for each in backfills.running(transaction.connection)):
                break
            keys = [instance_key(number, at) for number in numbers for at in stored[number]]
            fresh = list(instances.by_keys(transaction.connection, keys).values())
            spent = (
                _spent(transaction, fresh, before) if len(fresh) == len(keys) else []
            )  # or replanned since
            if spent and not is_recorded:  # no engine may have reviewed this day
                record_finishes(transaction.connection, transaction.catalog, [day], transaction.now)
                is_recorded = True
            purging.remove_instances(transaction.connection, day, spent)
            removed += len(spent)
            transaction = yield len(fresh)
    purging.remove_messages(transaction.connection, before)
    if removed:
        transaction.reshape()  # once, as it makes every console read its day again
        _log.info("retention deleted %s", count(removed))


def _spent(transaction: EngineTransaction, of_day: list[Instance], before: float) -> list[int]:
    """A node has all of a day's instances or none."""
    holding = purging.awaited(
        transaction.connection, [each.key for each in of_day if each.state in UNSUCCESSFUL]
    )
    needed = {
        each.node_number
        for each in of_day
        if each.state not in FINISHED or (each.finished or 0) >= before or each.key in holding
    }
    runs = [i for i in of_day if i.node_number not in needed and i.attempts and i.state is State.SUCCEEDED]
    begins = purging.history_begins(transaction.connection, {each.node_number for each in runs}, HISTORY)
    needed.update(i.node_number for i in runs if i.scheduled >= begins.get(i.node_number, i.scheduled + 1))
    return [each.key for each in of_day if each.node_number not in needed]


def _first_kept(transaction: EngineTransaction, before: float) -> date:
    return horizon(transaction.catalog.zones, before)[0]
