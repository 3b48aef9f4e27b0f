"""Repairs the schedule after the clock was ahead and has been put right.

Nobody can know which of the two clocks was right, so this changes no instance that has really run.
"""

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import CLOCK_TOLERANCE_SECONDS, PENDING, Cause, DryRun, Hold, State
from dawnline.core.engine.ledger import Ledger
from dawnline.core.store import catalog, downtime, instances, records


def went_back(covered: float | None, now: float) -> bool:
    """`covered` is when a full engine last ran."""
    return covered is not None and covered - now > CLOCK_TOLERANCE_SECONDS


def has_future_deploy(ledger: Ledger) -> bool:
    """A command that deploys while the clock is ahead leaves only this sign."""
    return any(
        entry.since - ledger.now > CLOCK_TOLERANCE_SECONDS for entry in ledger.catalog.entries.values()
    )


def undo_future(ledger: Ledger) -> None:
    """Make the future instances that were only skipped, or passed with no work, wait again."""
    connection, now = ledger.connection, ledger.now
    versions = catalog.read_versions(connection)
    if not versions or now < versions[0].created - CLOCK_TOLERANCE_SECONDS:
        return  # the project did not exist yet, so it is this clock that is wrong
    records.forget_after(connection, now)
    downtime.forget_after(connection, now)
    deployed_early = {entry.number for entry in ledger.catalog.entries.values() if entry.since > now}
    if deployed_early:
        catalog.set_since(connection, deployed_early, now)
        ledger.reload_catalog()
    changed = []
    for instance in instances.scheduled_after(connection, now):
        entry = ledger.catalog.entries[instance.node_number]
        if instance.attempts or instance.cause is Cause.IMPORT or not entry.live:
            continue
        before = instance.copy()
        was_new = instance.dry_run is DryRun.BEFORE_DEPLOY and instance.node_number in deployed_early
        if instance.dry_run is DryRun.CATCHUP or was_new:
            instance.dry_run = None
        # One that a person marked as succeeded has no start, and one that was run early is already due.
        if instance.state is State.SUCCEEDED and instance.started is not None and instance.due > now:
            instance.reopen(instance.cause)
            instance.hold = Hold.PAUSE if entry.paused else None
        if instance != before or instance.state is State.QUEUED:  # the dispatcher must look at it again
            instance.revision += 1
            changed.append(instance)
    ledger.save([*changed, *_with_retries_brought_forward(ledger)])
    ledger.replanned.update(instance.day for instance in changed)


def _with_retries_brought_forward(ledger: Ledger) -> list[Instance]:
    """A retry's delay was counted from the wrong time."""
    changed = []
    for instance in instances.matching(ledger.connection, states=PENDING):
        if instance.attempts:
            delay = ledger.catalog.nodes[instance.node_number].retry_delay
            instance.due = min(instance.due, max(instance.scheduled, ledger.now + delay))
            changed.append(instance)
    return changed
