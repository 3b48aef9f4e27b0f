"""Reads the trends for the History screen, and sorts and counts its rows by them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.wording import count
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.screens.page import Page

if TYPE_CHECKING:
    from dawnline.core.workspace.trends import Trend, TrendReport


class HistoryTrends:
    """Holds the latest trends. It calls `on_change` when they change, and `on_error` if a read fails."""

    def __init__(self, page: Page, on_change: Callable[[], None], on_error: Callable[[], None]) -> None:
        self.by_node: Mapping[str, Trend] = {}  # the worst first
        self._page = page
        self._on_change = on_change
        self._on_error = on_error
        self._report: TrendReport | None = None
        self._error: str | None = None
        self._reader = BackgroundReader(page, self._show, self._fail)

    def read(self) -> None:
        workspace = self._page.workspace
        self._reader.read(lambda: workspace.trends.report())  # The import happens in the thread too.

    def worst_first(self, nodes: list[str]) -> list[str]:
        """Put the nodes that have a trend first. The others keep their order."""
        if not self.by_node:
            return nodes
        ranks = {name: rank for rank, name in enumerate(self.by_node)}
        return sorted(nodes, key=lambda name: ranks.get(name, len(ranks)))

    def summary(self, nodes: Sequence[str]) -> Text:
        """Say how many of these nodes have a trend."""
        if self._error:
            return Text("trends unknown", "bold red")
        if self._report is None:
            return Text("finding trends…", "dim")
        if number := len(self.by_node.keys() & nodes):
            return Text(f"▲ {count(number, 'trend')}", "bold yellow")
        return Text("no trends" if self._report.nodes_judged else "too few days for trends", "dim")

    def _show(self, report: "TrendReport") -> None:
        if report is self._report:
            return
        self._report = report
        self.by_node = {trend.node: trend for trend in report.trends}
        self._error = None
        self._on_change()

    def _fail(self, error: DawnlineError) -> None:
        if str(error) != self._error:
            self._page.console.say(f"The trends cannot be shown: {error}", "bold red")
        self._report = None
        self._error = str(error)
        self._on_error()
