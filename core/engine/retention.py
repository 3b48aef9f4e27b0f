"""Deletes what is older than `retention` says, and is of no more use."""

import logging
from collections.abc import Generator
from datetime import date

from dawnline.core.baselines.durations import HISTORY
from dawnline.core.dispatch.instance import Instance, instance_key
from dawnline.core.dispatch.states import FINISHED, UNSUCCESSFUL, State
from dawnline.core.engine import chores
from dawnline.core.engine.chores import Chore, slices
from dawnline.core.engine.ledger import Ledger
from dawnline.core.executors.old_files import OldFiles, kept_for
from dawnline.core.forecasting.recording import record_finishes
from dawnline.core.planning.horizon import horizon
from dawnline.core.project.definitions import Retention
from dawnline.core.store import attempts, backfills, instances, purging
from dawnline.core.store.folder import StateFolder
from dawnline.core.wording import count

_log = logging.getLogger(__name__)
_BEFORE_ALL = date(1000, 1, 1)
_Part = Generator[int, Ledger, Ledger]  # of a chore; it returns the ledger that it ended in


def purge(folder: StateFolder) -> Chore:
    ledger = yield 0
    retention = ledger.catalog.settings.retention
    if retention == Retention():
        return
    files = OldFiles(folder.path, retention, ledger.now)
    while files.delete_some(attempts.unfinished(ledger.connection), chores.SLICE):
        ledger = yield chores.SLICE
    for seconds in set(filter(None, (retention.logs, retention.reports))):
        ledger = yield from _purge_copies(ledger, seconds)
    if retention.instances:
        yield from _purge_instances(ledger, ledger.now - retention.instances)


def _purge_copies(ledger: Ledger, seconds: float) -> _Part:
    """Of the files that are kept for so long."""
    retention, before, day = ledger.catalog.settings.retention, ledger.now - seconds, _BEFORE_ALL
    while (found := purging.next_copied_day(ledger.connection, day)) and found < _first_kept(ledger, before):
        files = purging.copies_at_rest(ledger.connection, day := found, before)
        for some in slices((file, 1) for file in files if kept_for(retention, file) == seconds):
            purging.remove_copies(ledger.connection, some)
            ledger = yield len(some)
        ledger = yield len(files)
    return ledger


def _purge_instances(ledger: Ledger, before: float) -> Chore:
    removed, day = 0, _BEFORE_ALL
    while (found := purging.next_stored_day(ledger.connection, day)) and found < _first_kept(ledger, before):
        stored = instances.instants_on(ledger.connection, day := found)
        is_recorded = False
        for numbers in slices((number, len(instants)) for number, instants in stored.items()):
            if any(each.first <= day <= each.last for each in backfills.running(ledger.connection)):
                break
            keys = [instance_key(number, at) for number in numbers for at in stored[number]]
            fresh = list(instances.by_keys(ledger.connection, keys).values())
            spent = _spent(ledger, fresh, before) if len(fresh) == len(keys) else []  # or replanned since
            if spent and not is_recorded:  # no engine may have reviewed this day
                record_finishes(ledger.connection, ledger.catalog, [day], ledger.now)
                is_recorded = True
            purging.remove_instances(ledger.connection, day, spent)
            removed += len(spent)
            ledger = yield len(fresh)
    purging.remove_messages(ledger.connection, before)
    if removed:
        ledger.reshape()  # once, as it makes every console read its day again
        _log.info("retention deleted %s", count(removed))


def _spent(ledger: Ledger, of_day: list[Instance], before: float) -> list[int]:
    """A node has all of a day's instances or none."""
    holding = purging.awaited(ledger.connection, [each.key for each in of_day if each.state in UNSUCCESSFUL])
    needed = {
        each.node_number
        for each in of_day
        if each.state not in FINISHED or (each.finished or 0) >= before or each.key in holding
    }
    runs = [i for i in of_day if i.node_number not in needed and i.attempts and i.state is State.SUCCEEDED]
    begins = purging.history_begins(ledger.connection, {each.node_number for each in runs}, HISTORY)
    needed.update(i.node_number for i in runs if i.scheduled >= begins.get(i.node_number, i.scheduled + 1))
    return [each.key for each in of_day if each.node_number not in needed]


def _first_kept(ledger: Ledger, before: float) -> date:
    return horizon(ledger.catalog.zones, before)[0]
