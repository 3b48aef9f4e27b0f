"""One thing in full, which does not change: an alert, a request, a differing row."""

from rich.console import RenderableType
from textual.app import ComposeResult

from dawnline.core.workspace.views import InstanceView
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.widgets.sheet import Sheet


class RecordPage(Page):
    def __init__(self, crumb: str, content: RenderableType, instance: InstanceView | None = None) -> None:
        super().__init__()
        self.crumb, self._instance = crumb, instance
        self.body = self._sheet = Sheet()
        self._sheet.show(content)

    def compose(self) -> ComposeResult:
        yield self._sheet

    @property
    def instance(self) -> InstanceView | None:
        return self._instance

    def footer_hints(self) -> Hints:
        return [("back", None), *[("page_down", "more")] * bool(self._sheet.max_scroll_y)]
