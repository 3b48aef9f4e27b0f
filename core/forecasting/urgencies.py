"""What a day's baselines add to instances' places in the queue."""

import json
from datetime import date

from sqlalchemy import Connection

from dawnline.core.baselines.durations import HISTORY, Durations
from dawnline.core.baselines.promises import promises_on
from dawnline.core.baselines.scope import urgencies_for
from dawnline.core.collector import collector_paused
from dawnline.core.dispatch.dispatcher import Urgency
from dawnline.core.dispatch.instance import split_key
from dawnline.core.forecasting.forecaster import Forecaster
from dawnline.core.forecasting.scenes import SceneReader
from dawnline.core.store import history, instances
from dawnline.core.store.catalog import Catalog


@collector_paused()
def urgencies_on(connection: Connection, catalog: Catalog, day: date, now: float) -> dict[int, Urgency]:
    nodes = {catalog.numbers[name] for each in catalog.settings.baselines.values() for name in each.nodes}
    found = instances.matching(connection, days=[day], nodes=nodes)
    reader = SceneReader(connection, catalog, now)
    reader.add(found)
    in_scene = {split_key(key)[0] for key in reader.scene.instances}
    durations = Durations(catalog.nodes, history.recent_runs(connection, in_scene, now, HISTORY))
    return urgencies_for(reader.scene, promises_on(day, catalog.settings, catalog.numbers, found), durations)


def packed_urgencies(forecaster: Forecaster, day: date) -> str:
    with forecaster.viewer.look() as look:
        found = urgencies_on(look.connection, look.catalog, day, look.now)
    return json.dumps([(key, *urgency) for key, urgency in found.items()])


@collector_paused()
def unpack(text: str | None) -> dict[int, Urgency]:
    return {key: Urgency(priority, latest) for key, priority, latest in json.loads(text or "[]")}
