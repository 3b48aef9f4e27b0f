"""Finds the baselines and the earlier promises that the board and the key path are about."""

from datetime import date

from dawnline.core.baselines.live.past_days import PastDays
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose
from dawnline.core.model.definitions import Baseline
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.store import instances, promise_records
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.promise_records import WATCHED_DAYS
from dawnline.core.store.snapshot import Snapshot

_BY_HAND = (AttemptCause.RUN, AttemptCause.BACKFILL)


def enabled_baseline(catalog: Catalog, name: str) -> Baseline:
    """Return the baseline that the user means. Raises UsageError if it is unknown or not enabled."""
    baseline = catalog.settings.baselines[choose("baseline", catalog.settings.baselines, name)]
    if not baseline.enabled:
        raise UsageError(f"the baseline {baseline.name} is not enabled")
    return baseline


def is_served(snapshot: Snapshot, at: float | None) -> bool:
    """Return whether to forecast as if an engine is alive. For another time than now, assume that it is."""
    return at is not None or snapshot.engine.problem is None


def carried_over_promises(snapshot: Snapshot, day: date, at: float | None) -> set[tuple[str, date]]:
    """Return the baseline name and day of each earlier promise that belongs on the board of `day`.

    Such a promise is unfinished, or its committed time is on `day`.
    """
    earlier_days = list(days_between(day - WATCHED_DAYS * DAY, day - DAY))
    records = promise_records.on_days(snapshot.connection, earlier_days).values()
    found = {
        (record.baseline, record.day)
        for record in records
        if record.finished is None or (at and record.finished > at)
    }
    catalog = snapshot.catalog
    for baseline in catalog.settings.baselines.values():
        # A committed time of 24:00 or later means that yesterday's promise is due today.
        if max([baseline.committed or 0, *baseline.hourly.values()]) >= DAY.total_seconds():
            nodes = [catalog.numbers[name] for name in baseline.nodes]
            if instances.matching(snapshot.connection, days=[day - DAY], nodes=nodes):
                found.add((baseline.name, day - DAY))
    recorded = {record.baseline for record in records if record.day == day - DAY}
    return found | {(name, day - DAY) for name in _unfinished_on(snapshot, day - DAY, at) - recorded}


def _unfinished_on(snapshot: Snapshot, day: date, at: float | None) -> set[str]:
    """Return the baselines with unfinished work of this day, judged by instances instead of records.

    A day has no records if it was imported, or if no engine watched it. Imported work is never under way now.
    """
    catalog = snapshot.catalog

    def is_promised(member: Instance) -> bool:
        return member.scheduled >= catalog.entries[member.node_number].since

    if at is not None:
        past = PastDays(snapshot, day + DAY, at, since=day)
        return {
            promise.baseline.name
            for promise, finished in past.outcomes(day)
            if finished is None
            and any(
                is_promised(member) or member.cause not in _BY_HAND
                for member in map(past.members.__getitem__, promise.members)
            )
        }
    baselines = catalog.settings.baselines.values()
    nodes = {catalog.numbers[name] for baseline in baselines for name in baseline.nodes}
    unfinished = {
        catalog.entries[member.node_number].name
        for member in instances.matching(snapshot.connection, days=[day], nodes=nodes)
        if member.state is not State.SUCCEEDED
        and member.cause is not AttemptCause.IMPORT
        and is_promised(member)
    }
    return {baseline.name for baseline in baselines if unfinished.intersection(baseline.nodes)}
