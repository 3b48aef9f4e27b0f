"""One instance in full: on a page of its own, or in a pane beside a list."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from dawnline.core.dispatch.holdups import Holdup
from dawnline.core.dispatch.states import PENDING
from dawnline.core.errors import DawnlineError
from dawnline.core.workspace.views import InstanceDetail, InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import next_steps
from dawnline.tui.screens.log import show_attempt
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.sheets import instance_sheet
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import unreadable
from dawnline.tui.widgets.log_view import LogView
from dawnline.tui.widgets.sheet import Sheet


class _Story(NamedTuple):
    detail: InstanceDetail
    holdups: Sequence[Holdup]


def _read(workspace: Workspace, key: int) -> _Story:
    detail = workspace.comparisons.explained_detail(workspace.instances.detail(key))
    holdups = workspace.instances.why(key) if detail.instance.state in PENDING else []
    return _Story(detail, workspace.comparisons.explained_holdups(holdups))


class DetailsPage(Page):
    crumb = "details"
    body: Sheet
    reader: Reader[_Story]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._instance = instance
        self.body = Sheet()
        self.reader = Reader(self, self._show, lambda error: self.body.show(unreadable(error)))

    def compose(self) -> ComposeResult:
        yield self.body

    @property
    def instance(self) -> InstanceView:
        return self._instance

    def footer_hints(self) -> Hints:
        return [
            *next_steps(self.instance),
            *((name, None) for name in ("back", "parents", "children", "copy")),
        ]

    def reload(self) -> None:
        self.reader.read(partial(_read, self.workspace, self._instance.key))

    def do_details(self) -> None:
        self.console.say("These are its details. u and d list its parents and children.", "dim")

    def _show(self, story: _Story) -> None:
        self._instance = story.detail.instance
        self.body.show(instance_sheet(*story, self.console.now))


class InstancePane(Widget):
    """The facts in brief, over the end of the log."""

    def __init__(self, page: Page, *, log_only: bool = False) -> None:
        super().__init__(classes="tail" if log_only else "pane")
        self.display = False
        self._page = page
        self._key: int | None = None
        self._sheet, self._divider, self._tail = Sheet(classes="snug"), Divider(), LogView(lambda: None)
        self._reader = Reader(page, self._show, self._fail)

    def compose(self) -> ComposeResult:
        yield from (self._sheet, self._divider, self._tail)

    def follow(self, instance: InstanceView | None) -> None:
        before, self._key = self._key, instance.key if instance else None
        if self._key is None:
            self._blank(Text())
        else:
            self._reader.read(partial(_read, self._page.workspace, self._key), anew=self._key != before)

    def tick(self) -> None:
        self._tail.poll()

    def _show(self, story: _Story) -> None:
        instance, attempts = story.detail.instance, story.detail.attempts
        if instance.key == self._key:
            last = attempts[-1] if attempts else None
            self._sheet.show(instance_sheet(*story, self._page.console.now, brief=True))
            self._divider.display = True
            self._divider.show(Text(f"log of attempt {last.number}" if last else "log", "dim"))
            show_attempt(self._tail, instance, last)

    def _fail(self, error: DawnlineError) -> None:
        self._blank(unreadable(error))

    def _blank(self, message: Text) -> None:
        self._sheet.show(message)
        self._divider.display = False
        self._tail.turn_to(None, Text())
