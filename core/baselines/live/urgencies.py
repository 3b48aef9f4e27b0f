"""Computes the urgencies by which the engine starts the instances that a day's baselines need first."""

import json
from datetime import date

from sqlalchemy import Connection

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.promise_scope import urgencies_for
from dawnline.core.baselines.forecast.promises import promises_on
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.scheduling.dispatcher import Urgency
from dawnline.core.store import instances, past_durations
from dawnline.core.store.catalog import Catalog


@collector_paused()
def urgencies_on(connection: Connection, catalog: Catalog, day: date, now: float) -> dict[int, Urgency]:
    """Return the priority and latest start of each instance in the scopes of the day's promises."""
    nodes = {catalog.numbers[name] for each in catalog.settings.baselines.values() for name in each.nodes}
    members = instances.matching(connection, days=[day], nodes=nodes)
    reader = ForecastInputReader(connection, catalog, now)
    reader.add(members)
    numbers = {node_number_of(key) for key in reader.forecast_input.instances}
    runs = past_durations.recent_runs(connection, numbers, now, HISTORY_LENGTH)
    durations = Durations(DurationModel(catalog.nodes, runs, now))
    return urgencies_for(
        reader.forecast_input,
        promises_on(day, catalog.settings, catalog.numbers, members),
        durations.for_ranking,
    )


def urgencies_as_json(forecaster: Forecaster, day: date) -> str:
    """Return the day's urgencies as JSON text, so that they can be stored for the next engine."""
    with forecaster.store.snapshot() as snapshot:
        found = urgencies_on(snapshot.connection, snapshot.catalog, day, snapshot.now)
    return json.dumps([(key, *urgency) for key, urgency in found.items()])


@collector_paused()
def urgencies_from_json(text: str | None) -> dict[int, Urgency]:
    return {key: Urgency(priority, latest) for key, priority, latest in json.loads(text or "[]")}
