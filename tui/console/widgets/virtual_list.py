"""Provides the list widget of every table and tree. It draws only the visible rows, so it can be long."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from dawnline.tui.console.widgets.lines import centred_line, fit_to_width, notice, shorten_name, to_strip
from dawnline.tui.console.widgets.scroller import Scroller

Row = TypeVar("Row")
_GAP = 2  # the cells between two columns
_MARGINS = 2  # one cell at each end of a row


@dataclass(frozen=True, slots=True)
class Column(Generic[Row]):
    """Describes one column of a VirtualList."""

    title: str
    cell: Callable[[Row], Text | str]
    width: int  # the minimum width
    grow: int = 0  # It takes up to this many more cells if they are free. Earlier columns grow first.
    drop: int = 0  # If space is short, the column with the highest number is hidden first. 0 always stays.
    right: bool = False  # whether the text is aligned to the right
    holds_cursor: bool = False  # Only this cell is highlighted, so the rest of the row keeps its colours.
    is_name: bool = False  # A long value is cut in the middle instead of at the end.


def fitted_column(
    title: str,
    cell: Callable[[Row], Text | str],
    *,
    rows: Sequence[Row],
    least: int | None = None,
    drop: int = 0,
    holds_cursor: bool = False,
    is_name: bool = False,
) -> Column[Row]:
    """Return a column as wide as its widest cell, which can shrink to `least` if space is short.

    This measures every row, so use it only for short lists.
    """
    widest = max([len(title), *(Text.assemble(cell(row)).cell_len for row in rows)])
    width = min(widest, least or widest)
    return Column(title, cell, width, widest - width, drop, holds_cursor=holds_cursor, is_name=is_name)


def lay_out(columns: Sequence[Column[Row]], room: int) -> list[tuple[Column[Row], int]]:
    """Return the columns that fit in `room` cells, each with its width."""
    kept = list(columns)

    def spare() -> int:
        return room - sum(column.width for column in kept) - _GAP * (len(kept) - 1)

    while spare() < 0 and any(column.drop for column in kept):
        kept.remove(max(kept, key=lambda column: column.drop))
    free = spare()
    widths = []
    for column in kept:
        # If space is short, `free` is negative, and a column that can grow shrinks, down to one cell.
        extra = max(min(column.grow, free), 1 - column.width) if column.grow else 0
        widths.append((column, column.width + extra))
        free -= extra
    return widths


class VirtualList(Scroller, Generic[Row]):
    """Shows rows in columns. The user can mark several rows for one operation.

    `identity` returns a stable key for a row, so the cursor and the marks follow rows that move.
    """

    shows_cursor = True

    def __init__(
        self,
        columns: Sequence[Column[Row]],
        identity: Callable[[Row], Hashable],
        *,
        headed: bool = True,
        on_select: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__()
        self.columns = columns
        # This returns a text for a row that ignores the columns, or None. It gets the row and the width.
        self.whole_line: Callable[[Row, int], Text | None] = lambda row, room: None
        self.all_rows: Sequence[Row] = ()
        self.rows: Sequence[Row] = ()  # those that pass the filter
        self.cursor = 0
        self.marks: set[Hashable] = set()
        self._identity = identity
        self._heading = 1 if headed else 0
        self._on_select = on_select
        self.empty = notice("Loading…", style="dim")
        self._passes: Callable[[Row], bool] | None = None
        self._empty_without_filter = self.empty
        self._no_match = Text()

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def marked(self) -> list[Row]:
        return [row for row in self.rows if self._identity(row) in self.marks] if self.marks else []

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - self._heading)

    @property
    def visible_rows(self) -> Sequence[Row]:
        return self.rows[self.scroll_offset.y : self.scroll_offset.y + self.page_height]

    def show(self, rows: Sequence[Row], empty: Text | None = None, *, from_top: bool = False) -> None:
        """Replace the rows. If there are none, show the message `empty`."""
        old_row = self.selected
        screen_line = self.cursor - self.scroll_offset.y
        self.all_rows = rows
        self.empty = self._empty_without_filter = empty or Text()
        if self._passes and rows:
            rows = list(filter(self._passes, rows))
            self.empty = self._no_match
        self.rows = rows
        self.virtual_size = Size(0, len(rows) + self._heading)
        self.marks = set(map(self._identity, self.marked))  # Rows that have gone lose their marks.
        found = 0 if old_row is None or from_top else self._index_of(self._identity(old_row))
        cursor = self.cursor if found is None else found
        if self.scroll_offset.y:  # Keep the selected row on the same line of the screen.
            self.scroll_to_line(cursor - screen_line)
        self._put_cursor(cursor)

    def set_filter(self, passes: Callable[[Row], bool] | None, no_match: Text) -> None:
        """Show only the rows that pass, now and after each `show`. None shows all rows."""
        self._passes = passes
        self._no_match = no_match
        if self.all_rows:
            self.show(self.all_rows, self._empty_without_filter)

    def text_of(self, row: Row) -> str:
        """Return the text in which a filter looks for words."""
        return " ".join(str(column.cell(row)) for column in self.columns)

    def select(self, identity: Hashable) -> bool:
        """Move the cursor to the row with this identity, and return whether that row exists."""
        index = self._index_of(identity)
        if index is not None:
            self._put_cursor(index)
        return index is not None

    def toggle_mark(self) -> None:
        if self.selected is not None:
            self.marks ^= {self._identity(self.selected)}
            self.refresh()

    def toggle_marks(self, may_mark: Callable[[Row], object]) -> None:
        """Mark all the rows that may be marked. If they all are marked already, clear the marks."""
        wanted = {self._identity(row) for row in self.rows if may_mark(row)}
        self.marks = set() if wanted == self.marks else wanted
        self._put_cursor(self.cursor)

    def clear_marks(self) -> None:
        self.marks = set()
        self._put_cursor(self.cursor)

    def move(self, rows: int) -> None:
        self._move_to(self.cursor + rows)

    def move_to_edge(self, *, end: bool) -> None:
        self._move_to(len(self.rows) if end else 0)

    def on_resize(self) -> None:
        self._reveal_cursor()

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        index = self.scroll_offset.y + y - self._heading
        if not self.rows:
            line = centred_line(self.empty, y, width, self.size.height)
        elif not self.columns:  # They may depend on the width, which is known only after the first draw.
            line = Text()
        elif y < self._heading:
            line = self._line(" ", lambda column: column.title, width)
            line.stylize("dim")
        elif index < len(self.rows):
            row = self.rows[index]
            mark = "*" if self._identity(row) in self.marks else " "
            has_cursor = index == self.cursor and self.shows_cursor
            if text := self.whole_line(row, width - _MARGINS):
                line = fit_to_width(Text.assemble(mark, text), width)
            else:
                line = self._line(mark, lambda column: column.cell(row), width, has_cursor=has_cursor)
            # Use reverse video, because no background colour suits every terminal.
            if has_cursor and not any(column.holds_cursor for column in self.columns):
                line = Text(line.plain, "reverse bold")
        else:
            line = Text()
        return to_strip(fit_to_width(line, width), self)

    def _line(
        self, mark: str, cell: Callable[[Column[Row]], Text | str], width: int, *, has_cursor: bool = False
    ) -> Text:
        line = Text(mark)
        highlight = None
        for column, column_width in lay_out(self.columns, width - _MARGINS):
            value = cell(column)
            text = fit_to_width(
                shorten_name(value, column_width) if column.is_name else value,
                column_width,
                right=column.right,
            )
            if has_cursor and column.holds_cursor:
                text = Text(text.plain)
                highlight = (len(line) - 1, len(line) + len(text) + 1)
            line.append_text(text).append(" " * _GAP)
        if highlight:
            line.stylize("reverse bold", *highlight)
        line.right_crop(_GAP)
        return fit_to_width(line, width)

    def _index_of(self, identity: Hashable) -> int | None:
        if self.cursor < len(self.rows) and self._identity(self.rows[self.cursor]) == identity:
            return self.cursor
        return next((index for index, row in enumerate(self.rows) if self._identity(row) == identity), None)

    def _put_cursor(self, index: int) -> None:
        """Move the cursor, and redraw the whole list."""
        self.refresh()
        self._move_to(index)

    def _move_to(self, index: int) -> None:
        """Move the cursor. Only two lines are redrawn, unless the list scrolls."""
        before = self.cursor
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self._reveal_cursor()
        for row in (before, self.cursor):
            self.refresh_line(self._line_of(row))
        self._on_select()

    def _line_of(self, index: int) -> int:
        """Return the line of the widget on which a row is drawn, counted from the top of the heading."""
        return index + self._heading

    def _reveal_cursor(self) -> None:
        if self.size.height:
            top = min(self.cursor, max(self.scroll_offset.y, self.cursor - self.page_height + 1))
            self.scroll_to_line(top)
