"""What has been noticed, who has been told, and what people have done."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.baselines.events import EventKind, EventState
from dawnline.core.workspace.events import Alert, EventView
from dawnline.core.workspace.views import InstanceView, Request
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui import records
from dawnline.tui.background import Reader
from dawnline.tui.cells import day_title, moment, next_steps
from dawnline.tui.keys import Scope
from dawnline.tui.screens.muting import MuteDialog
from dawnline.tui.screens.page import DayPage, Hints, Page
from dawnline.tui.screens.record import RecordPage
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import notice
from dawnline.tui.widgets.sheet import Fact, Sheet, facts, inert_text
from dawnline.tui.widgets.virtual_list import Column, VirtualList

Record = EventView | Alert | Request
_MOST = 500  # alerts or requests


class _Section(NamedTuple):
    title: str
    noun: str
    read: Callable[[Workspace, date | None], Sequence[Record]]
    columns: Callable[[Any, records.When], Sequence[Column[Any]]]
    facts: Callable[[Any, records.When], list[Fact]]
    empty: Text


_EVENTS = _Section(
    "Events",
    "event",
    lambda workspace, day: records.by_urgency(workspace.events.on_day(day)),
    records.event_columns,
    records.event_facts,
    notice("No events", "One opens when something that a baseline needs fails or is slow."),
)
_ALERTS = _Section(
    "Alerts",
    "alert",
    lambda workspace, _: workspace.events.alerts(_MOST),
    records.alert_columns,
    records.alert_facts,
    notice("No alerts", "They go to the channels that a baseline or a node names in `notify`."),
)
_AUDIT = _Section(
    "Audit trail",
    "request",
    lambda workspace, _: workspace.audit(_MOST),
    records.request_columns,
    records.request_facts,
    notice("Nothing has been asked for", "Every operation is recorded here."),
)
_SECTIONS = (_EVENTS, _ALERTS, _AUDIT)


class EventsPage(DayPage[Record]):
    scopes = Page.scopes | {Scope.EVENTS}
    reader: Reader[Sequence[Record]]

    def __init__(self) -> None:
        super().__init__()
        self._section = self._shown = _EVENTS
        self._tabs, self._divider, self._in_full = Bar(self._sides), Divider(), Sheet(classes="snug")
        self._divider.display = self._in_full.display = False
        self.body = VirtualList([], lambda row: (self._shown.noun, row.id), on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self.body, self._divider, self._in_full)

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
        row, section = self.body.selected, self._section
        turn = ("next_section", _SECTIONS[(_SECTIONS.index(section) + 1) % len(_SECTIONS)].title.lower())
        if section is not _EVENTS:
            return [*[("open", "message" if section is _ALERTS else None)] * bool(row), turn, ("quit", None)]
        live = isinstance(row, EventView) and row.closed is None
        muting: Hints = [("acknowledge", None), ("ignore", None)] * live
        return [*next_steps(self.instance)[:2], *muting, turn, ("previous_day", None), ("next_day", None)]

    def reload(self, *, anew: bool = False) -> None:
        read = partial(self._section.read, self.workspace, self.chosen_day)
        self.reader.read(read, anew=anew or not self.display)

    def do_next_section(self) -> None:
        self._turn(1)

    def do_previous_section(self) -> None:
        self._turn(-1)

    def do_open(self) -> None:
        row = self.body.selected
        if row is None or isinstance(row, EventView):
            self.console.commands.do_details()
            return
        message = [Text(), inert_text(row.body)] if isinstance(row, Alert) else []
        content = Group(facts(self._shown.facts(row, self._when)), *message)
        self.console.open(RecordPage(f"{self._shown.noun} {row.id}", content))

    def do_acknowledge(self) -> None:
        self._mute(for_good=False)

    def do_ignore(self) -> None:
        self._mute(for_good=True)

    def _mute(self, *, for_good: bool) -> None:
        row = self.body.selected
        if not isinstance(row, EventView):
            self.console.say("Select an event first.")
        elif row.closed is not None:
            self.console.say(f"Event {row.id} is over, so there is nothing to mute.")
        else:
            self.console.open(MuteDialog(row.id, for_good=for_good))

    def _turn(self, step: int) -> None:
        self._section = _SECTIONS[(_SECTIONS.index(self._section) + step) % len(_SECTIONS)]
        self._tabs.update()
        self.reload(anew=True)

    def _when(self, instant: float) -> str:
        return moment(instant, self.console.zone, self.console.now)

    def _show(self, rows: Sequence[Record]) -> None:
        turned, self._shown = self._shown is not self._section, self._section
        self.body.columns = self._shown.columns(rows, self._when)
        self.body.show(rows, self._shown.empty, from_top=turned or not self.steered)

    def _selected(self) -> None:
        row = self.body.selected
        self._divider.display = self._in_full.display = row is not None
        self._tabs.update()
        if row is not None:
            self._divider.show(Text(f"{self._shown.noun} {row.id}", "dim"))
            self._in_full.show(facts(self._shown.facts(row, self._when)))

    def _sides(self, room: int) -> Sides:
        lookout, tabs = self.console.lookout, []
        for section in _SECTIONS:
            tab = Text.assemble((f" {section.title} ", "bold reverse" if section is self._section else "dim"))
            if section is _ALERTS and lookout.attention.failing_alerts:
                tab.append(f" ✗ {lookout.attention.failing_alerts:,} failing ", "bold red")
            tabs.append(tab)
        if self._section is not _EVENTS:
            return Text(" ").join(tabs), Text(f"the latest {_MOST}" * (len(self.body.rows) >= _MOST), "dim")
        rows = self.body.rows
        kinds = [row.kind for row in rows if isinstance(row, EventView) and row.state is EventState.OPEN]
        counts = {
            "open": len(kinds) - kinds.count(EventKind.BASELINE),
            "at risk": kinds.count(EventKind.BASELINE),
        }
        parts = [Text(f"{number:,} {word}", "red") for word, number in counts.items() if number]
        return Text(" ").join(tabs), Text("  ").join([*parts, day_title(self.day, lookout.overview.today)])
