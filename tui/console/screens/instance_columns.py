"""Defines the columns of the instance list."""

from collections.abc import Callable

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.states import PENDING, State
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.tui.console.content.folded_cycles import FoldedCycles, fold_note
from dawnline.tui.console.content.folded_failures import FoldedFailures, failures_line
from dawnline.tui.console.content.instance_cells import STATE_WIDTH, duration_text, instance_note, time_text
from dawnline.tui.console.content.instance_listing import (
    Fold,
    Listing,
    ListRow,
    Order,
    row_name,
    shown_instance,
)
from dawnline.tui.console.screens.page import ConsoleServices
from dawnline.tui.console.widgets.virtual_list import Column
from dawnline.tui.formatting.states import badge_of

_NAME_WIDTH = 22  # A longer name gets more cells only if there is room.
_NOTE_WIDTH = 15
_PROGRESS_WIDTH = 26  # The note of a loop needs this many cells.
_INSIDE_FOLD = "│ "


def instance_columns(listing: Listing, console: ConsoleServices) -> list[Column[ListRow]]:
    options = listing.options

    def heading(title: str, order: Order) -> str:
        if order is not options.order:
            return title
        return title + ("↑" if options.reverse else "↓")

    def state(row: ListRow) -> Text:
        if isinstance(row, Fold):
            return Text(row.label)
        is_inside = row.item is not None or listing.fold_of(row)
        return Text.assemble((_INSIDE_FOLD if is_inside else "", "dim"), badge_of(row))

    def name(row: ListRow) -> Text:
        if isinstance(row, FoldedFailures):
            return Text()
        if isinstance(row, FoldedCycles):
            return Text.assemble(one_line(row.node), ("@run" if row.is_triggered else "", "dim"))
        text = Text(row_name(row))
        if row.item is None:
            text.stylize("dim", len(row.node))
        if row.items:
            text.append(" ▾" if row.key in listing.loops.items else " ▸")
        return text

    def due(row: ListRow) -> str:
        if shown_instance(row).item is not None:
            return ""
        scheduled = shown_instance(row).scheduled
        return time_text(scheduled, console.zone, scheduled, seconds=listing.has_seconds)

    def began(row: InstanceView) -> str:
        if row.started is None or not row.attempts or row.state in PENDING:
            return ""
        text = time_text(row.started, console.zone, row.scheduled)
        has_date = " " in text  # There is no room for both a date and a time.
        return f"{local_time(row.started, console.zone):%b %d}" if has_date else text

    def note(row: ListRow) -> Text:
        has_engine = console.poller.health is Health.LIVE
        held_nodes = console.poller.held_nodes
        if isinstance(row, FoldedFailures):
            return Text()
        if isinstance(row, FoldedCycles):
            return fold_note(row, console.zone, console.now, has_engine=has_engine, held_nodes=held_nodes)
        counts = listing.loops.counts.get(row.key) if row.state not in (*PENDING, State.SUCCEEDED) else None
        return instance_note(
            row, console.zone, console.now, has_engine=has_engine, item_counts=counts, held_nodes=held_nodes
        )

    took = _unless_folded(lambda row: duration_text(row, console.now))
    tries = _unless_folded(lambda row: str(row.attempts) if row.attempts > 1 else "")
    name_width = max(5, min(listing.name_width, _NAME_WIDTH))
    name_growth = max(1, listing.name_width - name_width)
    workflow_width = max(8, min(listing.workflow_width, 16))
    note_width = _NOTE_WIDTH + _NAME_WIDTH - name_width  # The note gets the room that short names leave.
    if listing.loops.counts:
        note_width = max(note_width, _PROGRESS_WIDTH)
    return [
        Column(heading("STATE", Order.STATE), state, _state_width(listing)),
        Column(heading("NODE", Order.NAME), name, name_width, grow=name_growth, is_name=True),
        Column("WORKFLOW", _of_node(lambda row: row.workflow), workflow_width, drop=3),
        Column("OWNER", _of_node(lambda row: row.owner or ""), 10, drop=4),
        Column(heading("TIME", Order.TIME), due, 8 if listing.has_seconds else 5),
        Column("BEGAN", _unless_folded(began), 6, drop=2),
        Column(heading("TOOK", Order.DURATION), took, 6, right=True),
        Column("TRY", tries, 3, drop=1, right=True),
        Column("NOTE", note, note_width, grow=200),
    ]


def whole_line(listing: Listing, row: ListRow, room: int) -> Text | None:
    """Return the row of a group of failures. Its error takes the room of all columns but the first."""
    return failures_line(row, _state_width(listing), room) if isinstance(row, FoldedFailures) else None


def _state_width(listing: Listing) -> int:
    if not listing.folds and not listing.loops.items:
        return STATE_WIDTH
    return max([STATE_WIDTH + len(_INSIDE_FOLD), *(len(fold.label) for fold in listing.folds.values())])


def _unless_folded(cell: Callable[[InstanceView], str]) -> Callable[[ListRow], str]:
    """Return a cell that is empty for folded cycles, because it describes one run."""
    return lambda row: "" if isinstance(row, Fold) else cell(row)


def _of_node(cell: Callable[[InstanceView], str]) -> Callable[[ListRow], Text]:
    """Return a dim cell that is empty for an item, because its loop's row has the same value."""

    def text(row: ListRow) -> Text:
        instance = shown_instance(row)
        return Text(one_line(cell(instance)) if instance.item is None else "", "dim")

    return text
