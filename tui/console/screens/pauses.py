"""Lists the connections, pools and workflows, so that the user can pause or resume one."""

from collections.abc import Collection
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.plain_text import one_line
from dawnline.core.model.pauses import PauseTarget
from dawnline.core.model.requests import BeginPause, EndPause, Operation, OperationType
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.pause_rows import (
    PauseListRow,
    most_relevant_first,
    pause_columns,
    pause_facts,
    read_pause_rows,
)
from dawnline.tui.console.screens.chosen_instances import ChosenInstancesPage
from dawnline.tui.console.screens.log import LogPage
from dawnline.tui.console.screens.page import Hints, ListPage, hints_for
from dawnline.tui.console.screens.pause_previews import PauseDialog
from dawnline.tui.console.screens.preview import PreviewDialog
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.console.widgets.virtual_list import VirtualList


class PausesPage(ListPage[PauseListRow]):
    """Lists what can be paused, with its pause, its next window and its failures."""

    scopes = frozenset({KeyScope.PAUSES, KeyScope.MOVING, KeyScope.EVERYWHERE})
    breadcrumb = "pauses"
    reader: BackgroundReader[list[PauseListRow]]

    def __init__(self, selected: Collection[InstanceView]) -> None:
        super().__init__()
        self._selected_before = selected  # what was selected on the page from which the user came
        self._places: dict[PauseTarget, int] = {}  # The rows keep the order in which they first appeared.
        self._divider = Divider()
        self._facts = Sheet(classes="snug")
        self.body = VirtualList([], lambda row: row.target, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self.body, self._divider, self._facts)

    def instance_of(self, row: PauseListRow) -> InstanceView | None:
        return None

    def footer_hints(self) -> Hints:
        row = self.body.selected
        hints: Hints = [("pause", "resume" if row.own_pause else None)] if row else []
        if row and row.failures:
            hints += [("rerun", f"rerun {len(row.failures):,} failed"), *hints_for("log", "open_failures")]
        return hints + hints_for("back", "filter")

    def reload(self, *, query_changed: bool = False) -> None:
        today = self.console.poller.overview.today
        self.reader.read(partial(read_pause_rows, self.workspace, today), query_changed=query_changed)

    def operation_applied(self) -> None:
        self.reload(query_changed=True)  # What `p` and `r` do depends on the rows, so keys wait for them.

    def do_pause(self) -> None:
        if row := self._require_row():
            request = EndPause(row.target) if row.own_pause else BeginPause(row.target)
            self.console.open(PauseDialog(request, self))

    def do_rerun(self) -> None:
        if failures := self._require_failures():
            keys = tuple(each.key for each in failures)
            operation = Operation(OperationType.RERUN, keys, lenient=len(keys) > 1)
            self.console.open(PreviewDialog(operation, self))

    def do_log(self) -> None:
        if failures := self._require_failures():
            self.console.open(LogPage(max(failures, key=lambda each: each.finished or 0)))

    def do_open(self) -> None:
        if failures := self._require_failures():
            keys = {each.loop or each.key for each in failures}
            day = max(each.day for each in failures)
            self.console.open(ChosenInstancesPage("failures", day, keys, open_loops=False))

    def _require_row(self) -> PauseListRow | None:
        if self.body.selected is None:
            self.console.say("Nothing is selected.")
        return self.body.selected

    def _require_failures(self) -> list[InstanceView]:
        row = self._require_row()
        if row and not row.failures:
            self.console.say(f"No instance of {row.target} has failed today or yesterday.")
        return row.failures if row else []

    def _show(self, rows: list[PauseListRow]) -> None:
        for row in most_relevant_first(rows, self._selected_before):
            self._places.setdefault(row.target, len(self._places))
        rows.sort(key=lambda row: self._places[row.target])
        self.body.columns = pause_columns(rows, self.console.zone, self.console.now)
        self.body.show(rows)

    def _show_selected(self) -> None:
        row = self.body.selected
        self._divider.display = self._facts.display = row is not None
        if row:
            self._divider.show(Text(one_line(str(row.target)), "bold"))
            self._facts.show(pause_facts(row, self.console.zone, self.console.now))
