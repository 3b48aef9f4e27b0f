"""Shows one record that does not change: an alert, a request or a differing row."""

from rich.console import RenderableType
from textual.app import ComposeResult

from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import Sheet


class RecordPage(Page):
    """Shows fixed content that scrolls."""

    def __init__(
        self, breadcrumb: str, content: RenderableType, instance: InstanceView | None = None
    ) -> None:
        super().__init__()
        self.breadcrumb = breadcrumb
        self._instance = instance
        self.body = self._sheet = Sheet()
        self._sheet.show(content)

    def compose(self) -> ComposeResult:
        yield self._sheet

    @property
    def instance(self) -> InstanceView | None:
        return self._instance

    def footer_hints(self) -> Hints:
        hints: Hints = [("back", None)]
        if self._sheet.max_scroll_y:
            hints.append(("page_down", "more"))
        return hints
