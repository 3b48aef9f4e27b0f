"""One day's instances."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from dawnline.core.dispatch.states import PENDING, UNSUCCESSFUL, State
from dawnline.core.errors import DawnlineError
from dawnline.core.plain_text import one_line
from dawnline.core.planning.ids import local_time
from dawnline.core.wording import count
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import (
    OTHER_DAYS,
    STATE_WIDTH,
    Count,
    day_title,
    day_with_counts,
    moment,
    next_steps,
    note,
    purged,
    took,
)
from dawnline.tui.keys import Scope
from dawnline.tui.listing import Choice, Listing, Order, is_trouble, listing_of
from dawnline.tui.screens.details import InstancePane
from dawnline.tui.screens.page import WIDE, DayPage, Hints, Page
from dawnline.tui.states import WORST_FIRST, badge, glyph, style
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.lines import notice
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.virtual_list import Column, VirtualList

_DAY = timedelta(days=1)
_NAME_WIDTH = 22  # a longer name gets more only if there is room


class _Day(NamedTuple):
    listing: Listing
    trouble_before: int  # so that a failure just before midnight is not missed
    is_glance: bool = False
    is_purged: bool = False


def _read(workspace: Workspace, day: date, choice: Choice, known: Listing | None) -> _Day:
    if known is None and choice == Choice() and (some := workspace.instances.glance(day)):
        return _Day(listing_of(some, choice, workspace.clock.now()), 0, is_glance=True)
    source = workspace.comparisons.explained(workspace.instances.on_day(day))
    if not known or known.source != source or known.choice != choice or choice.order is Order.DURATION:
        known = listing_of(source, choice, workspace.clock.now(), known)
    if choice.day:
        return _Day(known, 0, is_purged=workspace.instances.is_purged(day))
    return _Day(known, len(workspace.instances.matching(day - _DAY, states=UNSUCCESSFUL)))


class InstancesPage(DayPage[InstanceView]):
    scopes = Page.scopes | {Scope.INSTANCES}
    reader: Reader[_Day]

    def __init__(self) -> None:
        super().__init__()
        self._choice = Choice()
        self._listing: Listing | None = None
        self._trouble_before = self._drawn_at = 0
        self._is_glance = self._is_purged = False
        self._summary, self._status = Bar(self._summary_sides), Bar(self._status_sides)
        self._pane = InstancePane(self)
        self.body = VirtualList([], lambda row: row.key, on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self._status
        yield Horizontal(self.body, self._pane)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE
        self._selected()

    def instance_of(self, row: InstanceView) -> InstanceView:
        return row

    def footer_hints(self) -> Hints:
        if self.body.marks:
            names = ["rerun", "kill", "mark_success", "freeze", "backfill", "mark"]
            return [*((name, None) for name in names), ("back", "clear")]
        names = ["filter", "trouble", *["details"] * bool(self.instance), "previous_day", "next_day", "sort"]
        return [
            *next_steps(self.instance),
            *((name, None) for name in [*names, "backfill", "palette", "quit"]),
        ]

    def reload(self, *, anew: bool = False) -> None:
        self.reader.read(partial(_read, self.workspace, self.day, self._choice, self._listing), anew=anew)

    def tick(self) -> None:
        if int(self.console.now) != self._drawn_at:  # durations and countdowns move on
            self._drawn_at = int(self.console.now)
            self.body.refresh()
        self._pane.tick()

    def fail(self, error: DawnlineError) -> None:
        if self._listing and self._listing.choice == self._choice:
            self.keep_last(error)
        else:
            self._listing = None
            super().fail(error)

    def do_filter(self) -> None:
        before = self._choice.words
        self.prompt = Prompt(
            "/",
            "part of a name, or state:failed owner:ops workflow:sales kind:sql",
            before,
            on_change=lambda words: self._choose(words=words.strip()),
            on_cancel=lambda: self._choose(words=before),
        )

    def do_trouble(self) -> None:
        self._choose(trouble_only=not self._choice.trouble_only)

    def do_sort(self) -> None:
        orders = list(Order)
        self._choose(order=orders[(orders.index(self._choice.order) + 1) % len(orders)], reverse=False)

    def do_reverse(self) -> None:
        self._choose(reverse=not self._choice.reverse)

    def do_back(self) -> None:
        if not self.body.marks and (self._choice.words or self._choice.trouble_only):
            self._choose(words="", trouble_only=False)
        else:
            super().do_back()

    @property
    def day(self) -> date:
        return self._choice.day or self.console.lookout.overview.today

    def go_to(self, day: date | None) -> None:
        self._choose(day=day)

    def _choose(self, **changes: Any) -> None:
        self._choice = replace(self._choice, **changes)
        self.reload(anew=True)

    def _show(self, day: _Day) -> None:
        from_top = self._is_glance and not self.steered
        before, (listing, self._trouble_before, self._is_glance, self._is_purged) = self._listing, day
        self._listing = listing
        if day.is_glance:
            self.call_after_refresh(self.reload)
        if listing is before:
            self._selected()
            return
        selected = self.body.selected
        self.body.columns = self._columns(listing)
        self.body.show(listing.rows, self._empty(listing), from_top=from_top)
        now_selected = self.body.selected
        if selected and now_selected:
            gone = now_selected.key != selected.key and (not before or before.choice != listing.choice)
            # Until the first key, the cursor seeks the worst trouble.
            calm = not self.steered and not is_trouble(now_selected)
            if gone or (calm and (is_trouble(listing.rows[0]) or now_selected.state is State.SUCCEEDED)):
                self.body.move_to_edge(end=False)

    def _selected(self) -> None:
        choice = self._choice
        self._status.display = bool(choice.words or choice.trouble_only or self.body.marks)
        self._summary.update()
        self._status.update()
        if self._pane.display:
            self._pane.follow(self.instance)

    def _columns(self, listing: Listing) -> list[Column[InstanceView]]:
        console, choice = self.console, listing.choice

        def heading(title: str, order: Order) -> str:
            return title + ("↑" if choice.reverse else "↓") * (order is choice.order)

        def due(row: InstanceView) -> str:
            return moment(row.scheduled, console.zone, row.scheduled, seconds=listing.has_seconds)

        def began(row: InstanceView) -> str:
            if row.started is None or not row.attempts or row.state in PENDING:
                return ""
            text = moment(row.started, console.zone, row.scheduled)
            return text if " " not in text else f"{local_time(row.started, console.zone):%b %d}"

        name = max(5, min(listing.name_width, _NAME_WIDTH))
        return [
            Column(heading("STATE", Order.STATE), lambda row: badge(row.shown_state), STATE_WIDTH),
            Column(
                heading("NODE", Order.NAME),
                lambda row: row.node,
                name,
                grow=max(1, listing.name_width - name),
                is_name=True,
            ),
            Column(
                "WORKFLOW", lambda row: _dim(row.workflow), max(8, min(listing.workflow_width, 16)), drop=3
            ),
            Column("OWNER", lambda row: _dim(row.owner or ""), 10, drop=4),
            Column(heading("TIME", Order.TIME), due, 8 if listing.has_seconds else 5),
            Column("BEGAN", began, 6, drop=2),
            Column(heading("TOOK", Order.DURATION), lambda row: took(row, console.now), 6, right=True),
            Column("TRY", lambda row: str(row.attempts) if row.attempts > 1 else "", 3, drop=1, right=True),
            Column("NOTE", self._note, 15, grow=200),
        ]

    def _note(self, row: InstanceView) -> Text:
        console = self.console
        return note(row, console.zone, console.now, served=console.lookout.health is Health.LIVE)

    def _empty(self, listing: Listing) -> Text:
        if listing.mistake:
            return notice("That is not a filter", listing.mistake, style="bold red")
        if not listing.source and self._is_purged:
            return purged(self.day)
        if not listing.source:
            hint = f"`dawnline run --day {self.day}` runs a day.\n{OTHER_DAYS}"
            return notice(f"No instances on {self.day}", hint)
        hint = f"Esc shows all {count(len(listing.source), 'instance')}."
        if listing.choice.words:
            return notice(f"Nothing matches {listing.choice.words}", hint)
        return notice(
            "✓ No trouble", f"Nothing is failed, lost, killed or frozen. {hint}", style="bold green"
        )

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.lookout.overview.today)
        if self._listing is None:
            return day, Text()
        if self._is_glance:
            return day, Text("reading the rest…", "magenta")
        right = Text(f"{self.body.cursor + 1:,}/{len(self.body.rows):,}" if self.body.rows else "", "dim")
        if self._trouble_before:
            right = Text.assemble((f"[ yesterday ✗ {self._trouble_before:,}", "red"), "  ", right)
        if self._is_purged and self._listing.source:
            right = Text.assemble(("retention deleted the rest", "magenta"), "  ", right)
        states = self._listing.counts
        counts = [Count(states[each], each, glyph(each), style(each)) for each in WORST_FIRST if states[each]]
        return day_with_counts(day, counts, room - right.cell_len - 2), right

    def _status_sides(self, room: int) -> Sides:
        parts = [
            f"{len(self.body.marks):,} selected" if self.body.marks else "",
            "trouble only" if self._choice.trouble_only else "",
            f"/ {self._choice.words}" if self._choice.words else "",
        ]
        return Text(" · ".join(filter(None, parts)), "bold magenta"), Text("Esc clears", "dim")


def _dim(text: str) -> Text:
    return Text(one_line(text), "dim")
