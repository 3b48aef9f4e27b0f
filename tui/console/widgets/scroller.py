"""Provides the base class of the widgets that scroll."""

from typing import Any

from rich.segment import Segment, Segments
from rich.style import Style
from textual.scroll_view import ScrollView
from textual.scrollbar import ScrollBarRender

_DIM = Style(dim=True)


class _ThinBar(ScrollBarRender):
    """Draws a scrollbar with a character instead of a colour.

    It is then visible on any terminal, and does not look like the lines of the chart.
    """

    fixed_lines = 0  # the number of lines at the top that do not scroll

    @classmethod
    def render_bar(  # type: ignore[override]
        cls, size: int, virtual_size: float, window_size: float, position: float, **_: Any
    ) -> Segments:
        room = size - cls.fixed_lines
        length = max(
            1, round(room * (window_size - cls.fixed_lines) / max(1, virtual_size - cls.fixed_lines))
        )
        top = cls.fixed_lines + round((room - length) * position / max(1, virtual_size - window_size))
        return Segments([Segment("▐" if top <= y < top + length else " ", _DIM) for y in range(size)], True)


class _BarUnderHeading(_ThinBar):
    fixed_lines = 1


class Scroller(ScrollView, can_focus=False, inherit_bindings=False):
    """Scrolls its content. It never has the focus, and gets its keys from its page."""

    _heading = 0  # the number of heading lines, which do not scroll

    def on_mount(self) -> None:
        self.vertical_scrollbar.renderer = _BarUnderHeading if self._heading == 1 else _ThinBar  # type: ignore[misc]

    def scroll_to_line(self, line: int) -> None:
        """Scroll so that `line` is the first visible line."""
        self.scroll_to(y=line, animate=False, force=True, immediate=True)
