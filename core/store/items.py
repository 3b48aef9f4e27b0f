"""Reads the items of loops. An item is a row of the table `instance`, with its own attempts."""

from collections import Counter
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, func, select

from dawnline.core.model.instance import Instance
from dawnline.core.model.states import OPEN, State
from dawnline.core.store import instances
from dawnline.core.store.database import batches
from dawnline.core.store.tables import INSTANCE

IS_LISTED = INSTANCE.c.position.is_not(None)  # An item that has left its loop's list has no position.


def of_loop(connection: Connection, loop: int, states: Collection[State] | None = None) -> list[Instance]:
    """Return the items that are in the loop's list, in its order."""
    conditions = [INSTANCE.c.loop == loop, IS_LISTED]
    if states is not None:
        conditions.append(INSTANCE.c.state.in_(states))
    return sorted(instances.where(connection, *conditions), key=lambda item: item.position or 0)


def first_in_each_state(
    connection: Connection, loop: int, states: Collection[State], limit: int
) -> list[Instance]:
    """Return up to `limit` items in each of these states, in list order. Frozen ones are preferred."""
    in_order = select(INSTANCE.c.key).where(INSTANCE.c.loop == loop, IS_LISTED)
    first = in_order.order_by(INSTANCE.c.hold.is_(None), INSTANCE.c.position).limit(limit)
    keys: list[int] = []
    for state in states:
        keys += connection.execute(first.where(INSTANCE.c.state == state)).scalars()
    return sorted(instances.by_keys(connection, keys).values(), key=lambda item: item.position or 0)


def by_value(connection: Connection, loop: int) -> dict[str | None, Instance]:
    """Return every item that the loop has ever had, by its value."""
    return {item.item: item for item in instances.where(connection, INSTANCE.c.loop == loop)}


def has_open_items(connection: Connection, loop: int) -> bool:
    query = select(INSTANCE.c.key).where(INSTANCE.c.loop == loop, INSTANCE.c.state.in_(OPEN)).limit(1)
    return connection.execute(query).first() is not None


def count_states(connection: Connection, loops: Iterable[int]) -> dict[int, Counter[State]]:
    """Count the items of each loop by their state. A loop with no items is left out."""
    groups = INSTANCE.c.loop, INSTANCE.c.state
    query = select(*groups, func.count()).where(IS_LISTED).group_by(*groups)
    counts: dict[int, Counter[State]] = {}
    for batch in batches(loops):
        for loop, state, number in connection.execute(query.where(INSTANCE.c.loop.in_(batch))):
            counts.setdefault(loop, Counter())[State(state)] = number
    return counts


def keys_of(connection: Connection, loops: Iterable[int]) -> list[int]:
    """Return the keys of all items that these loops have ever had. Other keys in `loops` do no harm."""
    keys: list[int] = []
    for batch in batches(loops):
        keys += connection.execute(select(INSTANCE.c.key).where(INSTANCE.c.loop.in_(batch))).scalars()
    return keys


def highest_key(connection: Connection) -> int:
    return connection.execute(select(func.max(INSTANCE.c.key))).scalar() or 0
