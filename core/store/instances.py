"""Reads and writes instances.

Some queries wrap a condition in IS TRUE, or write it with NOT IN. The meaning stays the same, but the
database then cannot use that column's index ("the index is hidden"), and so it chooses a better index.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import date
from functools import cache, partial
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, or_, select, update

from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import FIRST_TRIGGERED_KEY, instance_key
from dawnline.core.model.states import (
    ACTIVE,
    FINISHED,
    MARKED_AS_SUCCEEDED,
    OPEN,
    UNSUCCESSFUL,
    AttemptCause,
    FreezeReason,
    ShownState,
    SkipReason,
    State,
    StopReason,
    shown_state,
)
from dawnline.core.scheduling.timetable import StoredInstants
from dawnline.core.store.database import batches, insert_rows, rows_where_in
from dawnline.core.store.prepared import PreparedStatement
from dawnline.core.store.tables import INSTANCE, NODE

_NAMES = tuple(field.name for field in fields(Instance))
_MUTABLE = tuple(
    name for name in _NAMES if name not in ("key", "node_number", "scheduled", "day", "loop", "item")
)
IS_NOT_ITEM = INSTANCE.c.loop.is_(None)
# IS TRUE hides the index on keys.
IS_SCHEDULED = IS_NOT_ITEM & (INSTANCE.c.key < FIRST_TRIGGERED_KEY).is_(True)
_SELECT = select(*(INSTANCE.c[name] for name in _NAMES)).order_by(INSTANCE.c.key)
_UPDATE = PreparedStatement(
    update(INSTANCE)
    .where(INSTANCE.c.key == bindparam("of"))
    .values({name: bindparam(name) for name in (*_MUTABLE, "stamp")})
)
_END_OF_TIME = 2**38  # later than any scheduled time; it stands in for infinity in a query
_MOST_NODES_IN_QUERY = 500  # `matching` applies a longer list of nodes in Python
_COMMON_STATES = {State.WAITING, State.SUCCEEDED}
_all_values = attrgetter(*_NAMES)
_mutable_values = attrgetter(*_MUTABLE)
_STATES = {state.value: state for state in State}
_CAUSES = {cause.value: cause for cause in AttemptCause}


def _instance(row: Sequence[Any]) -> Instance:
    key, number, scheduled, day, due, state, hold, dry_run, cause, stop, *rest = row
    hold = hold and FreezeReason(hold)
    dry_run = dry_run and SkipReason(dry_run)
    stop = stop and StopReason(stop)
    return Instance(
        key, number, scheduled, day, due, _STATES[state], hold, dry_run, _CAUSES[cause], stop, *rest
    )


def by_keys(connection: Connection, keys: Iterable[int]) -> dict[int, Instance]:
    """Return those of the instances that are stored."""
    return {
        row[0]: _instance(row) for row in rows_where_in(connection, _SELECT, INSTANCE.c.key, sorted(keys))
    }


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Instance]:
    return list(map(_instance, connection.execute(_SELECT.order_by(None).where(*conditions)).all()))


def keys_that_may_have_failed(connection: Connection, days: Collection[date]) -> list[int]:
    """Return the days' scheduled instances that have not succeeded, or that needed a person to do so."""
    may_have_failed = or_(
        INSTANCE.c.state.in_(UNSUCCESSFUL),
        (INSTANCE.c.state != State.SUCCEEDED) & (INSTANCE.c.attempts > 0),
        INSTANCE.c.attempts > INSTANCE.c.retries_used + 1,
        INSTANCE.c.cause == AttemptCause.RERUN,
        INSTANCE.c.reason.startswith(MARKED_AS_SUCCEEDED),
    )
    query = select(INSTANCE.c.key).where(INSTANCE.c.day.in_(days), IS_SCHEDULED, may_have_failed.is_(True))
    return list(connection.execute(query).scalars())


def matching(
    connection: Connection,
    *,
    days: Collection[date] | None = None,
    nodes: Collection[int] | None = None,
    states: Collection[State] | None = None,
    changed_after: int | None = None,
    scheduled_within: tuple[float, float] | None = None,
    hold: FreezeReason | None = None,
    triggered: bool = False,
    items: bool = False,
) -> list[Instance]:
    """Return the scheduled instances that meet every given condition, in order of time.

    With `triggered`, the triggered instances follow them. With `items`, the items of loops follow too.
    """
    conditions: list[ColumnElement[bool]] = []
    if hold is not None:
        conditions.append(INSTANCE.c.hold == hold)
    if days is not None:
        is_rare = states is not None and _COMMON_STATES.isdisjoint(states)
        # IS TRUE hides the index on days. For rare states, the index on states leads to fewer rows.
        conditions.append(INSTANCE.c.day.in_(days).is_(True) if is_rare else INSTANCE.c.day.in_(days))
    if states is not None:
        conditions.append(INSTANCE.c.state.in_(states))
    if changed_after is not None:
        conditions.append(INSTANCE.c.stamp > changed_after)
    if scheduled_within is not None:
        conditions.append(INSTANCE.c.scheduled.between(*scheduled_within))
    is_item = ~IS_NOT_ITEM.is_(True)  # IS TRUE hides the index on loops.
    is_instance = IS_NOT_ITEM if triggered else IS_SCHEDULED
    if nodes is not None and len(nodes) < _MOST_NODES_IN_QUERY:
        is_instance &= INSTANCE.c.node_number.in_(nodes)
        # The index on nodes leaves items out, so they are found through their loops.
        is_item = INSTANCE.c.loop.in_(select(INSTANCE.c.key).where(is_instance).correlate(None))
    node_filter = None if nodes is None else set(nodes)
    query = _SELECT.order_by(None).where(*conditions)
    rows = list(connection.execute(query.where(is_instance)).all())
    if items:
        rows += connection.execute(query.where(is_item)).all()
    found = [_instance(row) for row in rows if node_filter is None or row[1] in node_filter]
    if items and not triggered:
        found = [instance for instance in found if instance.run is None]
    found.sort(key=attrgetter("key"))
    return found


def active(connection: Connection) -> list[Instance]:
    """Return everything that is running or being killed, with triggered instances, loops and their items."""
    return matching(connection, states=ACTIVE, triggered=True, items=True)


def open_through(
    connection: Connection, through: float, *, after: float | None = None, among: Iterable[int] | None = None
) -> list[Instance]:
    """Return the open instances, except those that are frozen or wait for a time later than `through`.

    `after` selects only those scheduled between it and `through`. `among` selects only those with these keys.
    """
    soon = or_(
        INSTANCE.c.scheduled <= min(through, _END_OF_TIME),
        INSTANCE.c.due != INSTANCE.c.scheduled,
        INSTANCE.c.key >= FIRST_TRIGGERED_KEY,  # `after` never finds triggered instances or items.
    )
    query = _SELECT.order_by(None).where(
        or_(INSTANCE.c.state != State.WAITING, INSTANCE.c.hold.is_(None) & soon)
    )
    key_query = query.where(INSTANCE.c.state.not_in(FINISHED))  # NOT IN hides the index on states.
    if among is not None:
        return list(map(_instance, rows_where_in(connection, key_query, INSTANCE.c.key, sorted(among))))
    if after is None:
        query = query.where(INSTANCE.c.state.in_(OPEN))
    else:
        # Keys sort by scheduled time, so a range of times is a range of keys.
        first_key = instance_key(0, int(after) + 1)
        last_key = instance_key(0, int(through) + 1) - 1
        query = key_query.where(INSTANCE.c.key.between(first_key, last_key))
    return list(map(_instance, connection.execute(query).all()))


def scheduled_after(
    connection: Connection, instant: float, *, only_with_attempts: bool = False
) -> list[Instance]:
    query = _SELECT.where(INSTANCE.c.key.between(instance_key(0, int(instant) + 1), FIRST_TRIGGERED_KEY - 1))
    if only_with_attempts:
        query = query.where(INSTANCE.c.attempts > 0)
    return list(map(_instance, connection.execute(query)))


def competing(connection: Connection, through: date, now: float, besides: Collection[date]) -> list[Instance]:
    """Return the instances that may compete for slots, leaving out the days in `besides`.

    These are the open instances up to the day `through`, and those of later days that were started early.
    """
    soon = or_(INSTANCE.c.day <= through, INSTANCE.c.due <= now, INSTANCE.c.state.in_(ACTIVE))
    query = _SELECT.order_by(None).where(INSTANCE.c.state.in_(OPEN), soon, INSTANCE.c.day.not_in(besides))
    query = query.where(IS_NOT_ITEM)
    return [_instance(row) for row in connection.execute(query)]


def more_open_than(connection: Connection, number: int) -> bool:
    query = select(INSTANCE.c.key).where(INSTANCE.c.state.in_(OPEN)).offset(number).limit(1)
    return connection.execute(query).first() is not None


def more_on_day_than(connection: Connection, day: date, number: int) -> bool:
    query = select(INSTANCE.c.day).where(INSTANCE.c.day == day, IS_SCHEDULED).offset(number).limit(1)
    return connection.execute(query).first() is not None


def next_on_day(connection: Connection, day: date, now: float, limit: int) -> list[Instance]:
    """Return the day's first instances that are scheduled from now on."""
    in_next_two_days = INSTANCE.c.key.between(
        instance_key(0, int(now)), instance_key(0, int(now) + 2 * 86400)
    )
    on_day = (INSTANCE.c.day == day).is_(True)  # IS TRUE hides the index on days.
    query = _SELECT.where(in_next_two_days, on_day).limit(limit)
    return list(map(_instance, connection.execute(query)))


def count_states(connection: Connection, keys: Iterable[int]) -> Counter[ShownState]:
    counts: Counter[ShownState] = Counter()
    groups = INSTANCE.c.state, INSTANCE.c.dry_run
    query = select(*groups, func.count()).group_by(*groups)
    for batch in batches(keys):
        for state, dry_run, number in connection.execute(query.where(INSTANCE.c.key.in_(batch))):
            counts[shown_state(_STATES[state], dry_run)] += number
    return counts


def count_on_days(connection: Connection, days: Mapping[str, date]) -> Counter[ShownState]:
    """Count the states of each node's instances, on the day that is given for its time zone."""
    groups = NODE.c.timezone, INSTANCE.c.day, INSTANCE.c.state, INSTANCE.c.dry_run
    query = select(*groups, func.count()).join(NODE, NODE.c.number == INSTANCE.c.node_number)
    query = query.where(INSTANCE.c.day.in_(set(days.values())), IS_NOT_ITEM).group_by(*groups)
    counts: Counter[ShownState] = Counter()
    for zone, day, state, dry_run, number in connection.execute(query):
        if days[zone] == day:
            counts[shown_state(_STATES[state], dry_run)] += number
    return counts


def nodes_in_state(connection: Connection, state: State) -> list[int]:
    """Return the numbers of the nodes that have an instance in this state."""
    query = select(INSTANCE.c.node_number).where(INSTANCE.c.state == state).distinct()
    return list(connection.execute(query).scalars())


def any_in_states(connection: Connection, states: Collection[State]) -> bool:
    query = select(INSTANCE.c.key).where(INSTANCE.c.state.in_(states)).limit(1)
    return connection.execute(query).first() is not None


def instants_on(connection: Connection, day: date) -> dict[int, list[int]]:
    """Return each node's stored scheduled times on a day, in order."""
    instants: dict[int, list[int]] = {}
    query = select(INSTANCE.c.node_number, INSTANCE.c.scheduled).where(INSTANCE.c.day == day, IS_SCHEDULED)
    for number, scheduled in sorted(map(tuple, connection.execute(query))):
        instants.setdefault(number, []).append(scheduled)
    return instants


def stored_instants_reader(connection: Connection, numbers: Mapping[str, int]) -> StoredInstants:
    """Return a function that gives a planner the stored times of a node on a day."""
    on_day = cache(partial(instants_on, connection))
    return lambda node, day: on_day(day).get(numbers[node])


def add(connection: Connection, instances: Iterable[Instance], change_number: int) -> None:
    for batch in batches(instances):
        # Most fields of a new instance are None. The drivers are slow with those, so they are left out.
        columns = {
            name: values
            for name, values in zip(_NAMES, zip(*map(_all_values, batch), strict=True), strict=True)
            if values.count(None) < len(values)
        }
        columns["day"] = tuple(day.isoformat() for day in columns["day"])
        columns["stamp"] = (change_number,) * len(batch)
        insert_rows(connection, INSTANCE, list(columns), zip(*columns.values(), strict=True))


def save(connection: Connection, instances: Iterable[Instance], change_number: int) -> None:
    rows = [
        dict(zip(_MUTABLE, _mutable_values(instance), strict=True), of=instance.key, stamp=change_number)
        for instance in instances
    ]
    _UPDATE.run(connection, rows)


def remove(connection: Connection, keys: Iterable[int]) -> None:
    for batch in batches(keys):
        connection.execute(delete(INSTANCE).where(INSTANCE.c.key.in_(batch)))


def unqueue(connection: Connection, change_number: int) -> None:
    """Set queued instances back to waiting. An instance is queued only while an engine would start it."""
    queued = INSTANCE.c.state == State.QUEUED
    connection.execute(update(INSTANCE).where(queued).values(state=State.WAITING, stamp=change_number))
