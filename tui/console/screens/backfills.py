"""Lists recent backfills, and the instances of a backfill's open days (started but not finished)."""

from functools import partial

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.model.states import State
from dawnline.core.workspace.backfills import BackfillState, BackfillView
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.instance_cells import (
    STATE_WIDTH,
    duration_text,
    instance_hints,
    instance_note,
    state_counts,
    time_text,
)
from dawnline.tui.console.content.instance_listing import severity
from dawnline.tui.console.content.progress_bar import progress_bar
from dawnline.tui.console.screens.backfill_form import ResumeBackfillForm
from dawnline.tui.console.screens.backfill_previews import CancelDialog, join_first
from dawnline.tui.console.screens.page import Hints, ListPage, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.sheet import Fact, Sheet, facts
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList
from dawnline.tui.formatting.backfill_lines import day_ranges, options_text
from dawnline.tui.formatting.states import badge, glyph, style

_LOOKS_LIKE = {  # A backfill's state uses the sign and the colour of this state of an instance.
    BackfillState.RUNNING: State.RUNNING,
    BackfillState.SUCCEEDED: State.SUCCEEDED,
    BackfillState.FAILED: State.FAILED,
    BackfillState.CANCELLED: State.KILLED,
}


class BackfillsPage(ListPage[BackfillView]):
    """Lists recent backfills, with the details of the selected one."""

    scopes = frozenset({KeyScope.BACKFILLS, KeyScope.MOVING, KeyScope.EVERYWHERE})
    reader: BackgroundReader[list[BackfillView]]

    def __init__(self) -> None:
        super().__init__()
        self._was_hidden = False
        self._divider = Divider()
        self._selected_details = Sheet(classes="snug")
        self.body = VirtualList([], lambda view: view.id, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self.body, self._divider, self._selected_details)

    def instance_of(self, row: BackfillView) -> None:
        return None

    def footer_hints(self) -> Hints:
        view = self.body.selected
        names = []
        if view and view.can_resume:
            names.append("resume_backfill")
        if view and view.open_days:
            names.append("open_days")
            if view.state is not BackfillState.CANCELLED:
                names.append("cancel_backfill")
        return hints_for(*names, "palette", "quit")

    def reload(self) -> None:
        """Read the backfills. When the page reappears its rows may be very old, so keys wait for the read."""
        self._was_hidden |= not self.display
        self.reader.read(self.workspace.backfills.recent, query_changed=not self.display)

    def do_open_days(self) -> None:
        if view := self._require_selected():
            self.console.open(OpenDaysPage(view))

    def do_resume_backfill(self) -> None:
        view = self._require_selected()
        if view and view.state in (BackfillState.RUNNING, BackfillState.FAILED):
            self.console.open(ResumeBackfillForm(view, self))
        elif view:
            self.console.say(f"Backfill {view.id} has ended ({view.state}), and cannot be resumed.")

    def do_cancel_backfill(self) -> None:
        if view := self._require_selected():
            self.console.open(CancelDialog(view))

    def _require_selected(self) -> BackfillView | None:
        if self.body.selected is None:
            self.console.say("There have been no backfills.")
        return self.body.selected

    def _show(self, views: list[BackfillView]) -> None:
        progress = partial(_progress, width=10)
        self.body.columns = [
            Column("ID", lambda view: str(view.id), max([2, *(len(str(v.id)) for v in views)]), right=True),
            Column("STATE", _state, STATE_WIDTH),
            Column("DAYS DONE", progress, max([9, *(progress(view).cell_len for view in views)])),
            Column("NODES", lambda view: view.request.subject, 42, grow=40),
            Column("OPEN", lambda view: state_counts(view.counts), 20, drop=1),
            Column("BY", lambda view: view.request.user, 10, drop=2),
        ]
        # If a backfill started while the page was hidden, the user probably came to see it.
        has_new_backfill = self._was_hidden and [v.id for v in views[:1]] != [
            v.id for v in self.body.all_rows[:1]
        ]
        self._was_hidden = False
        empty = notice("No backfills yet", "To start one, press b on an instance or a node.")
        self.body.show(views, empty, from_top=has_new_backfill)

    def _show_selected(self) -> None:
        view = self.body.selected
        self._divider.display = self._selected_details.display = view is not None
        if view is None:
            return
        request = view.request
        console = self.console
        started = f"{time_text(request.created, console.zone, console.now)} by {request.user}"
        days = join_first([str(day) for day in view.days_in_progress], 3)
        has_options = view.slots or view.keep_going or view.parallel > 1
        options = options_text(view.parallel, view.slots, keep_going=view.keep_going)
        failed = Text(day_ranges(view.failed_days, 3), style(State.FAILED))
        blocked = f"{day_ranges(view.blocked_days, 2)}, by a failure"
        running = view.state is BackfillState.RUNNING
        days_left = view.days - view.days_done - len(view.open_days)
        self._divider.show(Text(f"backfill {view.id}", "dim"))
        pairs: list[Fact] = [
            ("Nodes", request.subject),
            ("Started", f"{started}: {request.message}" if request.message else started),
            ("Options", options if has_options else None),
            ("Failed", failed if view.failed_days else None),
            ("Blocked", blocked if view.blocked_days else None),
            (
                "Open" if running else "Stopped at",
                Text.assemble(days, "  ", state_counts(view.counts)) if days else None,
            ),
            (
                "To come" if running else "Not run",
                f"{days_left:,} more, from {view.next_day}" if days_left else None,
            ),
            ("Resume", f"press r, or run {view.resume_command}" if view.can_resume else None),
        ]
        self._selected_details.show(facts(pairs))


class OpenDaysPage(ListPage[InstanceView]):
    """Lists the instances of the days that a backfill has started but not finished."""

    reader: BackgroundReader[BackfillView]

    def __init__(self, backfill: BackfillView) -> None:
        super().__init__()
        self.breadcrumb = f"backfill {backfill.id}"
        self._backfill = backfill
        self._title = StatusBar(self._sides)
        self.body = VirtualList([], lambda row: row.key)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body)

    def instance_of(self, row: InstanceView) -> InstanceView:
        return row

    def footer_hints(self) -> Hints:
        if self.instance is None:
            return hints_for("back")
        return [*instance_hints(self.instance), *hints_for("back", "details")]

    def reload(self) -> None:
        self.reader.read(partial(self.workspace.backfills.get, self._backfill.id))

    def _sides(self, room: int) -> Sides:
        view = self._backfill
        days = join_first([str(day) for day in view.open_days], 1, " ")
        left = Text("  ").join([Text(days, "bold"), state_counts(view.counts)])
        return left, Text.assemble(_state(view), "  ", _progress(view, width=10), (" days", "dim"))

    def _show(self, view: BackfillView) -> None:
        self._backfill = view
        console = self.console
        has_engine = console.poller.health is Health.LIVE
        widest = max((cell_len(row.id) for row in view.instances), default=0)
        self.body.columns = [
            Column("STATE", lambda row: badge(row.shown_state), STATE_WIDTH),
            Column("INSTANCE", lambda row: row.id, 8, grow=widest - 8, is_name=True),
            Column("TOOK", lambda row: duration_text(row, console.now), 6, right=True),
            Column(
                "NOTE",
                lambda row: instance_note(
                    row,
                    console.zone,
                    console.now,
                    has_engine=has_engine,
                    held_nodes=console.poller.held_nodes,
                ),
                15,
                grow=200,
            ),
        ]
        done = view.state is BackfillState.SUCCEEDED
        empty = notice("✓ Every day has succeeded" if done else "No day is open", "Press Esc to go back.")
        self.body.show(sorted(view.instances, key=severity), empty)
        self._title.update()


def _state(view: BackfillView) -> Text:
    like = _LOOKS_LIKE[view.state]
    return Text.assemble((f"{glyph(like)} {view.state}", style(like)))


def _progress(view: BackfillView, *, width: int) -> Text:
    return progress_bar(view.days_done, view.days, width, style(_LOOKS_LIKE[view.state]))
