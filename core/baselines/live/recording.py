"""Records when promises finished, before a rerun or a deploy destroys that information.

Reviews record finishes too, but a rerun can come before the next review. These functions run in the
request's own transaction, so no finish is lost even if the engine stops.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.assessment import BaselineStatus, status_at
from dawnline.core.baselines.forecast.finishes import with_finish
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.baselines.live.recorded_promises import recorded_promises
from dawnline.core.common.time_zones import day_of
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import instances, promise_records
from dawnline.core.store.catalog import Catalog, read_versions
from dawnline.core.store.promise_records import WATCHED_DAYS, PromiseRecord


def record_finishes(connection: Connection, catalog: Catalog, days: Collection[date], now: float) -> None:
    """Record the new finishes of these days. Call it before any of their instances is reopened."""
    for day in days:
        for promise, updated in _promises_with_finishes(connection, catalog, day, now):
            if updated != promise:
                _save_finish(connection, updated)


def record_before_deploy(connection: Connection, catalog: Catalog, now: float) -> None:
    """Record the recent finishes and misses, as judged by the definitions that a deploy will replace."""
    if not catalog.settings.baselines:
        return
    today = day_of(now, catalog.settings.timezone)
    live_since = read_versions(connection)[-1].created
    record_finishes(connection, catalog, [today + DAY], now)
    for day in days_between(today - WATCHED_DAYS * DAY, today):
        records = promise_records.on_days(connection, [day])
        for promise, updated in _promises_with_finishes(connection, catalog, day, now):
            if updated != promise:
                _save_finish(connection, updated)
            # Record a miss, so that the deploy cannot hide it by moving the committed time.
            elif (day == today or promise.identity in records) and _was_missed(promise, live_since, now):
                missed = replace(promise, found_missed=now)
                promise_records.save(connection, [PromiseRecord.of(missed, BaselineStatus.OVERTIME)])


def _was_missed(promise: Promise, since: float, now: float) -> bool:
    """Return whether the promise is unfinished after its committed time, with no miss on record yet.

    `since` is when the live version was deployed. A committed time before that was never promised, so a
    deploy may still correct it.
    """
    is_open = bool(promise.members) and promise.first_finish is None and promise.found_missed is None
    return is_open and since <= promise.committed < now


def _save_finish(connection: Connection, promise: Promise) -> None:
    assert promise.first_finish is not None
    status = status_at(promise.first_finish, promise.committed, promise.alert_time)
    promise_records.save(connection, [PromiseRecord.of(promise, status)])


def _promises_with_finishes(
    connection: Connection, catalog: Catalog, day: date, now: float
) -> list[tuple[Promise, Promise]]:
    """Return a pair for each of the day's promises: as it is recorded, and with any new finish added."""
    names = {name for each in catalog.settings.baselines.values() if each.enabled for name in each.nodes}
    if not names or not instances.more_on_day_than(connection, day, 0):
        return []
    members = instances.matching(connection, days=[day], nodes={catalog.numbers[name] for name in names})
    absent = names - {catalog.entries[member.node_number].name for member in members}
    reader = ForecastInputReader(connection, catalog, now)
    if absent and Planner(catalog.project).plan(day, absent):
        reader.add_days([day], day)  # This takes the absent nodes from the plan, as the board does.
    else:
        reader.add(members, stop_at_tasks=True)
    today = day_of(now, catalog.settings.timezone)
    promises = recorded_promises(connection, catalog, reader.forecast_input, [day], today)
    return [(promise, with_finish(promise, reader.forecast_input)) for promise in promises]
