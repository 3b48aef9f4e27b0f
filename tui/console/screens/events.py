"""Lists events, alert messages and the audit trail."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.baselines.forecast.events import EventKind, EventState
from dawnline.core.workspace.events import Alert, EventView
from dawnline.core.workspace.views import InstanceView, Request
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content import event_tables
from dawnline.tui.console.content.instance_cells import day_title, instance_hints, time_text
from dawnline.tui.console.screens.details import DetailsPage
from dawnline.tui.console.screens.mute_event import MuteDialog
from dawnline.tui.console.screens.page import DayPage, Hints, Page, hints_for
from dawnline.tui.console.screens.record import RecordPage
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.sheet import Fact, Sheet, facts, inert_text
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList

Record = EventView | Alert | Request
_MOST_LISTED = 500  # Only this many of the latest alerts or requests are listed.


class _Section(NamedTuple):
    """Says how to read and show one of the page's three lists."""

    title: str
    noun: str
    read: Callable[[Workspace, date | None], Sequence[Record]]
    columns: Callable[[Any, event_tables.TimeFormatter], Sequence[Column[Any]]]
    facts: Callable[[Any, event_tables.TimeFormatter], list[Fact]]
    empty: Text


_EVENTS = _Section(
    "Events",
    "event",
    lambda workspace, day: event_tables.by_urgency(workspace.events.on_day(day)),
    event_tables.event_columns,
    event_tables.event_facts,
    notice("No events", "An event opens when something that a baseline needs fails or is slow."),
)
_ALERTS = _Section(
    "Alerts",
    "alert",
    lambda workspace, _: workspace.events.alerts(_MOST_LISTED),
    event_tables.alert_columns,
    event_tables.alert_facts,
    notice("No alerts", "Alerts go to the channels that a baseline, a node or an owner names in `notify`."),
)
_AUDIT = _Section(
    "Audit trail",
    "request",
    lambda workspace, _: workspace.audit(_MOST_LISTED),
    event_tables.request_columns,
    event_tables.request_facts,
    notice("No requests yet", "Every operation is recorded here."),
)
_SECTIONS = (_EVENTS, _ALERTS, _AUDIT)


class EventsPage(DayPage[Record]):
    """Shows one of three lists: a day's events, the latest alerts, or the audit trail."""

    scopes = Page.scopes | {KeyScope.EVENTS}
    reader: BackgroundReader[Sequence[Record]]

    def __init__(self) -> None:
        super().__init__()
        self._section = _EVENTS  # the list that the user has chosen
        self._shown_section = _EVENTS  # This differs from `_section` until the new rows have been read.
        self._tabs = StatusBar(self._sides)
        self._divider = Divider()
        self._selected_details = Sheet(classes="snug")
        self._divider.display = self._selected_details.display = False
        self.body = VirtualList(
            [], lambda row: (self._shown_section.noun, row.id), on_select=self._show_selected
        )
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self.body, self._divider, self._selected_details)

    def go_to(self, day: date | None) -> None:
        if self._section is _EVENTS:
            super().go_to(day)
        else:
            self.console.say("Only events are listed by day.")

    def instance_of(self, row: Record) -> InstanceView | None:
        return row.instance if isinstance(row, EventView) else None

    def why_no_instance(self) -> str:
        row = self.body.selected
        if isinstance(row, EventView) and row.instance_id:
            return f"{row.instance_id} is not stored."
        return "Select an event first."

    def footer_hints(self) -> Hints:
        row = self.body.selected
        following = _SECTIONS[(_SECTIONS.index(self._section) + 1) % len(_SECTIONS)]
        next_section = ("next_section", following.title.lower())
        hints: Hints = []
        if self._section is not _EVENTS:
            if row:
                hints.append(("open", "message" if self._section is _ALERTS else None))
            return [*hints, next_section, *hints_for("filter", "quit")]
        hints += instance_hints(self.instance)[:2]
        if isinstance(row, EventView) and row.closed is None:
            hints += hints_for("acknowledge", "ignore")
        return [*hints, next_section, *hints_for("filter", "previous_day", "next_day")]

    def reload(self, *, query_changed: bool = False) -> None:
        read = partial(self._section.read, self.workspace, self.chosen_day)
        self.reader.read(read, query_changed=query_changed or not self.display)

    def do_open(self) -> None:
        row = self.body.selected
        if row is None or isinstance(row, EventView):
            self.open_for_instance(DetailsPage)
            return
        message = [Text(), inert_text(row.body)] if isinstance(row, Alert) else []
        content = Group(facts(self._shown_section.facts(row, self._format_time)), *message)
        self.console.open(RecordPage(f"{self._shown_section.noun} {row.id}", content))

    def mute(self, *, permanently: bool) -> None:
        row = self.body.selected
        if not isinstance(row, EventView):
            self.console.say("Select an event first.")
        elif row.closed is not None:
            self.console.say(f"Event {row.id} is over, so there is nothing to mute.")
        else:
            self.console.open(MuteDialog(row.id, permanently=permanently))

    def step_section(self, step: int) -> None:
        self._section = _SECTIONS[(_SECTIONS.index(self._section) + step) % len(_SECTIONS)]
        self._tabs.update()
        self.set_filter("")
        self.reload(query_changed=True)

    def _format_time(self, instant: float) -> str:
        return time_text(instant, self.console.zone, self.console.now)

    def _show(self, rows: Sequence[Record]) -> None:
        is_other_section = self._shown_section is not self._section
        self._shown_section = self._section
        self.body.columns = self._shown_section.columns(rows, self._format_time)
        self.body.show(
            rows, self._shown_section.empty, from_top=is_other_section or not self.user_pressed_key
        )

    def _show_selected(self) -> None:
        row = self.body.selected
        self._divider.display = self._selected_details.display = row is not None
        self._tabs.update()
        if row is not None:
            self._divider.show(Text(f"{self._shown_section.noun} {row.id}", "dim"))
            self._selected_details.show(facts(self._shown_section.facts(row, self._format_time)))

    def _sides(self, room: int) -> Sides:
        poller = self.console.poller
        tabs = []
        for section in _SECTIONS:
            tab = Text.assemble((f" {section.title} ", "bold reverse" if section is self._section else "dim"))
            if section is _ALERTS and poller.attention.failing_alerts:
                tab.append(f" ✗ {poller.attention.failing_alerts:,} not delivered ", "bold red")
            tabs.append(tab)
        if self._section is not _EVENTS:
            is_cut = len(self.body.all_rows) >= _MOST_LISTED
            return Text(" ").join(tabs), Text(f"the latest {_MOST_LISTED}" if is_cut else "", "dim")
        rows = self.body.all_rows
        open_kinds = [row.kind for row in rows if isinstance(row, EventView) and row.state is EventState.OPEN]
        baseline_events = open_kinds.count(EventKind.BASELINE)
        parts = []
        if len(open_kinds) > baseline_events:
            parts.append(Text(f"{len(open_kinds) - baseline_events:,} open", "red"))
        if baseline_events:
            parts.append(Text(f"{baseline_events:,} in trouble", "red"))
        return Text(" ").join(tabs), Text("  ").join([*parts, day_title(self.day, poller.overview.today)])
