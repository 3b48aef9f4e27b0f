"""Repairs the schedule after the clock was ahead and has been corrected.

Dawnline cannot know whether the old time or the new time is right. So it changes no instance that has run.
"""

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key
from dawnline.core.model.states import (
    CLOCK_TOLERANCE_SECONDS,
    PENDING,
    AttemptCause,
    FreezeReason,
    SkipReason,
    State,
)
from dawnline.core.store import catalog, downtime, instances, promise_records


def clock_went_back(last_scheduled_at: float | None, now: float) -> bool:
    """Return whether the clock was put back. `last_scheduled_at` is when a full engine last ran."""
    return last_scheduled_at is not None and last_scheduled_at - now > CLOCK_TOLERANCE_SECONDS


def has_future_deploy(transaction: EngineTransaction) -> bool:
    """Return whether a deploy is dated in the future. That is the only sign of a deploy's wrong clock."""
    return any(
        entry.since - transaction.now > CLOCK_TOLERANCE_SECONDS
        for entry in transaction.catalog.entries.values()
    )


def reset_future_instances(transaction: EngineTransaction) -> None:
    """Make the future instances that were only skipped, or passed with no work, wait again."""
    connection = transaction.connection
    now = transaction.now
    versions = catalog.read_versions(connection)
    if not versions or now < versions[0].created - CLOCK_TOLERANCE_SECONDS:
        return  # The present time is before the first deploy, so the present clock is the wrong one.
    promise_records.forget_after(connection, now)
    downtime.forget_after(connection, now)
    deployed_in_future = {entry.number for entry in transaction.catalog.entries.values() if entry.since > now}
    if deployed_in_future:
        catalog.set_since(connection, deployed_in_future, now)
        transaction.reload_catalog()
    changed = []
    for instance in instances.scheduled_after(connection, now):
        entry = transaction.catalog.entries[instance.node_number]
        if instance.attempts or instance.cause is AttemptCause.IMPORT or not entry.live:
            continue
        before = instance.copy()
        was_new = instance.dry_run is SkipReason.BEFORE_DEPLOY and instance.node_number in deployed_in_future
        if instance.dry_run is SkipReason.CATCHUP or was_new:
            instance.dry_run = None
        # Two kinds of success are kept: an instance that a person marked (it has no start time),
        # and an instance that a person ran early (it is already due).
        if instance.state is State.SUCCEEDED and instance.started is not None and instance.due > now:
            instance.reopen(instance.cause)
            instance.hold = FreezeReason.PAUSE if entry.paused else None
        if instance != before or instance.state is State.QUEUED:  # It may not be due any more.
            instance.revision += 1
            changed.append(instance)
    transaction.save([*changed, *_with_due_times_corrected(transaction)])
    transaction.days_to_rank.update(instance.day for instance in changed)


def _with_due_times_corrected(transaction: EngineTransaction) -> list[Instance]:
    """Correct the due times that were taken from the wrong clock: of retries, items and triggered runs."""
    changed = []
    now = transaction.now
    for instance in instances.matching(transaction.connection, states=PENDING, triggered=True, items=True):
        is_scheduled = is_scheduled_key(instance.key)
        if is_scheduled and not instance.attempts:
            continue
        due = now
        if instance.attempts:
            node = transaction.catalog.nodes[instance.node_number]
            due += node.delay_before_retry(max(0, instance.retries_used - 1))
        instance.due = min(instance.due, max(instance.scheduled, due) if is_scheduled else due)
        changed.append(instance)
    return changed
