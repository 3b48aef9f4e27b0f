"""Shows why an instance waits, down to the root causes."""

from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.model.states import SKIPPED, State
from dawnline.core.scheduling.wait_reasons import WaitReason
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.detail_sheets import wait_reason_text
from dawnline.tui.console.content.instance_cells import STATE_WIDTH, instance_hints, state_badge, title
from dawnline.tui.console.screens.details import InstancePane
from dawnline.tui.console.screens.page import Hints, ListPage
from dawnline.tui.console.screens.preview import UnlinkDialog
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList, fitted_column

_LINES_FOR_REASON = 5  # The title, the list's heading, a divider and the reason take this many lines.
_LINES_FOR_PANE = 8


class _WaitReasonsRead(NamedTuple):
    wait_reasons: list[WaitReason]
    instances: dict[int, InstanceView]


def _read(workspace: Workspace, key: int) -> _WaitReasonsRead:
    wait_reasons = workspace.instances.why(key)
    found = workspace.instances.get({key, *(wait_reason.key for wait_reason in wait_reasons)})
    return _WaitReasonsRead(wait_reasons, {instance.key: instance for instance in found})


class WhyPage(ListPage[WaitReason]):
    """Lists the wait reasons of one instance. The instance keys act on the selected cause.

    If there is room, the end of the cause's log is below the list. Without a log, its details are.
    """

    breadcrumb = "why"
    reader: BackgroundReader[_WaitReasonsRead]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._subject = instance
        self._instances: dict[int, InstanceView] = {}
        self._title = StatusBar(self._sides)
        self._divider = Divider()
        self._selected_details = Sheet(classes="snug")
        self._pane = InstancePane(self, log_only=True)
        self.body = VirtualList(
            [], lambda wait_reason: (wait_reason.key, wait_reason.kind), on_select=self._show_selected
        )
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body, self._divider, self._selected_details, self._pane)

    def on_resize(self) -> None:
        self._show_selected()

    def tick(self) -> None:
        self._pane.tick()

    def instance_of(self, row: WaitReason) -> InstanceView | None:
        return self._instances.get(row.key)

    @property
    def _selected_parent(self) -> WaitReason | None:
        """Return the selected cause if it is a direct parent. A loop's items are not its parents."""
        wait_reason = self.body.selected
        is_item = self.instance is not None and self.instance.item is not None
        return wait_reason if wait_reason and wait_reason.depth == 1 and not is_item else None

    def why_no_instance(self) -> str:
        wait_reason = self.body.selected
        return f"{wait_reason.id} does not exist." if wait_reason else "Nothing holds it."

    def footer_hints(self) -> Hints:
        jump = [("details", "go to the cause")] if self.instance else []
        others = [hint for hint in instance_hints(self.instance) if hint[0] != "why"]
        hints: Hints = [*jump, *others, ("back", None)]
        if self._selected_parent:
            hints.append(("unlink", None))
        return hints

    def reload(self) -> None:
        self.reader.read(partial(_read, self.workspace, self._subject.key))

    def do_unlink(self) -> None:
        wait_reason = self._selected_parent
        if wait_reason and not self.body.marks:
            self.console.open(UnlinkDialog([self._subject.key], wait_reason.key, wait_reason.id, self))
        else:
            self.console.say("Only a direct parent can be unlinked, one at a time.")

    def _sides(self, room: int) -> Sides:
        prefix = "What skipped " if self._subject.shown_state is SKIPPED else "What holds "
        return Text.assemble(prefix, title(self._subject, room - len(prefix))), Text()

    def _show(self, reasons: _WaitReasonsRead) -> None:
        wait_reasons, self._instances = reasons
        self._subject = self._instances.get(self._subject.key, self._subject)
        self.body.columns = [
            Column("STATE", lambda wait_reason: state_badge(self.instance_of(wait_reason)), STATE_WIDTH),
            fitted_column("CAUSE", _cause, rows=wait_reasons, least=8, is_name=True),
            Column("", _reason, 20, grow=200),
        ]
        explanation = (
            "It has succeeded." if self._subject.state is State.SUCCEEDED else "It is about to start."
        )
        self.body.show(wait_reasons, notice("Nothing holds it", explanation))
        self._title.update()

    def _show_selected(self) -> None:
        wait_reason = self.body.selected
        self._divider.display = self._selected_details.display = wait_reason is not None
        if wait_reason:
            depth = wait_reason.depth
            where = f"{count(depth, 'level')} upstream" if depth else "the instance itself"
            if self.instance and self.instance.loop == self._subject.key:
                where = "one of its items"
            if wait_reason.needs_person:
                where += " · needs a person"
            self._divider.show(Text(where, "dim"))
            self._selected_details.show(wait_reason_text(wait_reason))
        self._show_pane()

    def _show_pane(self) -> None:
        room = self.size.height - _LINES_FOR_REASON
        list_height = min(len(self.body.rows), max(room // 2, _LINES_FOR_PANE))
        has_room = bool(self.body.rows) and room - list_height >= _LINES_FOR_PANE
        self.body.styles.height = list_height + 1 if has_room else "1fr"
        instance = self.instance if has_room else None
        self._pane.display = instance is not None
        self._pane.set_class(instance is not None and not instance.attempts, "without-log")
        self._pane.follow(instance)


def _cause(wait_reason: WaitReason) -> str:
    return wait_reason.id if wait_reason.depth else "itself"


def _reason(wait_reason: WaitReason) -> Text:
    return Text(one_line(wait_reason.text), "red" if wait_reason.needs_person else "")
