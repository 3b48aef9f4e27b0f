"""Records triggered runs with their callers' keys, and finds their instances."""

from collections.abc import Collection

from sqlalchemy import Connection, func, insert, or_, select

from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import FIRST_ITEM_KEY, FIRST_TRIGGERED_KEY, run_of
from dawnline.core.model.requests import Trigger
from dawnline.core.model.states import OPEN, SkipReason, State
from dawnline.core.store import instances
from dawnline.core.store.database import batches
from dawnline.core.store.tables import INSTANCE, TRIGGERED_RUN

_IS_TRIGGERED = INSTANCE.c.key.between(FIRST_TRIGGERED_KEY, FIRST_ITEM_KEY - 1)


def add(connection: Connection, run: int, node_number: int, trigger: Trigger, now: float) -> None:
    row = {"request": run, "node_number": node_number, "downstream": trigger.downstream, "key": trigger.key}
    connection.execute(insert(TRIGGERED_RUN), {**row, "created": now})


def with_key(connection: Connection, node_number: int, key: str) -> int | None:
    """Return the number of the node's run that has this key, if there is one."""
    query = select(TRIGGERED_RUN.c.request).where(
        TRIGGERED_RUN.c.node_number == node_number, TRIGGERED_RUN.c.key == key
    )
    return connection.execute(query).scalar()


def node_of(connection: Connection, run: int) -> int | None:
    """Return the number of the node that the run's trigger named, or None if there is no such run."""
    query = select(TRIGGERED_RUN.c.node_number).where(TRIGGERED_RUN.c.request == run)
    return connection.execute(query).scalar()


def count_open(connection: Connection, node_number: int) -> int:
    """Count the node's runs that have an instance which waits or runs."""
    open_keys = select(INSTANCE.c.key).where(_IS_TRIGGERED, INSTANCE.c.state.in_(OPEN))
    runs = {run_of(key) for key in connection.execute(open_keys).scalars()}
    of_node = select(func.count()).where(TRIGGERED_RUN.c.node_number == node_number)
    return sum(
        connection.execute(of_node.where(TRIGGERED_RUN.c.request.in_(batch))).scalar_one()
        for batch in batches(runs)
    )


def instances_in(connection: Connection, states: Collection[State]) -> list[Instance]:
    """Return the triggered instances that are in these states, without the items of loops."""
    return instances.where(connection, _IS_TRIGGERED, INSTANCE.c.state.in_(states))


def latest_due(
    connection: Connection, node_number: int, now: float, ignored: Collection[SkipReason] = ()
) -> int | None:
    """Return the key of the node's latest due instance, unless it is skipped for an `ignored` reason."""
    query = select(INSTANCE.c.key).where(
        INSTANCE.c.node_number == node_number,
        instances.IS_SCHEDULED,
        or_(INSTANCE.c.scheduled <= now, INSTANCE.c.due <= now),
    )
    if ignored:
        query = query.where(or_(INSTANCE.c.dry_run.is_(None), INSTANCE.c.dry_run.not_in(ignored)))
    return connection.execute(query.order_by(INSTANCE.c.scheduled.desc()).limit(1)).scalar()


def latest_asked_for(connection: Connection, node_number: int, now: float) -> int | None:
    """Return the key of a manual node's latest due instance, whether it was triggered or run for a day."""
    query = select(INSTANCE.c.key).where(
        INSTANCE.c.node_number == node_number,
        instances.IS_NOT_ITEM,
        or_(INSTANCE.c.scheduled <= now, INSTANCE.c.due <= now),
    )
    latest_first = INSTANCE.c.scheduled.desc(), INSTANCE.c.key.desc()
    return connection.execute(query.order_by(*latest_first).limit(1)).scalar()


def next_scheduled(connection: Connection, node_number: int, now: float) -> int | None:
    """Return the key of the node's next instance that is not skipped as `before_deploy`."""
    query = select(INSTANCE.c.key).where(
        INSTANCE.c.node_number == node_number,
        instances.IS_SCHEDULED,
        INSTANCE.c.scheduled > now,
        INSTANCE.c.dry_run.is_distinct_from(SkipReason.BEFORE_DEPLOY),
    )
    return connection.execute(query.order_by(INSTANCE.c.scheduled).limit(1)).scalar()
