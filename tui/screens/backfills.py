"""Recent backfills with their progress, and the instances of one's open days."""

from functools import partial

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.dispatch.states import State
from dawnline.core.workspace.backfills import BackfillState, BackfillView
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.tui.backfill_progress import meter
from dawnline.tui.background import Reader
from dawnline.tui.cells import STATE_WIDTH, moment, next_steps, note, tally, took
from dawnline.tui.keys import Scope
from dawnline.tui.listing import severity
from dawnline.tui.screens.backfill_previews import CancelDialog, some_of
from dawnline.tui.screens.page import Hints, ListPage
from dawnline.tui.states import badge, glyph, style
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import notice
from dawnline.tui.widgets.sheet import Fact, Sheet, facts
from dawnline.tui.widgets.virtual_list import Column, VirtualList

_LOOKS_LIKE = {
    BackfillState.RUNNING: State.RUNNING,
    BackfillState.SUCCEEDED: State.SUCCEEDED,
    BackfillState.FAILED: State.FAILED,
    BackfillState.CANCELLED: State.KILLED,
}


class BackfillsPage(ListPage[BackfillView]):
    scopes = frozenset({Scope.BACKFILLS, Scope.MOVING, Scope.EVERYWHERE})
    reader: Reader[list[BackfillView]]

    def __init__(self) -> None:
        super().__init__()
        self._returning = False
        self._divider, self._in_full = Divider(), Sheet(classes="snug")
        self.body = VirtualList([], lambda view: view.id, on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self.body, self._divider, self._in_full)

    def instance_of(self, row: BackfillView) -> None:
        return None

    def footer_hints(self) -> Hints:
        view = self.body.selected
        names = ["open_days"] * bool(view and view.open_days)
        names += ["cancel_backfill"] * bool(
            view and view.open_days and view.state is not BackfillState.CANCELLED
        )
        return [(name, None) for name in (*names, "palette", "quit")]

    def reload(self) -> None:
        """Keys wait for the first read after it comes into view, as its rows may be long out of date."""
        self._returning |= not self.display
        self.reader.read(self.workspace.backfills.recent, anew=not self.display)

    def do_open_days(self) -> None:
        if view := self._chosen():
            self.console.open(OpenDaysPage(view))

    def do_cancel_backfill(self) -> None:
        if view := self._chosen():
            self.console.open(CancelDialog(view))

    def _chosen(self) -> BackfillView | None:
        if self.body.selected is None:
            self.console.say("There have been no backfills.")
        return self.body.selected

    def _show(self, views: list[BackfillView]) -> None:
        progress = partial(_progress, width=10)
        self.body.columns = [
            Column("ID", lambda view: str(view.id), max([2, *(len(str(v.id)) for v in views)]), right=True),
            Column("STATE", _state, STATE_WIDTH),
            Column("DAYS DONE", progress, max([9, *(progress(view).cell_len for view in views)])),
            Column("OF", lambda view: view.request.subject, 42, grow=40),
            Column("OPEN", lambda view: tally(view.counts), 20, drop=1),
            Column("BY", lambda view: view.request.user, 10, drop=2),
        ]
        # One that began while the page was out of view is the one that was come for.
        fresh = self._returning and [v.id for v in views[:1]] != [v.id for v in self.body.rows[:1]]
        self._returning = False
        empty = notice("No backfills yet", "b on an instance or a node begins one.")
        self.body.show(views, empty, from_top=fresh)

    def _selected(self) -> None:
        view = self.body.selected
        self._divider.display = self._in_full.display = view is not None
        if view is None:
            return
        request, console = view.request, self.console
        begun = f"{moment(request.created, console.zone, console.now)} by {request.user}"
        days = some_of([str(day) for day in view.open_days], 3)
        running = view.state is BackfillState.RUNNING
        rest = view.days - view.days_done - len(view.open_days)
        self._divider.show(Text(f"backfill {view.id}", "dim"))
        pairs: list[Fact] = [
            ("Of", request.subject),
            ("Begun", f"{begun}: {request.message}" if request.message else begun),
            (
                "Open" if running else "Stopped at",
                Text.assemble(days, "  ", tally(view.counts)) if days else None,
            ),
            ("To come" if running else "Untouched", f"{rest:,} more, from {view.next_day}" if rest else None),
        ]
        self._in_full.show(facts(pairs))


class OpenDaysPage(ListPage[InstanceView]):
    reader: Reader[BackfillView]

    def __init__(self, backfill: BackfillView) -> None:
        super().__init__()
        self.crumb, self._backfill = f"backfill {backfill.id}", backfill
        self._title = Bar(self._sides)
        self.body = VirtualList([], lambda row: row.key)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body)

    def instance_of(self, row: InstanceView) -> InstanceView:
        return row

    def footer_hints(self) -> Hints:
        return [*next_steps(self.instance), ("back", None), *[("details", None)] * bool(self.instance)]

    def reload(self) -> None:
        self.reader.read(partial(self.workspace.backfills.get, self._backfill.id))

    def _sides(self, room: int) -> Sides:
        view = self._backfill
        days = some_of([str(day) for day in view.open_days], 1, " ")
        left = Text("  ").join([Text(days, "bold"), tally(view.counts)])
        return left, Text.assemble(_state(view), "  ", _progress(view, width=10), (" days", "dim"))

    def _show(self, view: BackfillView) -> None:
        self._backfill, console = view, self.console
        served = console.lookout.health is Health.LIVE
        widest = max((cell_len(row.id) for row in view.instances), default=0)
        self.body.columns = [
            Column("STATE", lambda row: badge(row.shown_state), STATE_WIDTH),
            Column("INSTANCE", lambda row: row.id, 8, grow=widest - 8, is_name=True),
            Column("TOOK", lambda row: took(row, console.now), 6, right=True),
            Column("NOTE", lambda row: note(row, console.zone, console.now, served=served), 15, grow=200),
        ]
        done = view.state is BackfillState.SUCCEEDED
        empty = notice("✓ Every day has succeeded" if done else "No day is open", "Esc goes back.")
        self.body.show(sorted(view.instances, key=severity), empty)
        self._title.update()


def _state(view: BackfillView) -> Text:
    like = _LOOKS_LIKE[view.state]
    return Text.assemble((f"{glyph(like)} {view.state}", style(like)))


def _progress(view: BackfillView, *, width: int) -> Text:
    return meter(view.days_done, view.days, width, style(_LOOKS_LIKE[view.state]))
