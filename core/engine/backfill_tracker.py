"""Advances the running backfills.

A backfill *opens* a day when that day's turn comes: only then are the day's instances created, or reset to
run again. At most `parallel` days are active at once. A day is closed when all its instances have succeeded.
With `keep_going`, a day is *stopped* when a failure holds up all that is left of it, and gives up its place.
"""

from collections.abc import Iterable
from dataclasses import replace

from dawnline.core.engine.backfill_days import (
    days_that_can_go_on,
    held_by_failure,
    open_day,
    resume_day,
    unfinished_on,
)
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import FINISHED, UNSUCCESSFUL
from dawnline.core.store import backfills
from dawnline.core.store.backfills import BackfillState, StoredBackfill

# Thousands of days may stop at once behind one failure. A tick reads about this many of their instances.
_MOST_STOPPED_IN_TICK = 200


class BackfillTracker:
    """Remembers the unfinished instances of each active day, so that a tick need not query the backfills."""

    def __init__(self) -> None:
        self.due = False  # whether `advance` has something to do
        self._awaited: list[set[int]] = []  # the keys of each active day's instances that can still run
        self._follows_all_failures = False  # A failure outside a backfill can stop one of its days too.

    def note_changes(self, changed: Iterable[Instance]) -> None:
        """Set `due` if these changes finish an active day, or make it fail."""
        if not self._awaited:
            return
        for instance in changed:
            if self._follows_all_failures and instance.state in UNSUCCESSFUL and instance.loop is None:
                self.due = True
            for keys in self._awaited:
                if instance.state in FINISHED and instance.key in keys:
                    keys.remove(instance.key)
                    if not keys or instance.state in UNSUCCESSFUL:
                        self.due = True

    def advance(self, transaction: EngineTransaction, *, after_requests: bool) -> bool:
        """Close the days that are done, and open the next ones. Return whether any backfill changed."""
        self.due = False
        self._awaited = []
        self._follows_all_failures = False
        changed = False
        for backfill in backfills.running(transaction.connection):
            before = replace(backfill)
            if after_requests:  # A person may have fixed a stopped day.
                backfill.stopped_days = []
            self._advance(transaction, backfill)
            self._follows_all_failures |= bool(backfill.keep_going)
            if backfill != before:
                backfills.save(transaction.connection, backfill)
                changed = True
        return changed

    def _advance(self, transaction: EngineTransaction, backfill: StoredBackfill) -> None:
        """Give as many days their turn as the backfill allows, or end it."""
        stopped_count = 0
        has_opened = False
        while True:
            unfinished = _close_finished_days(transaction, backfill)
            can_run = unfinished
            if backfill.keep_going:
                can_run = _stop_held_days(transaction, backfill, unfinished)
            elif any(instance.state in UNSUCCESSFUL for instance in unfinished):
                backfill.state = BackfillState.FAILED
                backfill.days_to_resume = []
                return
            active_days = backfill.active_days
            next_days = backfill.days_to_come[: max(0, backfill.parallel - len(active_days))]
            if not next_days:
                break
            if has_opened:
                stopped_count += len(unfinished) - len(can_run)
            if stopped_count > _MOST_STOPPED_IN_TICK:
                self.due = True
                return
            has_opened = True
            for day in next_days:
                if day in backfill.days_to_resume:
                    resume_day(transaction, backfill, day)
                    backfill.days_to_resume = backfill.days_to_resume[1:]
                else:
                    open_day(transaction, backfill, day)
                    backfill.open_days = [*backfill.open_days, day]
                    backfill.days_opened += 1
        if not active_days:
            backfill.state = BackfillState.FAILED if backfill.open_days else BackfillState.SUCCEEDED
        self._awaited += [{each.key for each in can_run if each.day == day} for day in active_days]


def _close_finished_days(transaction: EngineTransaction, backfill: StoredBackfill) -> list[Instance]:
    """Close the active days that have succeeded. Return the unfinished instances of the others."""
    active_days = backfill.active_days
    unfinished = unfinished_on(transaction.connection, backfill, active_days)
    finished_days = set(active_days) - {instance.day for instance in unfinished}
    backfills.forget_members(transaction.connection, backfill.request, finished_days)
    backfill.open_days = [day for day in backfill.open_days if day not in finished_days]
    return unfinished


def _stop_held_days(
    transaction: EngineTransaction, backfill: StoredBackfill, unfinished: list[Instance]
) -> list[Instance]:
    """Stop the active days of which nothing more can run. Return the instances that can still run."""
    held = held_by_failure(transaction.connection, transaction.catalog, unfinished, backfill)
    going_on = days_that_can_go_on(unfinished, held)
    newly_stopped = [day for day in backfill.active_days if day not in going_on]
    backfill.stopped_days = sorted([*backfill.stopped_days, *newly_stopped])
    return [instance for instance in unfinished if instance.key not in held]
