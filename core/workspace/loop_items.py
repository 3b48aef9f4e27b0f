"""Reads the items of loops for the console, which asks again after every change."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import case, select

from dawnline.core.model.states import ACTIVE, UNSUCCESSFUL, State
from dawnline.core.store import instances, items
from dawnline.core.store.tables import INSTANCE
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

_MOST_NOTABLE_FIRST = (
    INSTANCE.c.attempts == 0,  # An item that has never started has nothing to show.
    case(
        (INSTANCE.c.state.in_([State.FAILED, State.LOST]), 0),
        (INSTANCE.c.state.in_(UNSUCCESSFUL), 1),
        (INSTANCE.c.state.in_(ACTIVE), 2),
        (INSTANCE.c.state != State.SUCCEEDED, 3),
        else_=4,
    ),
    case((INSTANCE.c.state == State.SUCCEEDED, -INSTANCE.c.finished), else_=0),
    INSTANCE.c.position,
)


class LoopSummary(NamedTuple):
    """Holds the counts of a loop's items, and the few items that matter most."""

    counts: Counter[State]
    notable: Sequence[InstanceView]  # failed ones first, then running ones, then the last to succeed


class _CachedItems(NamedTuple):
    change_number: int
    by_position: dict[int, InstanceView]
    in_order: Sequence[InstanceView]


def summarise_loop(state: ProjectState, loop: InstanceView, most: int) -> LoopSummary | None:
    """Return a summary with at most `most` items, or None if the instance is not a loop that has begun."""
    if loop.items is None:
        return None
    query = select(INSTANCE.c.key).where(INSTANCE.c.loop == loop.key, items.IS_LISTED)
    with state.snapshot() as snapshot:
        connection = snapshot.connection
        keys = connection.execute(query.order_by(*_MOST_NOTABLE_FIRST).limit(most)).scalars().all()
        found = instances.by_keys(connection, keys)
        counts = items.count_states(connection, [loop.key]).get(loop.key, Counter())
    return LoopSummary(counts, [view_of(found[key], snapshot.catalog) for key in keys])


class ItemCache:
    """Keeps the items that one list shows, so that only their changes are read again."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._items: dict[int, _CachedItems] = {}  # by the loop's key
        self._values: dict[tuple[int, int], str] = {}  # by the loop's key and its attempt

    def items_of(self, loops: Collection[int]) -> dict[int, Sequence[InstanceView]]:
        """Return the items of each loop, in the order of its list. Forget the items of other loops."""
        self._items = {key: self._read_items(key) for key in loops}
        return {key: cached.in_order for key, cached in self._items.items()}

    def forget_values_except(self, loops: Collection[InstanceView]) -> None:
        places = {(loop.key, loop.attempts) for loop in loops}
        self._values = {place: text for place, text in self._values.items() if place in places}

    def values_of(self, loop: InstanceView) -> str:
        """Return the values of a loop's items as one case-folded text, in which a filter can look."""
        place = loop.key, loop.attempts
        if place not in self._values:
            query = select(INSTANCE.c.item).where(INSTANCE.c.loop == loop.key, items.IS_LISTED)
            with self._state.snapshot() as snapshot:
                self._values[place] = "\n".join(snapshot.connection.execute(query).scalars()).casefold()
        return self._values[place]

    def _read_items(self, loop: int) -> _CachedItems:
        cached = self._items.get(loop)
        with self._state.snapshot() as snapshot:
            connection = snapshot.connection
            if cached is None or cached.change_number < snapshot.lease.last_structure_change:
                cached = _CachedItems(-1, {}, [])
            changed = instances.where(
                connection, INSTANCE.c.loop == loop, INSTANCE.c.stamp > cached.change_number
            )
        if not changed:
            return cached._replace(change_number=snapshot.lease.change_number)
        changed_keys = {item.key for item in changed}  # These may have moved, or have left the list.
        by_position = {at: view for at, view in cached.by_position.items() if view.key not in changed_keys}
        for item in changed:
            if item.position is not None:
                by_position[item.position] = view_of(item, snapshot.catalog)
        in_order = [by_position[position] for position in sorted(by_position)]
        return _CachedItems(snapshot.lease.change_number, by_position, in_order)
