"""Lists the promises of some days, with the times and finishes that are stored in their records.

A record keeps a promise's result when a later deploy changes the baseline.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from math import inf

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.finishes import without_skipped_work
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promises import Promise, promises_on
from dawnline.core.baselines.live.failures_above import with_failures_above
from dawnline.core.store import promise_records
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.promise_records import PromiseRecord


def recorded_promises(
    connection: Connection,
    catalog: Catalog,
    forecast_input: ForecastInput,
    days: Collection[date],
    today: date,
    known_at: float = inf,
) -> list[Promise]:
    """Return the days' promises. A finished, missed or past promise keeps its recorded times.

    A finish or a miss that was recorded after `known_at` is left out.
    """
    settings = catalog.settings
    stored = promise_records.on_days(connection, days)
    promises = {
        promise.identity: promise
        for day in days
        for promise in promises_on(day, settings, catalog.numbers, forecast_input.instances.values())
    }
    for (name, day, cycle), record in stored.items():
        baseline = settings.baselines.get(name)
        if baseline and baseline.enabled and record.finished is not None:
            # A deploy may have removed this cycle from the baseline after it had finished.
            without_members = Promise(baseline, day, cycle, record.committed, record.alert_time, ())
            promises.setdefault(without_members.identity, without_members)
    with_records = []
    for identity, promise in promises.items():
        with_records.append(_with_record(promise, stored.get(identity), forecast_input, today, known_at))
    with_records = with_failures_above(connection, catalog, with_records, forecast_input.instances)
    positions = {name: index for index, name in enumerate(settings.baselines)}
    return sorted(
        with_records, key=lambda promise: (promise.day, positions[promise.baseline.name], promise.cycle)
    )


def _with_record(
    promise: Promise,
    record: PromiseRecord | None,
    forecast_input: ForecastInput,
    today: date,
    known_at: float,
) -> Promise:
    if record is None or record.finished is None:
        promise = without_skipped_work(promise, forecast_input)
    # A promise that is not finished, missed or of a past day follows the live definitions.
    if record is None or (record.finished is None and record.found_missed is None and record.day >= today):
        return promise

    def known(instant: float | None) -> float | None:
        return instant if instant is not None and instant <= known_at else None

    return replace(
        promise,
        committed=record.committed,
        alert_time=record.alert_time,
        first_finish=known(record.finished),
        restated=known(record.restated),
        found_missed=known(record.found_missed),
    )
