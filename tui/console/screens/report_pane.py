"""Shows the rules of a comparison's report: each measure on both sides, and whether it passed."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from dawnline.core.model.states import PENDING
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.tui.console.background import ReaderOwner
from dawnline.tui.console.content.comparison_reports import outcome_of, report_sheet
from dawnline.tui.console.screens.log import show_attempt
from dawnline.tui.console.widgets.log_view import LogView
from dawnline.tui.console.widgets.sheet import Sheet, inert_text


class ReportPane(Vertical):
    """Shows a report's rules. If there is no report, it shows the reason and the end of the log."""

    def __init__(self, owner: ReaderOwner) -> None:
        super().__init__()
        self.sheet = Sheet()
        self._log_view = LogView(owner)
        self._log_view.display = False
        self._view: ComparisonView | None = None
        self.sheet.show(Text("Loading…", "dim"))

    def compose(self) -> ComposeResult:
        yield from (self.sheet, self._log_view)

    def tick(self) -> None:
        self._log_view.poll()

    def show(self, view: ComparisonView) -> None:
        if view == self._view:
            return
        self._view = view
        attempt_with_log = view.attempt if view.attempt and view.attempt.log and not view.report else None
        self._log_view.display = attempt_with_log is not None
        self.sheet.styles.height = 3 if attempt_with_log else "1fr"
        show_attempt(self._log_view, view.instance, attempt_with_log)
        if view.report:
            self.sheet.show(report_sheet(view.report))
        else:
            is_waiting = not view.attempt and view.instance.state in PENDING
            hint = "\n\nPress w to see what it waits for." if is_waiting else ""
            self.sheet.show(
                Text.assemble(
                    inert_text(f"It {view.no_report_reason}.", outcome_of(view).style), (hint, "dim")
                )
            )

    def fail(self, message: Text) -> None:
        self._view = None
        self._log_view.display = False
        self.sheet.styles.height = "1fr"
        self.sheet.show(message)
