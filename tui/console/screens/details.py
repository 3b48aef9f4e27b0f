"""Shows the details of one instance, on their own page or in a pane beside a list."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.task_kind import SourceText
from dawnline.core.model.states import PENDING
from dawnline.core.scheduling.wait_reasons import WaitReason
from dawnline.core.workspace.logged_code import logged_code
from dawnline.core.workspace.loop_items import LoopSummary, summarise_loop
from dawnline.core.workspace.views import AttemptView, InstanceDetail, InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.detail_sheets import MOST_ITEMS, instance_sheet
from dawnline.tui.console.content.flow_facts import short_value
from dawnline.tui.console.content.instance_cells import instance_hints
from dawnline.tui.console.screens.log import show_attempt
from dawnline.tui.console.screens.page import Hints, Page, hints_for
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice
from dawnline.tui.console.widgets.log_view import LogView
from dawnline.tui.console.widgets.sheet import Sheet


class _DetailsRead(NamedTuple):
    detail: InstanceDetail
    wait_reasons: Sequence[WaitReason]
    loop: LoopSummary | None


class _PageRead(NamedTuple):
    details: _DetailsRead
    code: Sequence[SourceText]


class _PaneRead(NamedTuple):
    details: _DetailsRead
    log_owner: InstanceView  # the instance itself, or for a loop its most notable item
    attempts: Sequence[AttemptView]


def _read(workspace: Workspace, key: int) -> _DetailsRead:
    detail = workspace.instances.detail(key)
    wait_reasons = workspace.instances.why(key) if detail.instance.state in PENDING else []
    return _DetailsRead(detail, wait_reasons, summarise_loop(workspace.state, detail.instance, MOST_ITEMS))


def _read_for_page(workspace: Workspace, key: int) -> _PageRead:
    details = _read(workspace, key)
    return _PageRead(details, logged_code(details.detail))


def _read_for_pane(workspace: Workspace, key: int) -> _PaneRead:
    details = _read(workspace, key)
    if details.loop and details.loop.notable:
        item = details.loop.notable[0]
        return _PaneRead(details, item, workspace.instances.attempts(item.key))
    return _PaneRead(details, details.detail.instance, details.detail.attempts)


class DetailsPage(Page):
    """Shows everything about one instance."""

    breadcrumb = "details"
    body: Sheet
    reader: BackgroundReader[_PageRead]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._instance = instance
        self._has_results = False
        self.body = Sheet()
        self.reader = BackgroundReader(self, self._show, lambda error: self.body.show(error_notice(error)))

    def compose(self) -> ComposeResult:
        yield self.body

    @property
    def instance(self) -> InstanceView:
        return self._instance

    def footer_hints(self) -> Hints:
        hints = instance_hints(self.instance)
        if self.instance.items:
            hints.insert(0, ("details", "items"))
        if self._has_results:
            hints.append(("report", "results"))
        return hints + hints_for("back", "parents", "children", "copy")

    def reload(self) -> None:
        self.reader.read(partial(_read_for_page, self.workspace, self._instance.key))

    def _show(self, read: _PageRead) -> None:
        detail = read.details.detail
        self._instance = detail.instance
        self._has_results = bool(detail.results)
        self.body.show(instance_sheet(*read.details, self.console.now, code=read.code))


class InstancePane(Widget):
    """Shows the main facts about an instance, above the end of its log."""

    def __init__(self, page: Page, *, log_only: bool = False) -> None:
        super().__init__(classes="tail" if log_only else "pane")
        self.display = False
        self._page = page
        self._key: int | None = None
        self._sheet = Sheet(classes="snug")
        self._divider = Divider()
        self._log_view = LogView(page)
        self._reader = BackgroundReader(page, self._show, self._fail)

    def compose(self) -> ComposeResult:
        yield from (self._sheet, self._divider, self._log_view)

    def follow(self, instance: InstanceView | None) -> None:
        """Read and show this instance. None clears the pane."""
        old_key = self._key
        self._key = instance.key if instance else None
        if self._key is None:
            self._show_message(Text())
        else:
            self._reader.read(
                partial(_read_for_pane, self._page.workspace, self._key), query_changed=self._key != old_key
            )

    def show_instead(self, content: RenderableType) -> None:
        """Stop following an instance, and show this content."""
        self._key = None
        self._show_message(content)

    def tick(self) -> None:
        self._log_view.poll()

    def _show(self, read: _PaneRead) -> None:
        details, log_owner, attempts = read
        if details.detail.instance.key == self._key:
            last = attempts[-1] if attempts else None
            self._sheet.show(instance_sheet(*details, self._page.console.now, brief=True))
            self._divider.display = True
            heading = f"log of attempt {last.number}" if last else "log"
            if log_owner.key != self._key:
                heading = f"log of item {short_value(log_owner.item or '')}"
            self._divider.show(Text(heading, "dim"))
            show_attempt(self._log_view, log_owner, last)

    def _fail(self, error: DawnlineError) -> None:
        self._show_message(error_notice(error))

    def _show_message(self, message: RenderableType) -> None:
        self._sheet.show(message)
        self._divider.display = False
        self._log_view.switch_to(None, Text())
