"""Reads what instances returned. An instance's results are those of its last attempt, once that has ended."""

import json
from collections.abc import Iterable

from sqlalchemy import Connection, and_, select

from dawnline.core.model.instance import Instance
from dawnline.core.model.states import FINISHED, AttemptCause, State
from dawnline.core.store import instances
from dawnline.core.store.database import batches
from dawnline.core.store.tables import ATTEMPT, INSTANCE

Results = dict[str, list[str]]  # the values of each name
_INTERNAL_PREFIX = "dawnline."
_IS_LAST_ATTEMPT = (ATTEMPT.c.instance == INSTANCE.c.key) & (ATTEMPT.c.number == INSTANCE.c.attempts)
# Its task ran here and succeeded. So it was not skipped, marked or imported.
_HAS_REALLY_SUCCEEDED = and_(
    (INSTANCE.c.state == State.SUCCEEDED).is_(True),  # IS TRUE avoids the index on states.
    INSTANCE.c.dry_run.is_(None),
    ATTEMPT.c.state == State.SUCCEEDED,
    ATTEMPT.c.cause != AttemptCause.IMPORT,
)


def of_instances(connection: Connection, found: Iterable[Instance]) -> Results:
    """Return the results of these instances as one list for each name, in the given order.

    A skipped instance has none. A loop has those of its items.
    """
    with_results = [each for each in found if each.attempts and not each.dry_run and each.state in FINISHED]
    query = select(INSTANCE.c.key, ATTEMPT.c.result).join_from(INSTANCE, ATTEMPT, _IS_LAST_ATTEMPT)
    query = query.where(ATTEMPT.c.result.is_not(None))
    texts: dict[int, list[str]] = {}
    for batch in batches([each.key for each in with_results if each.items is None]):
        for key, text in connection.execute(query.where(INSTANCE.c.key.in_(batch))):
            texts[key] = [text]
    of_items = query.where(INSTANCE.c.position.is_not(None)).order_by(INSTANCE.c.position)
    results: Results = {}
    for instance in with_results:
        if instance.items is not None:
            rows = connection.execute(of_items.where(INSTANCE.c.loop == instance.key))
            texts[instance.key] = [text for _, text in rows]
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
        .where(_HAS_REALLY_SUCCEEDED)
        .order_by(INSTANCE.c.scheduled.desc(), INSTANCE.c.key.desc())
        .limit(1)
    )
    key = connection.execute(query).scalar()
    return None if key is None else instances.by_keys(connection, [key])[key]


def may_be_read_as_last_success(connection: Connection, instance: Instance) -> bool:
    """Return whether `last_success_before` may still return this instance.

    It must have really succeeded. It is no longer needed once a later instance has really succeeded too,
    and every instance between the two has the state `succeeded`.
    """
    of_node = (
        select(INSTANCE.c.state)
        .outerjoin_from(INSTANCE, ATTEMPT, _IS_LAST_ATTEMPT)
        .where(INSTANCE.c.node_number == instance.node_number, instances.IS_NOT_ITEM)
    )
    itself = of_node.where(INSTANCE.c.key == instance.key, _HAS_REALLY_SUCCEEDED)
    if connection.execute(itself).first() is None:
        return False
    replaces_it = _HAS_REALLY_SUCCEEDED
    if instance.run is None:
        replaces_it &= instances.IS_SCHEDULED
    later = (
        of_node.where(INSTANCE.c.scheduled >= instance.scheduled)
        .where((INSTANCE.c.scheduled > instance.scheduled) | (INSTANCE.c.key > instance.key))
        .where(replaces_it | (INSTANCE.c.state != State.SUCCEEDED))
        .order_by(INSTANCE.c.scheduled, INSTANCE.c.key)
        .limit(1)
    )
    return connection.execute(later).scalar() != State.SUCCEEDED
