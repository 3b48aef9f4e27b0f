"""Draws the visible part of a log. The position is a byte offset, so the log can have any size."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rich.cells import chop_cells
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.core.common.plain_text import terminal_safe
from dawnline.core.workspace.logs import Log, LogLine
from dawnline.tui.console.background import ReaderOwner
from dawnline.tui.console.widgets.lines import centred_line, notice, to_strip

_MATCH_STYLE = "reverse yellow on black"  # This is black on yellow, and is still visible without colour.


class _ScreenRow(NamedTuple):
    line: LogLine
    part: int  # the index of this row within a wrapped line
    text: Text


@lru_cache(maxsize=256)
def _wrap_line(printed: str, width: int | None, search_text: str) -> list[Text]:
    """Return the screen rows of one log line, with the search text highlighted."""
    text = Text.from_ansi(terminal_safe(printed, colour=True))
    text.expand_tabs(8)
    if search_text:
        text.highlight_regex(re.compile(re.escape(search_text), re.IGNORECASE), _MATCH_STYLE)
    if width is None or text.cell_len <= width:
        return [text]
    return list(text.divide(_wrap_offsets(text.plain, width)))


def _wrap_offsets(plain: str, width: int) -> Iterator[int]:
    """Yield the offsets at which a line wraps. It wraps after a space in a row's last third, if any."""
    at = 0
    while True:
        row = chop_cells(plain[at : at + width], width)[0]
        if at + len(row) >= len(plain):
            return
        space = row.rfind(" ", len(row) * 2 // 3)
        at += space + 1 if space >= 0 else len(row)
        yield at


class LogView(Widget):
    """Shows a log, and follows its end until the user scrolls up."""

    def __init__(self, owner: ReaderOwner, on_move: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self._owner = owner
        self.source: Log | None = None
        self.empty = Text()  # This is shown if the log has no lines.
        self.may_appear = False  # whether the file may not exist yet
        self.following = True
        self.wrapping = True
        self.search_text = ""
        self.match: LogLine | None = None  # the line that a search last found
        self._on_move = on_move
        self._fetch: Callable[[], None] | None = None
        self._is_fetching = False
        self._top = (0, 0)  # the offset of the top line, and the index of its first visible row
        self._left = 0  # how many cells the view is scrolled to the right
        self._restarts = 0  # the last seen value of `Log.restarts`, which rises if the file is replaced
        self._rows: list[_ScreenRow] = []

    @property
    def page_height(self) -> int:
        return max(1, self.size.height)

    @property
    def span(self) -> tuple[int, int]:
        """Return the offsets at which the visible part starts and ends."""
        return (self._rows[0].line.start, self._rows[-1].line.end) if self._rows else (0, 0)

    def open(self, log: Log | None) -> None:
        if self.source:
            self.source.close()
        self.source = log
        self._restarts = -1  # This makes `redraw` go to the end of the new log.
        self.redraw()

    def switch_to(
        self,
        path: Path | None,
        empty: Text,
        *,
        may_appear: bool = False,
        fetch: Callable[[], None] | None = None,
    ) -> None:
        """Show the log at `path`, and keep the position if that log is already open.

        `fetch` updates the local copy of a log that is on another machine.
        """
        self.empty = empty
        self.may_appear = may_appear
        self._fetch = fetch
        if path != (self.source.path if self.source else None):
            self.open(Log(path) if path else None)
        self.poll()
        self.refresh()

    def poll(self) -> None:
        """Fetch the new part of a remote log, and redraw if the log has changed."""
        if self._fetch and not self._is_fetching:
            self._is_fetching = True
            # The banner says when the database cannot be reached.
            self._owner.background.run(self._fetch, self._fetched, self._fetched)
        self._redraw_if_grown()

    def _fetched(self, _: object) -> None:
        self._is_fetching = False
        if self.is_attached:
            self._redraw_if_grown()

    def _redraw_if_grown(self) -> None:
        if self.source and self.source.poll():
            self.redraw()

    def on_unmount(self) -> None:
        if self.source:
            self.source.close()

    def on_resize(self) -> None:
        self.redraw()

    def move(self, rows: int) -> None:
        if rows < 0:
            earlier = list(islice(self._rows_before(*self._top), -rows))
            if earlier:
                self.following = False
                self._scroll_to_row(earlier[-1])
        elif later := list(islice(self._rows_from(*self._top), rows + self.page_height + 1)):
            self.following = len(later) <= rows + self.page_height
            self._scroll_to_row(later[min(rows, len(later) - 1)])

    def move_to_edge(self, *, end: bool) -> None:
        self.following = end
        self._top = (0, 0)
        self.match = None
        self.redraw()

    def pan(self, direction: int) -> None:
        widest = max((row.text.cell_len for row in self._rows), default=0)
        self._left = max(0, min(self._left + direction * (self._width // 2), widest - self._width))
        self.redraw()

    def toggle_wrap(self) -> None:
        self.wrapping = not self.wrapping
        self._left = 0
        self._top = (self._top[0], 0)
        self.redraw()

    def reveal(self, offset: int) -> None:
        """Bring the match at `offset` into view, with some lines before it."""
        self.match = self.source.line_before(offset + 1) if self.source else None
        if self.match is None:
            return
        line = _wrap_line(self.match.text, None, "")[0].plain
        before_match = line[: max(0, line.lower().find(self.search_text.lower()))]
        column = Text(before_match).cell_len
        part = (
            sum(at <= len(before_match) for at in _wrap_offsets(line, self._width))
            if self.wrapping and line
            else 0
        )
        self.following = False
        self._top = (self.match.start, part)
        self._left = 0 if self.wrapping or column < self._width * 0.8 else column - self._width // 2
        self.move(-max(1, self.page_height // 3))
        self.redraw()

    def redraw(self) -> None:
        """Read the visible lines again, and draw them."""
        if self.source and self.source.restarts != self._restarts:
            self._restarts = self.source.restarts
            self.following = True
            self.match = None
        rows = [] if self.following else list(islice(self._rows_from(*self._top), self.page_height))
        if len(rows) < self.page_height:
            end = self.source.size if self.source else 0
            rows = list(islice(self._rows_before(end, 0), self.page_height))[::-1]
        self._rows = rows
        self._top = (rows[0].line.start, rows[0].part) if rows else (0, 0)
        self.refresh()
        self._on_move()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if y >= len(self._rows):
            line = Text() if self._rows else centred_line(self._placeholder(), y, width, self.size.height)
            return to_strip(line, self).adjust_cell_length(width, self.rich_style)
        row = self._rows[y]
        is_match = self.match is not None and row.line.start == self.match.start
        is_cut = row.text.cell_len > self._left + self._width
        return Strip.join(
            [
                to_strip(Text("▌", "yellow") if is_match else Text("‹" if self._left else " ", "dim"), self),
                to_strip(row.text, self).crop_extend(self._left, self._left + self._width, self.rich_style),
                to_strip(Text("›" if is_cut else " ", "dim"), self),
            ]
        ).simplify()

    @property
    def _width(self) -> int:
        return max(8, self.size.width - 2)

    def _placeholder(self) -> Text:
        """Return the message to show when there are no lines."""
        error = self.source.error if self.source else None
        if self._fetch and isinstance(error, FileNotFoundError):
            return notice("Fetching…", style="dim")
        if error is None or (self.may_appear and isinstance(error, FileNotFoundError)):
            return self.empty
        return notice("The log cannot be read", f"{error.strerror}: {error.filename}", style="bold red")

    def _scroll_to_row(self, row: _ScreenRow) -> None:
        self._top = (row.line.start, row.part)
        self.redraw()

    def _rows_of(self, line: LogLine) -> list[_ScreenRow]:
        parts = _wrap_line(line.text, self._width if self.wrapping else None, self.search_text)
        return [_ScreenRow(line, part, text) for part, text in enumerate(parts)]

    def _rows_from(self, start: int, part: int) -> Iterator[_ScreenRow]:
        while self.source and (line := self.source.line_from(start)):
            yield from self._rows_of(line)[part:]
            start = line.end
            part = 0

    def _rows_before(self, start: int, part: int) -> Iterator[_ScreenRow]:
        """Yield the rows before a position, the nearest first."""
        if part and self.source and (line := self.source.line_from(start)):
            yield from reversed(self._rows_of(line)[:part])
        while self.source and (line := self.source.line_before(start)):
            yield from reversed(self._rows_of(line))
            start = line.start
