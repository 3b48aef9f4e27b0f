"""Reads what instances returned. An instance's results are those of its last attempt, once that has ended."""

import json
from collections.abc import Iterable

from sqlalchemy import Connection, select

from dawnline.core.model.instance import Instance
from dawnline.core.model.states import FINISHED, State
from dawnline.core.store import instances
from dawnline.core.store.database import batches
from dawnline.core.store.tables import ATTEMPT, INSTANCE

Results = dict[str, list[str]]  # the values of each name
_INTERNAL_PREFIX = "dawnline."
_IS_LAST_ATTEMPT = (ATTEMPT.c.instance == INSTANCE.c.key) & (ATTEMPT.c.number == INSTANCE.c.attempts)
_SELECT = (
    select(INSTANCE.c.key, ATTEMPT.c.result)
    .join_from(INSTANCE, ATTEMPT, _IS_LAST_ATTEMPT)
    .where(ATTEMPT.c.result.is_not(None))
)


def of_instances(connection: Connection, found: Iterable[Instance]) -> Results:
    """Return the results of these instances as one list for each name, in the given order.

    A skipped instance has none. A loop has those of its items.
    """
    ended = [each for each in found if each.state in FINISHED and not each.dry_run and each.attempts]
    texts: dict[int, list[str]] = {}
    for batch in batches([each.key for each in ended if each.items is None]):
        for key, text in connection.execute(_SELECT.where(INSTANCE.c.key.in_(batch))):
            texts[key] = [text]
    results: Results = {}
    for instance in ended:
        if instance.items is not None:
            texts[instance.key] = _results_of_items(connection, instance.key)
        for text in texts.get(instance.key, ()):
            for name, values in json.loads(text).items():
                if not name.startswith(_INTERNAL_PREFIX):
                    results.setdefault(name, []).extend(values)
    return results


def last_success_before(connection: Connection, instance: Instance) -> Instance | None:
    """Return the node's latest earlier instance whose task really ran and succeeded.

    A scheduled instance looks only at scheduled ones, because a triggered instance is never its parent.
    """
    query = (
        select(INSTANCE.c.key)
        .join_from(INSTANCE, ATTEMPT, _IS_LAST_ATTEMPT)
        .where(INSTANCE.c.node_number == instance.node_number, INSTANCE.c.scheduled <= instance.scheduled)
        .where(instances.IS_SCHEDULED if instance.run is None else instances.IS_NOT_ITEM)
        .where((INSTANCE.c.scheduled < instance.scheduled) | (INSTANCE.c.key < instance.key))
        .where((INSTANCE.c.state == State.SUCCEEDED).is_(True))  # IS TRUE hides the index on states.
        .where(INSTANCE.c.dry_run.is_(None), ATTEMPT.c.state == State.SUCCEEDED)
        .order_by(INSTANCE.c.scheduled.desc(), INSTANCE.c.key.desc())
        .limit(1)
    )
    key = connection.execute(query).scalar()
    return None if key is None else instances.by_keys(connection, [key])[key]


def _results_of_items(connection: Connection, loop: int) -> list[str]:
    query = _SELECT.where(INSTANCE.c.loop == loop, INSTANCE.c.position.is_not(None))
    return [text for _, text in connection.execute(query.order_by(INSTANCE.c.position))]
