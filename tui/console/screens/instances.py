"""Lists the instances of one day."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.model.states import PENDING, UNSUCCESSFUL, State
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.instance_cells import (
    CHANGE_DAY_HINT,
    STATE_WIDTH,
    SummaryCount,
    day_title,
    day_with_counts,
    deleted_day_notice,
    duration_text,
    instance_hints,
    instance_note,
    time_text,
)
from dawnline.tui.console.content.instance_listing import Listing, ListOptions, Order, is_trouble, listing_of
from dawnline.tui.console.screens.details import InstancePane
from dawnline.tui.console.screens.page import WIDE_SCREEN, DayPage, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList
from dawnline.tui.formatting.states import WORST_FIRST, badge, glyph, style

_DAY = timedelta(days=1)
_NAME_WIDTH = 22  # A longer name gets more cells only if there is room.


class _InstancesOfDay(NamedTuple):
    listing: Listing
    trouble_yesterday: int  # This count keeps a failure from before midnight visible.
    is_partial: bool = False  # Only the most important rows of a large day have been read so far.
    is_purged: bool = False


def _read(workspace: Workspace, day: date, options: ListOptions, listing: Listing | None) -> _InstancesOfDay:
    """Read a day. `listing` is the result of the previous read, and is reused if nothing has changed."""
    if listing is None and options == ListOptions():
        first_rows = workspace.instances.first_rows_of_large_day(day)
        if first_rows:
            return _InstancesOfDay(listing_of(first_rows, options, workspace.clock.now()), 0, is_partial=True)
    source = workspace.instances.on_day(day)
    if (
        not listing
        or listing.source != source
        or listing.options != options
        or options.order is Order.DURATION
    ):
        listing = listing_of(source, options, workspace.clock.now(), listing)
    if options.day:
        return _InstancesOfDay(listing, 0, is_purged=workspace.instances.is_purged(day))
    return _InstancesOfDay(listing, len(workspace.instances.matching(day - _DAY, states=UNSUCCESSFUL)))


class InstancesPage(DayPage[InstanceView]):
    """Lists one day's instances, which the user can filter and sort."""

    scopes = Page.scopes | {KeyScope.INSTANCES}
    reader: BackgroundReader[_InstancesOfDay]

    def __init__(self) -> None:
        super().__init__()
        self._options = ListOptions()
        self._listing: Listing | None = None
        self._trouble_yesterday = 0
        self._drawn_at = 0
        self._is_partial = self._is_purged = False
        self._summary = StatusBar(self._summary_sides)
        self._status = StatusBar(self._status_sides)
        self._pane = InstancePane(self)
        self.body = VirtualList([], lambda row: row.key, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self._status
        yield Horizontal(self.body, self._pane)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE_SCREEN
        self._show_selected()

    def instance_of(self, row: InstanceView) -> InstanceView:
        return row

    def footer_hints(self) -> Hints:
        if self.body.marks:
            return [
                *hints_for("rerun", "kill", "mark_success", "freeze", "backfill", "mark"),
                ("back", "clear"),
            ]
        hints = instance_hints(self.instance) + hints_for("filter", "trouble")
        if self.instance:
            hints.append(("details", None))
        return hints + hints_for("previous_day", "next_day", "sort", "backfill", "palette", "quit")

    def reload(self, *, query_changed: bool = False) -> None:
        self.reader.read(
            partial(_read, self.workspace, self.day, self._options, self._listing),
            query_changed=query_changed,
        )

    def tick(self) -> None:
        if int(self.console.now) != self._drawn_at:  # Durations and countdowns change every second.
            self._drawn_at = int(self.console.now)
            self.body.refresh()
        self._pane.tick()

    def fail(self, error: DawnlineError) -> None:
        if self._listing and self._listing.options == self._options:
            self.keep_old_rows(error)
        else:
            self._listing = None
            super().fail(error)

    def do_filter(self) -> None:
        before = self._options.words
        self.prompt = Prompt(
            "/",
            "part of a name, or state:failed owner:ops workflow:sales kind:sql",
            before,
            on_change=lambda words: self._change_options(words=words.strip()),
            on_cancel=lambda: self._change_options(words=before),
        )

    def do_trouble(self) -> None:
        self._change_options(trouble_only=not self._options.trouble_only)

    def do_sort(self) -> None:
        orders = list(Order)
        self._change_options(
            order=orders[(orders.index(self._options.order) + 1) % len(orders)], reverse=False
        )

    def do_reverse(self) -> None:
        self._change_options(reverse=not self._options.reverse)

    def do_back(self) -> None:
        if not self.body.marks and (self._options.words or self._options.trouble_only):
            self._change_options(words="", trouble_only=False)
        else:
            super().do_back()

    @property
    def day(self) -> date:
        return self._options.day or self.console.poller.overview.today

    def go_to(self, day: date | None) -> None:
        self._change_options(day=day)

    def _change_options(self, **changes: Any) -> None:
        self._options = replace(self._options, **changes)
        self.reload(query_changed=True)

    def _show(self, day: _InstancesOfDay) -> None:
        from_top = self._is_partial and not self.user_pressed_key
        old_listing = self._listing
        listing, self._trouble_yesterday, self._is_partial, self._is_purged = day
        self._listing = listing
        if day.is_partial:
            self.call_after_refresh(self.reload)
        if listing is old_listing:
            self._show_selected()
            return
        was_selected = self.body.selected
        self.body.columns = self._columns(listing)
        self.body.show(listing.rows, self._empty(listing), from_top=from_top)
        now_selected = self.body.selected
        if was_selected and now_selected:
            is_filtered_out = now_selected.key != was_selected.key and (
                not old_listing or old_listing.options != listing.options
            )
            # Until the first key, the cursor moves to the worst trouble.
            may_move = not self.user_pressed_key and not is_trouble(now_selected)
            if is_filtered_out or (
                may_move and (is_trouble(listing.rows[0]) or now_selected.state is State.SUCCEEDED)
            ):
                self.body.move_to_edge(end=False)

    def _show_selected(self) -> None:
        options = self._options
        self._status.display = bool(options.words or options.trouble_only or self.body.marks)
        self._summary.update()
        self._status.update()
        if self._pane.display:
            self._pane.follow(self.instance)

    def _columns(self, listing: Listing) -> list[Column[InstanceView]]:
        console = self.console
        options = listing.options

        def heading(title: str, order: Order) -> str:
            if order is not options.order:
                return title
            return title + ("↑" if options.reverse else "↓")

        def due(row: InstanceView) -> str:
            return time_text(row.scheduled, console.zone, row.scheduled, seconds=listing.has_seconds)

        def began(row: InstanceView) -> str:
            if row.started is None or not row.attempts or row.state in PENDING:
                return ""
            text = time_text(row.started, console.zone, row.scheduled)
            has_date = " " in text  # There is no room for both a date and a time.
            return f"{local_time(row.started, console.zone):%b %d}" if has_date else text

        name_width = max(5, min(listing.name_width, _NAME_WIDTH))
        return [
            Column(heading("STATE", Order.STATE), lambda row: badge(row.shown_state), STATE_WIDTH),
            Column(
                heading("NODE", Order.NAME),
                lambda row: row.node,
                name_width,
                grow=max(1, listing.name_width - name_width),
                is_name=True,
            ),
            Column(
                "WORKFLOW", lambda row: _dim(row.workflow), max(8, min(listing.workflow_width, 16)), drop=3
            ),
            Column("OWNER", lambda row: _dim(row.owner or ""), 10, drop=4),
            Column(heading("TIME", Order.TIME), due, 8 if listing.has_seconds else 5),
            Column("BEGAN", began, 6, drop=2),
            Column(
                heading("TOOK", Order.DURATION), lambda row: duration_text(row, console.now), 6, right=True
            ),
            Column("TRY", lambda row: str(row.attempts) if row.attempts > 1 else "", 3, drop=1, right=True),
            Column("NOTE", self._note, 15, grow=200),
        ]

    def _note(self, row: InstanceView) -> Text:
        console = self.console
        return instance_note(row, console.zone, console.now, has_engine=console.poller.health is Health.LIVE)

    def _empty(self, listing: Listing) -> Text:
        if listing.filter_error:
            return notice("That is not a filter", listing.filter_error, style="bold red")
        if not listing.source and self._is_purged:
            return deleted_day_notice(self.day)
        if not listing.source:
            hint = f"To run this day, use `dawnline run --day {self.day}`.\n{CHANGE_DAY_HINT}"
            return notice(f"No instances on {self.day}", hint)
        hint = f"Press Esc to show all {count(len(listing.source), 'instance')}."
        if listing.options.words:
            return notice(f"Nothing matches {listing.options.words}", hint)
        return notice(
            "✓ No trouble", f"Nothing is failed, lost, killed or frozen. {hint}", style="bold green"
        )

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.poller.overview.today)
        if self._listing is None:
            return day, Text()
        if self._is_partial:
            return day, Text("reading the rest…", "magenta")
        right = Text(f"{self.body.cursor + 1:,}/{len(self.body.rows):,}" if self.body.rows else "", "dim")
        if self._trouble_yesterday:
            right = Text.assemble((f"[ yesterday ✗ {self._trouble_yesterday:,}", "red"), "  ", right)
        if self._is_purged and self._listing.source:
            right = Text.assemble(("retention deleted the rest", "magenta"), "  ", right)
        states = self._listing.counts
        counts = [
            SummaryCount(states[each], each, glyph(each), style(each)) for each in WORST_FIRST if states[each]
        ]
        return day_with_counts(day, counts, room - right.cell_len - 2), right

    def _status_sides(self, room: int) -> Sides:
        parts = [
            f"{len(self.body.marks):,} selected" if self.body.marks else "",
            "trouble only" if self._options.trouble_only else "",
            f"/ {self._options.words}" if self._options.words else "",
        ]
        return Text(" · ".join(filter(None, parts)), "bold magenta"), Text("Esc clears", "dim")


def _dim(text: str) -> Text:
    return Text(one_line(text), "dim")
