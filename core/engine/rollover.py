"""Stores the instances of today and tomorrow when a new day begins, and applies `catchup` after downtime."""

from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.engine.background_jobs import BackgroundJob, run_whole_job, slices
from dawnline.core.engine.day_planning import DayPlanner, store_day, store_missing
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.missed_days import is_short, store_latest_missed, store_missed
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.states import PENDING, SkipReason
from dawnline.core.scheduling.catchup import split_backlog
from dawnline.core.scheduling.horizon import DAY, days_between, horizon
from dawnline.core.store import downtime, instances, lease


@collector_paused()
def roll_over(transaction: EngineTransaction) -> None:
    """Store today and tomorrow now, in this one transaction, with the days of a short downtime."""
    if store_through_today(transaction):
        run_whole_job(store_tomorrow(), transaction)


@collector_paused()
def store_through_today(transaction: EngineTransaction) -> bool:
    """Store today, and the days of a short downtime. Return whether tomorrow may be missing.

    After a long downtime, `planned_through` stays behind until `MissedDayTracker` has stored its days.
    """
    if not transaction.catalog.version:
        return False
    first, last = horizon(transaction.catalog.zones, transaction.now)
    lease_row = lease.read(transaction.connection)
    if lease_row.planned_through is not None:
        if lease_row.planned_through > last:
            # The clock has been ahead. The days that it jumped over may lack nodes, or be absent.
            for day in (*days_between(first, last), lease_row.planned_through):
                store_day(transaction, day, transaction.catalog.numbers.values())
        if lease_row.planned_through >= last:
            return False
        first = max(first, lease_row.planned_through + DAY)
    numbers = transaction.catalog.numbers.values()
    missed = transaction.missed_days()
    if missed and is_short(missed):
        for day in missed.days:
            store_missed(transaction, numbers, [day])
            lease.set_fields(transaction.connection, planned_through=day)
        missed = None
    if missed:
        store_latest_missed(transaction, missed)
    for day in days_between(first, last - DAY):
        store_day(transaction, day, numbers)
    if not missed:
        lease.set_fields(transaction.connection, planned_through=last - DAY)
    return True


def store_tomorrow() -> BackgroundJob:
    """Store tomorrow in slices, as it is not due for hours. Restart the job if its instances change."""
    transaction = yield 0
    catalog = transaction.catalog
    _, day = horizon(catalog.zones, transaction.now)
    for numbers in slices((number, 1) for number in catalog.numbers.values()):
        nodes = [catalog.nodes[number] for number in numbers]  # This parses their definitions.
        transaction = yield len(nodes)
    planner = DayPlanner(transaction)
    added: set[int] = set()
    # An earlier try may have stored some slices, and stopped before it looked for deadlocks.
    stored = planner.stored_instants(day)
    keys_to_check = {instance_key(number, instant) for number in stored for instant in stored[number]}
    for numbers in slices(
        (number, planner.instance_count(number, day)) for number in catalog.numbers.values()
    ):
        slice_keys, child_edges = store_missing(planner, day, numbers)
        added |= slice_keys
        keys_to_check.update(edge.parent for edge in child_edges if edge.child not in added)
        transaction = yield len(slice_keys)
        planner.transaction = transaction
    break_deadlocks(transaction, keys_to_check)
    # There is one more day of durations, so the ranks must be computed again.
    transaction.days_to_rank.update(days_between(*horizon(catalog.zones, transaction.now)))
    if lease.read(transaction.connection).planned_through == day - DAY:
        lease.set_fields(transaction.connection, planned_through=day)


def catch_up(transaction: EngineTransaction, last_scheduled_at: float | None) -> None:
    """Apply each node's `catchup` to the instances that came due since a full engine last ran."""
    downtime.add(transaction.connection, last_scheduled_at, transaction.now)
    pending = instances.matching(
        transaction.connection, states=PENDING, scheduled_within=(last_scheduled_at or 0, transaction.now)
    )
    _, skipped = split_backlog(pending, transaction.catalog.nodes, last_scheduled_at, transaction.now)
    for instance in skipped:
        instance.dry_run = SkipReason.CATCHUP
    transaction.save(skipped)
    # From here on, `catchup` is applied to each missed day when it is stored.
    lease.set_fields(transaction.connection, last_scheduled_at=transaction.now)
