"""Filters, folds, sorts and counts a day's instances. This runs in a thread, as a day can be huge."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from operator import attrgetter
from typing import Any

from rich.cells import cell_len

from dawnline.core.common.errors import UsageError
from dawnline.core.common.plain_text import literal_text
from dawnline.core.model.instance_keys import FIRST_TRIGGERED_KEY
from dawnline.core.model.states import UNSUCCESSFUL, ShownState, State
from dawnline.core.workspace.failure_groups import FailureGroup
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.filters import NO_CONNECTIONS, Connections, matching_instances
from dawnline.tui.console.content.folded_cycles import FoldedCycles, fold_cycles, fold_key
from dawnline.tui.console.content.folded_failures import FoldedFailures, fold_failures
from dawnline.tui.console.content.loop_rows import LoopRows
from dawnline.tui.formatting.states import WORST_FIRST

_TROUBLE = UNSUCCESSFUL | {State.KILLING}
_RANKS = {state: rank for rank, state in enumerate(WORST_FIRST)}
_NEEDS_PERSON = _RANKS[State.KILLING] + 0.5  # This rank is after the failures, and before the running ones.
_WARNED = _RANKS[State.QUEUED] + 0.5  # This rank is before the instances that only wait.

Fold = FoldedCycles | FoldedFailures
ListRow = InstanceView | Fold


class Order(StrEnum):
    """Lists the ways in which instances can be sorted."""

    STATE = "state"
    TIME = "time"
    NAME = "name"
    DURATION = "duration"


@dataclass(frozen=True, slots=True)
class ListOptions:
    """Holds what the user has asked to see."""

    day: date | None = None  # None means today.
    words: str = ""  # the filter, such as "state:failed sales"
    trouble_only: bool = False
    order: Order = Order.STATE
    reverse: bool = False
    opened: frozenset[str] = frozenset()  # the keys of the folds whose instances are listed
    is_loop_open: Mapping[int, bool] = field(default_factory=dict)  # the loops that were opened or folded
    only: frozenset[int] | None = None  # the keys of the instances to list, if not the whole day's


@dataclass(frozen=True, slots=True)
class Listing:
    """Holds the rows that match the user's options, and the measurements needed to draw them."""

    options: ListOptions
    source: Sequence[InstanceView]  # all of the day's instances
    rows: Sequence[ListRow]
    folds: dict[str, Fold]  # by their keys
    groups: Sequence[FailureGroup]  # the day's failures by their error, whether or not they match
    kept_for_items: frozenset[int]  # the loops that are listed only because some of their items match
    loops: LoopRows
    counts: Counter[ShownState]  # These count the whole day, not only the rows that match.
    warning_count: int  # how many of the day's instances have succeeded with a warning
    name_width: int
    workflow_width: int
    has_seconds: bool  # whether some scheduled time is not a whole minute
    filter_error: str | None  # what is wrong with the filter

    @property
    def failure_folds(self) -> list[FoldedFailures]:
        return [fold for fold in self.folds.values() if isinstance(fold, FoldedFailures)]

    def fold_of(self, row: ListRow) -> Fold | None:
        """Return the fold that is this row, or that holds this instance."""
        if isinstance(row, Fold):
            return self.folds.get(row.key)
        if row.state in UNSUCCESSFUL:
            return next((fold for fold in self.failure_folds if fold.holds(row)), None)
        fold = self.folds.get(fold_key(row))
        return fold if fold and fold.holds(row) else None


def shown_instance(row: ListRow) -> InstanceView:
    """Return the instance whose workflow, owner and time the row shows."""
    return row.current if isinstance(row, Fold) else row


def is_trouble(instance: InstanceView) -> bool:
    """Return whether an instance ended badly, is being killed, or is frozen before it has succeeded."""
    return instance.state in _TROUBLE or (instance.frozen and instance.state is not State.SUCCEEDED)


def severity(instance: InstanceView) -> float:
    """Return a sort key, the worst first.

    A frozen instance needs a person, so it comes before running ones.
    """
    if instance.reason and instance.has_warning:
        return _WARNED
    rank = _RANKS[instance.shown_state]
    return min(rank, _NEEDS_PERSON) if instance.frozen and is_trouble(instance) else rank


def listing_of(
    source: Sequence[InstanceView],
    options: ListOptions,
    now: float,
    previous: Listing | None = None,
    *,
    selected: Collection[object] = (),
    may_fold: bool = True,
    loops: LoopRows | None = None,
    groups: Sequence[FailureGroup] = (),
    connections: Connections = NO_CONNECTIONS,
) -> Listing:
    """Filter, fold and sort `source`. Instances in `selected` are not hidden.

    The widths of the `previous` listing are reused, unless the number of rows has changed.
    """
    loops = loops or LoopRows()
    filter_error = None
    try:
        items = {key: _listed_items(each, options, now, connections) for key, each in loops.items.items()}
        rows, kept_for_items = _filtered(source, options, loops, items, connections)
    except UsageError as error:
        items = {}
        rows = []
        kept_for_items = frozenset()
        filter_error = str(error)
    failure_folds: list[FoldedFailures] = []
    if may_fold and options.order is Order.STATE:
        earlier = previous.failure_folds if previous else []
        rows, failure_folds = fold_failures(rows, groups, earlier, options.opened, selected)
    folds: list[Fold] = [*failure_folds]
    # The order of time and the order of duration compare single cycles, so they fold nothing.
    if may_fold and options.order in (Order.STATE, Order.NAME):
        rows, cycle_folds = fold_cycles(rows, now, options.opened, {*selected, *items})
        folds += cycle_folds
    rows += [fold.current for fold in folds]
    rows.sort(key=attrgetter("key"))
    rows.sort(key=attrgetter("scheduled"))  # The keys of triggered instances hold no time.
    _sort(rows, options, now, loops, {fold.current.key: len(fold.instances) for fold in failure_folds})
    shown = _with_items(_with_folds(rows, folds), items)
    by_key = {fold.key: fold for fold in folds}
    counts = Counter(map(attrgetter("shown_state"), source))
    warning_count = sum(each.has_warning for each in source if each.reason)
    if previous and _has_same_names(previous, source, options, loops):
        return replace(
            previous,
            source=source,
            rows=shown,
            folds=by_key,
            groups=groups,
            kept_for_items=kept_for_items,
            loops=loops,
            counts=counts,
            warning_count=warning_count,
        )
    names = {row.node for row in source}
    names |= {row_name(row) for row in source if row.key >= FIRST_TRIGGERED_KEY}
    names |= {row_name(item) for each in loops.items.values() for item in each}
    name_width = _widest(names)
    if any(row.items for row in source):
        name_width += len(" ▸")
    workflow_width = _widest({row.workflow for row in source})
    has_seconds = any(row.scheduled % 60 for row in source if row.key < FIRST_TRIGGERED_KEY)
    return Listing(
        options,
        source,
        shown,
        by_key,
        groups,
        kept_for_items,
        loops,
        counts,
        warning_count,
        name_width,
        workflow_width,
        has_seconds,
        filter_error,
    )


def row_name(instance: InstanceView) -> str:
    """Return an item's value, a triggered instance's id, or else the node's name."""
    if instance.item is not None:
        return literal_text(instance.item)
    return instance.node if instance.run is None else instance.id


def _has_same_names(
    previous: Listing, source: Sequence[InstanceView], options: ListOptions, loops: LoopRows
) -> bool:
    def sizes(rows: LoopRows) -> tuple[object, ...]:
        return rows.counts.keys(), [(key, len(items)) for key, items in rows.items.items()]

    is_same_list = len(previous.source) == len(source) and previous.options == options
    return is_same_list and sizes(previous.loops) == sizes(loops)


def _filtered(
    source: Sequence[InstanceView],
    options: ListOptions,
    loops: LoopRows,
    items: Mapping[int, Sequence[InstanceView]],
    connections: Connections,
) -> tuple[list[InstanceView], frozenset[int]]:
    """Return the instances to list, and the keys of the loops among them that only have matching `items`."""
    rows = list(source)
    for_items: set[int] = set()
    if options.trouble_only:
        rows = [row for row in rows if is_trouble(row) or loops.has_unsuccessful_items(row.key)]
        for_items = {row.key for row in rows if not is_trouble(row)}
    matching = matching_instances(rows, options.words, connections)
    if options.words and (items or loops.found_by_item):
        matching_keys = {row.key for row in matching}
        kept = {key for key in loops.found_by_item if key not in items}
        kept |= {key for key, listed in items.items() if listed}
        for_items |= kept - matching_keys
        matching = [row for row in rows if row.key in kept or row.key in matching_keys]
    if for_items:
        for_items &= {row.key for row in matching}
    return matching, frozenset(for_items)


def _listed_items(
    items: Sequence[InstanceView], options: ListOptions, now: float, connections: Connections
) -> list[InstanceView]:
    rows = matching_instances(
        list(filter(is_trouble, items) if options.trouble_only else items), options.words, connections
    )
    _sort(rows, options, now, LoopRows(), {})
    return rows


def _sort(
    rows: list[InstanceView],
    options: ListOptions,
    now: float,
    loops: LoopRows,
    group_sizes: Mapping[int, int],
) -> None:
    """Sort rows that are in order of time, or items that are in the order of their list.

    `group_sizes` counts the failures that a row stands for. In each state, the largest group comes first.
    """
    if group_sizes:
        rows.sort(key=lambda row: -group_sizes.get(row.key, 0))
    troubled_loops = set(filter(loops.has_unsuccessful_items, loops.counts))

    def severity_with_items(row: InstanceView) -> float:
        return min(severity(row), _NEEDS_PERSON) if row.key in troubled_loops else severity(row)

    sort_keys: dict[Order, Callable[[InstanceView], Any]] = {
        Order.STATE: severity_with_items if troubled_loops else severity,
        Order.NAME: lambda row: (row.item or row.node).casefold(),
        Order.DURATION: lambda row: -(row.duration(now) or 0),
    }
    if options.order is not Order.TIME:
        rows.sort(key=sort_keys[options.order])
    if options.reverse:
        rows.reverse()


def _with_items(rows: Sequence[ListRow], items: Mapping[int, Sequence[InstanceView]]) -> Sequence[ListRow]:
    """Put the items of each open loop below it."""
    if not items:
        return rows
    shown: list[ListRow] = []
    for row in rows:
        shown.append(row)
        if not isinstance(row, Fold):
            shown += items.get(row.key, ())
    return shown


def _with_folds(rows: list[InstanceView], folds: list[Fold]) -> Sequence[ListRow]:
    """Put each fold in the place of its current instance. An open fold is followed by its instances."""
    if not folds:
        return rows
    by_current = {fold.current.key: fold for fold in folds}
    shown: list[ListRow] = []
    for row in rows:
        fold = by_current.get(row.key)
        shown.append(fold or row)
        if fold and fold.is_open:
            shown += fold.instances
    return shown


def _widest(names: set[str]) -> int:
    return max((len(name) if name.isascii() else cell_len(name) for name in names), default=0)
