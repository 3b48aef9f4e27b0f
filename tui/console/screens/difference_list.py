"""Lists the differing rows of a comparison, and keeps only the rows near the cursor in memory."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rich.text import Text

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.compare.differences import Differences, DifferingRow
from dawnline.tui.console.background import BackgroundReader, ReaderOwner
from dawnline.tui.console.content.differing_rows import RowFilter, column_order, list_columns
from dawnline.tui.console.widgets.lines import error_notice, notice
from dawnline.tui.console.widgets.virtual_list import VirtualList

_PAGE_ROWS = 100  # Three pages of this many rows are kept in memory.
_MARGINS = 3


class _LoadedRows(NamedTuple):
    start: int
    rows: list[DifferingRow]


def _read(differences: Differences, start: int, row_filter: RowFilter) -> _LoadedRows:
    return _LoadedRows(start, differences.page(start, 3 * _PAGE_ROWS, row_filter.only, row_filter.column))


class DifferenceList(VirtualList[int]):
    """Lists row numbers, and fills in each row when it has been read. Moving never waits for a read."""

    def __init__(
        self, owner: ReaderOwner, on_change: Callable[[], None] = lambda: None, *, cursor: bool = True
    ) -> None:
        super().__init__([], lambda index: index, on_select=self._load_near_cursor)
        self.shows_cursor = cursor
        self.differences: Differences | None = None
        self.filter = RowFilter()
        self.first_column = self.columns_shown = 0
        self._loaded = _LoadedRows(0, [])
        self._requested_start: int | None = None
        self._on_change = on_change
        self._reader = BackgroundReader(owner, self._show_loaded, self._fail)

    @property
    def row(self) -> DifferingRow | None:
        """Return the selected row, or None if it has not been read yet."""
        return self._row_at(self.cursor) if self.rows else None

    @property
    def is_reading(self) -> bool:
        return bool(self.rows) and self.row is None and self._reader.is_pending

    def switch_to(self, differences: Differences | None, row_filter: RowFilter | None = None) -> None:
        """Show these differences. If no filter is given, the same file keeps its filter and position."""
        before = self.differences
        if row_filter is None and (before and before.path) == (differences and differences.path):
            return
        self.differences = differences
        self.filter = row_filter or RowFilter()
        self._loaded = _LoadedRows(0, [])
        self._requested_start = None
        self.first_column = 0
        total = differences.count(self.filter.only, self.filter.column) if differences else 0
        self._lay_out()
        self.show(range(total), notice("No row differs", style="dim"), from_top=True)

    def pan(self, step: int) -> bool:
        """Scroll by one column, and return whether there was another column in that direction."""
        total = len(self.differences.rows.columns) if self.differences else 0
        has_more = self.first_column > 0 if step < 0 else self.first_column + self.columns_shown < total
        if not has_more:
            return False
        self.first_column += step
        self._lay_out()
        return True

    def on_resize(self) -> None:
        self._lay_out()
        self._on_change()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Move the cursor with the mouse wheel, because only the rows near the cursor are in memory."""
        super().watch_scroll_y(old_value, new_value)
        self.call_later(self._keep_cursor_in_view)

    def _keep_cursor_in_view(self) -> None:
        visible = self.visible_rows
        if self.size.height and visible and self.cursor not in visible:
            self.move(max(visible[0], min(visible[-1], self.cursor)) - self.cursor)

    def _row_at(self, index: int) -> DifferingRow | None:
        start, rows = self._loaded
        return rows[index - start] if start <= index < start + len(rows) else None

    def _load_near_cursor(self) -> None:
        start = max(0, self.cursor // _PAGE_ROWS - 1) * _PAGE_ROWS
        if self.differences and self.rows and start != self._requested_start:
            self._requested_start = start
            self._reader.read(partial(_read, self.differences, start, self.filter), query_changed=True)
        self._on_change()

    def _show_loaded(self, loaded: _LoadedRows) -> None:
        if self.rows:
            self._loaded = loaded
            self._lay_out()
            self._on_change()

    def _fail(self, error: DawnlineError) -> None:
        self.show([], error_notice(error) if self.rows else Text())

    def _lay_out(self) -> None:
        if self.differences and self.size.width:
            result = self.differences.rows
            order = column_order(result, self.filter.column)[self.first_column :]
            self.columns, self.columns_shown = list_columns(
                result, order, self._loaded.rows, self._row_at, self.size.width - _MARGINS
            )
            self.refresh()
