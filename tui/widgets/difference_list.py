"""A list of differing rows, of which it holds only those around the cursor."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rich.text import Text

from dawnline.core.errors import DawnlineError
from dawnline.core.tasks.compare.differences import Differences, DifferingRow
from dawnline.tui.background import Owner, Reader
from dawnline.tui.differing_rows import Filter, column_order, list_columns
from dawnline.tui.widgets.lines import notice, unreadable
from dawnline.tui.widgets.virtual_list import VirtualList

_PAGE = 100  # rows; it holds three pages
_MARGINS = 3


class _Held(NamedTuple):
    start: int
    rows: list[DifferingRow]


def _read(differences: Differences, start: int, chosen: Filter) -> _Held:
    return _Held(start, differences.page(start, 3 * _PAGE, chosen.only, chosen.column))


class DifferenceList(VirtualList[int]):
    """Its rows are their own numbers. Moving never waits: rows are filled in as they are read."""

    def __init__(
        self, owner: Owner, on_change: Callable[[], None] = lambda: None, *, cursor: bool = True
    ) -> None:
        super().__init__([], lambda index: index, on_select=self._moved)
        self.shows_cursor = cursor
        self.differences: Differences | None = None
        self.filter = Filter()
        self.first_column = self.columns_shown = 0
        self._held = _Held(0, [])
        self._wanted: int | None = None
        self._on_change = on_change
        self._reader = Reader(owner, self._take, self._fail)

    @property
    def row(self) -> DifferingRow | None:
        """The selected one, once it has been read."""
        return self._row_at(self.cursor) if self.rows else None

    @property
    def is_reading(self) -> bool:
        return bool(self.rows) and self.row is None and self._reader.awaited

    def turn_to(self, differences: Differences | None, chosen: Filter | None = None) -> None:
        """With no filter given, the same file keeps its filter and its place."""
        before = self.differences
        if chosen is None and (before and before.path) == (differences and differences.path):
            return
        self.differences, self.filter = differences, chosen or Filter()
        self._held, self._wanted, self.first_column = _Held(0, []), None, 0
        total = differences.count(self.filter.only, self.filter.column) if differences else 0
        self._lay_out()
        self.show(range(total), notice("No row differs", style="dim"), from_top=True)

    def pan(self, step: int) -> bool:
        """Whether there were more columns that way."""
        total = len(self.differences.rows.columns) if self.differences else 0
        if not (self.first_column > 0 if step < 0 else self.first_column + self.columns_shown < total):
            return False
        self.first_column += step
        self._lay_out()
        return True

    def on_resize(self) -> None:
        self._lay_out()
        self._on_change()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """The mouse's wheel takes the cursor along, as only the rows around that are held."""
        super().watch_scroll_y(old_value, new_value)
        self.call_later(self._keep_cursor_in_view)

    def _keep_cursor_in_view(self) -> None:
        if self.size.height and (visible := self.visible_rows) and self.cursor not in visible:
            self.move(max(visible[0], min(visible[-1], self.cursor)) - self.cursor)

    def _row_at(self, index: int) -> DifferingRow | None:
        start, rows = self._held
        return rows[index - start] if start <= index < start + len(rows) else None

    def _moved(self) -> None:
        start = max(0, self.cursor // _PAGE - 1) * _PAGE
        if self.differences and self.rows and start != self._wanted:
            self._wanted = start
            self._reader.read(partial(_read, self.differences, start, self.filter), anew=True)
        self._on_change()

    def _take(self, held: _Held) -> None:
        if self.rows:
            self._held = held
            self._lay_out()
            self._on_change()

    def _fail(self, error: DawnlineError) -> None:
        self.show([], unreadable(error) if self.rows else Text())

    def _lay_out(self) -> None:
        if self.differences and self.size.width:
            result = self.differences.rows
            order = column_order(result, self.filter.column)[self.first_column :]
            self.columns, self.columns_shown = list_columns(
                result, order, self._held.rows, self._row_at, self.size.width - _MARGINS
            )
            self.refresh()
