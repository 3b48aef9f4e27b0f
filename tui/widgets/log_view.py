"""Draws the part of a log that is in view. Its place is a byte offset, so the log's size costs nothing."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from rich.cells import chop_cells
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.core.plain_text import inert
from dawnline.core.workspace.logs import Log, LogLine
from dawnline.tui.widgets.lines import centred, notice, strip_of

if TYPE_CHECKING:
    from dawnline.tui.app import Console

_MATCH = "reverse yellow on black"  # black on yellow on any background, and still marked without colour


class _Row(NamedTuple):
    line: LogLine
    part: int  # which of a wrapped line's rows
    text: Text


@lru_cache(maxsize=256)
def _parts(printed: str, width: int | None, sought: str) -> list[Text]:
    text = Text.from_ansi(inert(printed, colour=True))
    text.expand_tabs(8)
    if sought:
        text.highlight_regex(re.compile(re.escape(sought), re.IGNORECASE), _MATCH)
    if width is None or text.cell_len <= width:
        return [text]
    return list(text.divide(_breaks(text.plain, width)))


def _breaks(plain: str, width: int) -> Iterator[int]:
    """After a space, if there is one late in the row."""
    at = 0
    while at + len(row := chop_cells(plain[at : at + width], width)[0]) < len(plain):
        at += row.rfind(" ", len(row) * 2 // 3) + 1 or len(row)
        yield at


class LogView(Widget):
    def __init__(self, on_move: Callable[[], None]) -> None:
        super().__init__()
        self.source: Log | None = None
        self.empty = Text()  # stands in for a log with nothing to show
        self.awaited = False  # whether its file may be yet to appear
        self.following = True
        self.wrapping = True
        self.sought = ""
        self.match: LogLine | None = None  # the line that a search last found
        self._on_move = on_move
        self._fetch: Callable[[], None] | None = None
        self._is_fetching = False
        self._top = (0, 0)  # the start of a line, and a part of it
        self._left = 0
        self._restarts = 0
        self._rows: list[_Row] = []

    @property
    def page_height(self) -> int:
        return max(1, self.size.height)

    @property
    def span(self) -> tuple[int, int]:
        """The bytes in view."""
        return (self._rows[0].line.start, self._rows[-1].line.end) if self._rows else (0, 0)

    def open(self, log: Log | None) -> None:
        if self.source:
            self.source.close()
        self.source, self._restarts = log, -1
        self.redraw()

    def turn_to(
        self,
        path: Path | None,
        empty: Text,
        *,
        awaited: bool = False,
        fetch: Callable[[], None] | None = None,
    ) -> None:
        """Keeps its place if that log is already open. `fetch` brings one from another machine up to date."""
        self.empty, self.awaited, self._fetch = empty, awaited, fetch
        if path != (self.source.path if self.source else None):
            self.open(Log(path) if path else None)
        self.poll()
        self.refresh()

    def poll(self) -> None:
        if self._fetch and not self._is_fetching:
            self._is_fetching = True
            # The banner says when the database cannot be reached.
            cast("Console", self.app).background.run(self._fetch, self._fetched, self._fetched)
        self._catch_up()

    def _fetched(self, _: object) -> None:
        self._is_fetching = False
        if self.is_attached:
            self._catch_up()

    def _catch_up(self) -> None:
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
                self._go(earlier[-1])
        elif later := list(islice(self._rows_from(*self._top), rows + self.page_height + 1)):
            self.following = len(later) <= rows + self.page_height
            self._go(later[min(rows, len(later) - 1)])

    def move_to_edge(self, *, end: bool) -> None:
        self.following, self._top, self.match = end, (0, 0), None
        self.redraw()

    def pan(self, direction: int) -> None:
        widest = max((row.text.cell_len for row in self._rows), default=0)
        self._left = max(0, min(self._left + direction * (self._width // 2), widest - self._width))
        self.redraw()

    def toggle_wrap(self) -> None:
        self.wrapping, self._left, self._top = not self.wrapping, 0, (self._top[0], 0)
        self.redraw()

    def reveal(self, offset: int) -> None:
        """Bring the match at `offset` into view, with some lines before it."""
        self.match = self.source.line_before(offset + 1) if self.source else None
        if self.match is None:
            return
        whole = _parts(self.match.text, None, "")[0].plain
        before = whole[: max(0, whole.lower().find(self.sought.lower()))]
        column = Text(before).cell_len
        part = sum(at <= len(before) for at in _breaks(whole, self._width)) if self.wrapping and whole else 0
        self.following = False
        self._top = (self.match.start, part)
        self._left = 0 if self.wrapping or column < self._width * 0.8 else column - self._width // 2
        self.move(-max(1, self.page_height // 3))
        self.redraw()

    def redraw(self) -> None:
        """Read again what is in view."""
        if self.source and self.source.restarts != self._restarts:
            self._restarts, self.following, self.match = self.source.restarts, True, None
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
            line = Text() if self._rows else centred(self._stand_in(), y, width, self.size.height)
            return strip_of(line, self).adjust_cell_length(width, self.rich_style)
        row = self._rows[y]
        found = self.match is not None and row.line.start == self.match.start
        more = row.text.cell_len > self._left + self._width
        return Strip.join(
            [
                strip_of(Text("▌", "yellow") if found else Text("‹" if self._left else " ", "dim"), self),
                strip_of(row.text, self).crop_extend(self._left, self._left + self._width, self.rich_style),
                strip_of(Text("›" if more else " ", "dim"), self),
            ]
        ).simplify()

    @property
    def _width(self) -> int:
        return max(8, self.size.width - 2)

    def _stand_in(self) -> Text:
        error = self.source.error if self.source else None
        if self._fetch and isinstance(error, FileNotFoundError):
            return notice("Fetching…", style="dim")
        if error is None or (self.awaited and isinstance(error, FileNotFoundError)):
            return self.empty
        return notice("The log cannot be read", f"{error.strerror}: {error.filename}", style="bold red")

    def _go(self, row: _Row) -> None:
        self._top = (row.line.start, row.part)
        self.redraw()

    def _rows_of(self, line: LogLine) -> list[_Row]:
        parts = _parts(line.text, self._width if self.wrapping else None, self.sought)
        return [_Row(line, part, text) for part, text in enumerate(parts)]

    def _rows_from(self, start: int, part: int) -> Iterator[_Row]:
        while self.source and (line := self.source.line_from(start)):
            yield from self._rows_of(line)[part:]
            start, part = line.end, 0

    def _rows_before(self, start: int, part: int) -> Iterator[_Row]:
        """Nearest first."""
        if part and self.source and (line := self.source.line_from(start)):
            yield from reversed(self._rows_of(line)[:part])
        while self.source and (line := self.source.line_before(start)):
            yield from reversed(self._rows_of(line))
            start = line.start
