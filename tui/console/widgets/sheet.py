"""Provides Sheet, a scrolling area that wraps its text, and helpers that build its content."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from dawnline.core.common.plain_text import terminal_safe
from dawnline.tui.console.widgets.scroller import Scroller

Fact = tuple[str, Text | str | None]  # a label and its value


def inert_text(text: str, style: str = "") -> Text:
    """Return a user's text with its control characters made harmless."""
    return Text.assemble((terminal_safe(text, colour=False), style))


def facts(pairs: Iterable[Fact], *, label_width: int = 10, wrap: bool = True) -> Table:
    """Return a table of labels and values. Facts without a value are left out."""
    table = Table.grid(padding=(0, 1), expand=not wrap)
    table.add_column(style="dim", width=label_width, no_wrap=True)
    table.add_column(overflow="fold" if wrap else "ellipsis", no_wrap=not wrap, ratio=1)
    for label, value in pairs:
        if value:
            table.add_row(Text(label), inert_text(value) if isinstance(value, str) else value)
    return table


def section(heading: str, content: RenderableType) -> RenderableType:
    return Group(Text(), Text(heading, "bold"), content)


class Sheet(Scroller):
    """Shows any Rich content. With the CSS class `snug`, it is only as tall as its content."""

    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._content: RenderableType = Text()
        self._strips: list[Strip] = []

    @property
    def page_height(self) -> int:
        return self.size.height

    def show(self, content: RenderableType) -> None:
        self._content = content
        self._wrap()

    def move(self, rows: int) -> None:
        self.scroll_to_line(self.scroll_offset.y + rows)

    def move_to_edge(self, *, end: bool) -> None:
        self.scroll_to_line(len(self._strips) if end else 0)

    def on_resize(self) -> None:
        self._wrap()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        strip = self._strips[index] if index < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style).simplify()

    def _wrap(self) -> None:
        if self.size.width < 2:
            return
        console = self.app.console
        options = console.options.update(width=self.size.width - 1, height=None)  # 1 for the scrollbar
        self._strips = [Strip(line) for line in console.render_lines(self._content, options, pad=False)]
        self.virtual_size = Size(0, len(self._strips))
        if self.has_class("snug"):
            self.styles.height = max(1, len(self._strips))
        self.refresh()
