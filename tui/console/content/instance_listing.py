"""Filters, sorts and counts a day's instances. This runs in a background thread, as a day can be huge."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from operator import attrgetter
from typing import Any

from rich.cells import cell_len

from dawnline.core.common.errors import UsageError
from dawnline.core.model.states import UNSUCCESSFUL, ShownState, State
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.formatting.states import WORST_FIRST

_TROUBLE = UNSUCCESSFUL | {State.KILLING}
_RANKS = {state: rank for rank, state in enumerate(WORST_FIRST)}
_FIELDS = ("state", "owner", "workflow", "kind", "node")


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


@dataclass(frozen=True, slots=True)
class Listing:
    """Holds the rows that match the user's options, and the measurements needed to draw them."""

    options: ListOptions
    source: Sequence[InstanceView]  # all of the day's instances
    rows: Sequence[InstanceView]
    counts: Counter[ShownState]  # These count the whole day, not only the rows that match.
    name_width: int
    workflow_width: int
    has_seconds: bool  # whether some scheduled time is not a whole minute
    filter_error: str | None  # what is wrong with the filter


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
    source: Sequence[InstanceView], options: ListOptions, now: float, previous: Listing | None = None
) -> Listing:
    """Filter and sort `source`, which is in order of time.

    The widths of the `previous` listing are reused, unless the number of rows has changed.
    """
    rows = list(filter(is_trouble, source) if options.trouble_only else source)
    filter_error = None
    try:
        for word in options.words.casefold().split():
            rows = _filter_by_word(rows, word)
    except UsageError as error:
        rows = []
        filter_error = str(error)
    sort_keys: dict[Order, Callable[[InstanceView], Any]] = {
        Order.STATE: severity,
        Order.NAME: lambda row: row.node.casefold(),
        Order.DURATION: lambda row: -(row.duration(now) or 0),
    }
    if options.order is not Order.TIME:
        rows.sort(key=sort_keys[options.order])
    if options.reverse:
        rows.reverse()
    counts = Counter(map(attrgetter("shown_state"), source))
    if previous and len(previous.source) == len(source) and previous.options == options:
        return replace(previous, source=source, rows=rows, counts=counts)
    name_width = _widest({row.node for row in source})
    workflow_width = _widest({row.workflow for row in source})
    has_seconds = any(row.scheduled % 60 for row in source)
    return Listing(options, source, rows, counts, name_width, workflow_width, has_seconds, filter_error)


def _widest(names: set[str]) -> int:
    return max((len(name) if name.isascii() else cell_len(name) for name in names), default=0)


def _filter_by_word(rows: list[InstanceView], word: str) -> list[InstanceView]:
    """Keep the rows that match one word of the filter: "sales", "load@2026-03-01" or "state:failed,lost"."""
    if "@" in word and not word.startswith("owner:"):  # The word is an instance's id.
        node = word.partition("@")[0]
        return [row for row in rows if node in row.node.casefold() and word in row.id.casefold()]
    field, colon, text = word.partition(":")
    if not colon:
        return [row for row in rows if word in row.node.casefold() or word in row.workflow.casefold()]
    if field not in _FIELDS:
        raise UsageError(f"There is no field {field}: use {', '.join(f'{name}:' for name in _FIELDS)}")
    values = tuple(value for value in text.split(",") if value) or ("",)
    if field != "state":
        field_of = attrgetter(field)
        wanted = {
            each for each in set(map(field_of, rows)) if any(v in (each or "").casefold() for v in values)
        }
        return [row for row in rows if field_of(row) in wanted]
    names = [*WORST_FIRST, "frozen", "dry-run"]
    for value in values:
        if not any(name.startswith(value) for name in names):
            raise UsageError(f"There is no state {value}: use {', '.join(names)}")
    chosen = {name for name in names if name.startswith(values)}
    frozen = "frozen" in chosen
    dry = "dry-run" in chosen
    return [
        row for row in rows if row.shown_state in chosen or (frozen and row.frozen) or (dry and row.dry_run)
    ]
