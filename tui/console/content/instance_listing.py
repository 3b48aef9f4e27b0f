"""Filters, folds, sorts and counts a day's instances. This runs in a thread, as a day can be huge."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from operator import attrgetter
from typing import Any

from rich.cells import cell_len

from dawnline.core.common.errors import UsageError
from dawnline.core.model.states import UNSUCCESSFUL, ShownState, State
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.filters import matching_instances
from dawnline.tui.console.content.folded_cycles import FoldedCycles, fold_cycles
from dawnline.tui.formatting.states import WORST_FIRST

_TROUBLE = UNSUCCESSFUL | {State.KILLING}
_RANKS = {state: rank for rank, state in enumerate(WORST_FIRST)}

ListRow = InstanceView | FoldedCycles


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
    opened: frozenset[str] = frozenset()  # the nodes whose folded cycles are listed


@dataclass(frozen=True, slots=True)
class Listing:
    """Holds the rows that match the user's options, and the measurements needed to draw them."""

    options: ListOptions
    source: Sequence[InstanceView]  # all of the day's instances
    rows: Sequence[ListRow]
    folds: dict[str, FoldedCycles]  # by node
    counts: Counter[ShownState]  # These count the whole day, not only the rows that match.
    name_width: int
    workflow_width: int
    has_seconds: bool  # whether some scheduled time is not a whole minute
    filter_error: str | None  # what is wrong with the filter

    def fold_of(self, row: ListRow) -> FoldedCycles | None:
        """Return the fold that is this row, or that holds this instance."""
        fold = self.folds.get(row.node)
        return fold if fold and (isinstance(row, FoldedCycles) or fold.holds(row)) else None


def shown_instance(row: ListRow) -> InstanceView:
    """Return the instance whose workflow, owner and time the row shows."""
    return row.current if isinstance(row, FoldedCycles) else row


def is_trouble(instance: InstanceView) -> bool:
    """Return whether an instance ended badly, is being killed, or is frozen before it has succeeded."""
    return instance.state in _TROUBLE or (instance.frozen and instance.state is not State.SUCCEEDED)


def severity(instance: InstanceView) -> float:
    """Return a sort key, the worst first.

    A frozen instance needs a person, so it comes before running ones.
    """
    rank = _RANKS[instance.shown_state]
    return min(rank, _RANKS[State.KILLING] + 0.5) if instance.frozen and is_trouble(instance) else rank


def listing_of(
    source: Sequence[InstanceView],
    options: ListOptions,
    now: float,
    previous: Listing | None = None,
    *,
    selected: Collection[object] = (),
    may_fold: bool = True,
) -> Listing:
    """Filter, fold and sort `source`, which is in order of time. Instances in `selected` are not hidden.

    The widths of the `previous` listing are reused, unless the number of rows has changed.
    """
    rows = list(filter(is_trouble, source) if options.trouble_only else source)
    filter_error = None
    try:
        rows = matching_instances(rows, options.words)
    except UsageError as error:
        rows = []
        filter_error = str(error)
    folds: list[FoldedCycles] = []
    # The order of time and the order of duration compare single cycles, so they fold nothing.
    if may_fold and options.order in (Order.STATE, Order.NAME):
        rows, folds = fold_cycles(rows, now, options.opened, selected)
        rows += [fold.current for fold in folds]
        rows.sort(key=attrgetter("key"))
    sort_keys: dict[Order, Callable[[InstanceView], Any]] = {
        Order.STATE: severity,
        Order.NAME: lambda row: row.node.casefold(),
        Order.DURATION: lambda row: -(row.duration(now) or 0),
    }
    if options.order is not Order.TIME:
        rows.sort(key=sort_keys[options.order])
    if options.reverse:
        rows.reverse()
    shown = _with_folds(rows, folds)
    by_node = {fold.node: fold for fold in folds}
    counts = Counter(map(attrgetter("shown_state"), source))
    if previous and len(previous.source) == len(source) and previous.options == options:
        return replace(previous, source=source, rows=shown, folds=by_node, counts=counts)
    name_width = _widest({row.node for row in source})
    workflow_width = _widest({row.workflow for row in source})
    has_seconds = any(row.scheduled % 60 for row in source)
    return Listing(
        options, source, shown, by_node, counts, name_width, workflow_width, has_seconds, filter_error
    )


def _with_folds(rows: list[InstanceView], folds: list[FoldedCycles]) -> Sequence[ListRow]:
    """Put each fold in the place of its current cycle. An open fold is followed by its cycles."""
    if not folds:
        return rows
    by_current = {fold.current.key: fold for fold in folds}
    shown: list[ListRow] = []
    for row in rows:
        fold = by_current.get(row.key)
        shown.append(fold or row)
        if fold and fold.is_open:
            shown += fold.cycles
    return shown


def _widest(names: set[str]) -> int:
    return max((len(name) if name.isascii() else cell_len(name) for name in names), default=0)
