"""Finds and deletes the rows that retention no longer keeps."""

from collections.abc import Collection
from datetime import date, timedelta

from sqlalchemy import Connection, delete, func, insert, or_, select, update

from dawnline.core.model.states import ACTIVE, OPEN, State
from dawnline.core.store import edges, instances
from dawnline.core.store.database import batches
from dawnline.core.store.outbox import AlertState
from dawnline.core.store.tables import ALERT, ATTEMPT, CHUNK, EDGE, EVENT, INSTANCE, NODE, POLL, PURGED_DAY


def purged_days(connection: Connection, first: date, last: date) -> list[date]:
    """Return the days in this range from which retention has deleted instances."""
    query = select(PURGED_DAY.c.day).where(PURGED_DAY.c.day.between(first, last)).order_by(PURGED_DAY.c.day)
    return list(connection.execute(query).scalars())


def is_purged(connection: Connection, day: date) -> bool:
    return bool(purged_days(connection, day, day))


def next_stored_day(connection: Connection, after: date) -> date | None:
    return connection.execute(select(func.min(INSTANCE.c.day)).where(INSTANCE.c.day > after)).scalar()


def parents_with_open_children(connection: Connection, parents: Collection[int]) -> set[int]:
    linked_edges = [edge for edge in edges.to_children(connection, parents) if not edge.unlinked]
    children = instances.by_keys(connection, {edge.child for edge in linked_edges})
    return {
        edge.parent for edge in linked_edges if edge.child in children and children[edge.child].state in OPEN
    }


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


def remove_instances(connection: Connection, day: date, keys: Collection[int]) -> None:
    """Delete instances with their edges, events, attempts and polls. Their children stop waiting for them."""
    if keys and not is_purged(connection, day):
        connection.execute(insert(PURGED_DAY).values(day=day))
    instances.remove(connection, keys)
    edges.remove_to_parents(connection, keys)
    for batch in batches(keys):
        connection.execute(update(EDGE).where(EDGE.c.parent.in_(batch)).values(optional=True))
        connection.execute(delete(EVENT).where(EVENT.c.day == day, EVENT.c.instance.in_(batch)))
        for table in (ATTEMPT, POLL):
            connection.execute(delete(table).where(table.c.instance.in_(batch)))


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
