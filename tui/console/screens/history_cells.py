"""Reads the cells near the History screen's cursor, and turns them into the columns of its grid."""

from collections.abc import Callable, Collection
from datetime import date
from functools import partial

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.node_history import DayRange
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content import history_grid
from dawnline.tui.console.content.history_reads import CellQuery, GridCells, read_cells
from dawnline.tui.console.screens.history_trends import HistoryTrends
from dawnline.tui.console.screens.page import DayPage
from dawnline.tui.console.widgets.virtual_list import Column


class HistoryCells:
    """Holds the cells that have been read. It calls `on_change` after each read."""

    def __init__(self, page: DayPage[str], trends: HistoryTrends, on_change: Callable[[], None]) -> None:
        self.loaded: GridCells | None = None
        self._page = page
        self._trends = trends
        self._on_change = on_change
        self._query: CellQuery | None = None
        self._reader = BackgroundReader(page, self._show, page.keep_old_rows)

    def read(self, query: CellQuery) -> None:
        is_new = query != self._query
        self._query = query
        self._reader.read(partial(read_cells, self._page.workspace, query, self.loaded), query_changed=is_new)

    def why_empty(self, node: str, day: date) -> str:
        if self.loaded and day in self.loaded.purged_days:
            return f"Retention has deleted {day} of {one_line(node)}."
        return f"{one_line(node)} has no scheduled instance on {day}."

    def columns(
        self,
        layout: history_grid.GridLayout,
        shown_days: DayRange,
        selected_nodes: Collection[str],
        selected_days: DayRange,
        *,
        by_name: bool,
    ) -> list[Column[str]]:
        """Return the grid's columns, in which the selected cells are highlighted."""
        days = shown_days.days

        def position_of(day: date) -> int:
            return max(0, min((day - days[0]).days, len(days) - 1))

        def cells(node: str) -> Text:
            row = Text(" " * layout.grid_width)
            if self.loaded and node in self.loaded.rows:
                trend = self._trends.by_node.get(node)
                row = history_grid.row_cells(
                    self.loaded.rows[node], days, layout, trend, self.loaded.purged_days
                )
            if node in selected_nodes:
                first = position_of(selected_days.first)
                history_grid.highlight(row, first, position_of(selected_days.last), layout)
            return row

        def trend_cell(node: str) -> Text:
            return history_grid.trend_cell(self._trends.by_node.get(node), layout.trend_width)

        return [
            Column("NODE↓" if by_name else "NODE", str, layout.name_width, holds_cursor=True, is_name=True),
            Column(history_grid.day_heading(days, layout), cells, layout.grid_width),
            Column("TREND", trend_cell, layout.trend_width),
        ]

    def _show(self, cells: GridCells) -> None:
        self.loaded = cells
        self._on_change()
