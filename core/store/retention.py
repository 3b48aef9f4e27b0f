"""Finds and deletes the rows that retention no longer keeps."""

from collections.abc import Collection
from datetime import date, timedelta

from sqlalchemy import Connection, delete, func, insert, or_, select, update

from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import FIRST_ITEM_KEY, run_of, triggered_key
from dawnline.core.model.states import ACTIVE, State
from dawnline.core.store import edges, instances, items
from dawnline.core.store.database import batches
from dawnline.core.store.outbox import AlertState
from dawnline.core.store.tables import (
    ALERT,
    ATTEMPT,
    CHUNK,
    EDGE,
    EVENT,
    INSTANCE,
    NODE,
    POLL,
    PURGED_DAY,
    TRIGGERED_RUN,
)


def purged_days(connection: Connection, first: date, last: date) -> list[date]:
    """Return the days in this range from which retention has deleted instances."""
    query = select(PURGED_DAY.c.day).where(PURGED_DAY.c.day.between(first, last)).order_by(PURGED_DAY.c.day)
    return list(connection.execute(query).scalars())


def is_purged(connection: Connection, day: date) -> bool:
    return bool(purged_days(connection, day, day))


def next_stored_day(connection: Connection, after: date) -> date | None:
    return connection.execute(select(func.min(INSTANCE.c.day)).where(INSTANCE.c.day > after)).scalar()


def next_triggered_runs(connection: Connection, after: int, before: float, most: int) -> list[Instance]:
    """Return the instances of the next runs after the run `after` that were triggered before that time.

    Each run is whole, and together they have about `most` instances.
    """
    first_key = triggered_key(0, after + 1)
    is_later = INSTANCE.c.key.between(first_key, FIRST_ITEM_KEY - 1)
    query = select(INSTANCE.c.key).where(is_later, INSTANCE.c.scheduled < before)
    keys = connection.execute(query.order_by(INSTANCE.c.key).limit(most)).scalars().all()
    if not keys:
        return []
    last_key = triggered_key(0, (run_of(keys[-1]) or 0) + 1) - 1
    return instances.where(connection, INSTANCE.c.key.between(first_key, last_key))


def history_start_times(connection: Connection, nodes: Collection[int], runs: int) -> dict[int, int]:
    """Return the scheduled time at which each live node's last `runs` successes begin; 0 if it has fewer."""
    earliest = (
        select(INSTANCE.c.scheduled)
        .where(INSTANCE.c.node_number == NODE.c.number, instances.IS_SCHEDULED, INSTANCE.c.attempts > 0)
        # IS TRUE stops the database from choosing the index on states, which is slower here.
        .where((INSTANCE.c.state == State.SUCCEEDED).is_(True))
        .order_by(INSTANCE.c.scheduled.desc())
        .offset(runs - 1)
        .limit(1)
        .scalar_subquery()
    )
    query = select(NODE.c.number, earliest).where(NODE.c.live)
    return {
        number: scheduled or 0
        for batch in batches(nodes)
        for number, scheduled in connection.execute(query.where(NODE.c.number.in_(batch)))
    }


def remove_instances(connection: Connection, day: date, keys: Collection[int]) -> int:
    """Delete scheduled instances of a day, and record that. Return how many items went with them."""
    if keys and not is_purged(connection, day):
        connection.execute(insert(PURGED_DAY).values(day=day))
    return _remove(connection, [day], keys)


def remove_runs(connection: Connection, found: Collection[Instance]) -> int:
    """Delete the instances of whole triggered runs. Return how many items went with them.

    The record of a run with a key stays, so that the key never starts another run.
    """
    is_of_runs = TRIGGERED_RUN.c.request.in_({instance.run for instance in found})
    connection.execute(delete(TRIGGERED_RUN).where(is_of_runs, TRIGGERED_RUN.c.key.is_(None)))
    return _remove(connection, {instance.day for instance in found}, [instance.key for instance in found])


def _remove(connection: Connection, days: Collection[date], keys: Collection[int]) -> int:
    """Delete instances with their items, edges, events, attempts and polls. Their children stop waiting."""
    item_keys = items.keys_of(connection, keys)
    edges.remove_to_parents(connection, keys)
    for batch in batches(keys):
        connection.execute(update(EDGE).where(EDGE.c.parent.in_(batch)).values(optional=True))
    for batch in batches([*keys, *item_keys]):
        instances.remove(connection, batch)
        connection.execute(delete(EVENT).where(EVENT.c.day.in_(days), EVENT.c.instance.in_(batch)))
        for table in (ATTEMPT, POLL):
            connection.execute(delete(table).where(table.c.instance.in_(batch)))
    return len(item_keys)


def remove_events_and_alerts(connection: Connection, before: float) -> None:
    """Delete the events that were closed before that time, and the older alerts that are not pending."""
    connection.execute(delete(EVENT).where(EVENT.c.closed < before))
    connection.execute(delete(ALERT).where(ALERT.c.state != AlertState.PENDING, ALERT.c.created < before))


def next_day_with_copies(connection: Connection, after: date) -> date | None:
    """Return the next day that has copies of logs or reports. Their names begin with `logs/DAY/`."""
    query = select(func.min(CHUNK.c.file)).where(CHUNK.c.file >= f"logs/{after + timedelta(1)}")
    file = connection.execute(query).scalar()
    return date.fromisoformat(file.split("/")[1]) if file else None


def copies_if_day_is_idle(connection: Connection, day: date, since: float) -> list[str]:
    """Return a day's copied files, or none if any instance of that day has run since the given time."""
    has_run_since = or_(
        INSTANCE.c.started >= since, INSTANCE.c.finished >= since, INSTANCE.c.state.in_(ACTIVE)
    )
    recently_run = select(INSTANCE.c.key).where(INSTANCE.c.day == day, has_run_since).limit(1)
    if connection.execute(recently_run).first():
        return []
    of_day = CHUNK.c.file.between(f"logs/{day}", f"logs/{day + timedelta(1)}")
    return list(connection.execute(select(CHUNK.c.file).where(of_day).distinct()).scalars())


def remove_copies(connection: Connection, files: Collection[str]) -> None:
    connection.execute(delete(CHUNK).where(CHUNK.c.file.in_(files)))
