"""A report's rules; or, where there is no report, why not, over the end of the log."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from dawnline.core.dispatch.states import PENDING
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.tui.reports import report_sheet, result_of
from dawnline.tui.screens.log import show_attempt
from dawnline.tui.widgets.log_view import LogView
from dawnline.tui.widgets.sheet import Sheet, inert_text


class ReportPane(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.sheet, self._tail = Sheet(), LogView(lambda: None)
        self._tail.display = False
        self._view: ComparisonView | None = None
        self.sheet.show(Text("Loading…", "dim"))

    def compose(self) -> ComposeResult:
        yield from (self.sheet, self._tail)

    def tick(self) -> None:
        self._tail.poll()

    def show(self, view: ComparisonView) -> None:
        before, self._view = self._view, view
        if view == before:
            return
        logged = view.attempt if view.attempt and view.attempt.log and not view.report else None
        self._tail.display = logged is not None
        self.sheet.styles.height = 3 if logged else "1fr"
        show_attempt(self._tail, view.instance, logged)
        if view.report:
            self.sheet.show(report_sheet(view.report))
        else:
            hint = (
                "\n\nw says what it waits for." if not view.attempt and view.instance.state in PENDING else ""
            )
            self.sheet.show(
                Text.assemble(inert_text(f"It {view.absence}.", result_of(view).style), (hint, "dim"))
            )

    def fail(self, message: Text) -> None:
        self._view, self._tail.display = None, False
        self.sheet.styles.height = "1fr"
        self.sheet.show(message)
