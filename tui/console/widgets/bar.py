"""Provides StatusBar: one line of the screen with a text on the left and a text on the right."""

from collections.abc import Callable

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.tui.console.widgets.lines import fit_to_width, to_strip

Sides = tuple[Text, Text]  # the left text and the right text


def first_fitting(room: int, *choices: Text) -> Text:
    """Return the first choice that fits in `room` cells. If none fits, return the last."""
    return next((choice for choice in choices if choice.cell_len <= room), choices[-1])


class StatusBar(Widget):
    """Draws the two texts that `sides` returns for the available width. The left one is cut first."""

    def __init__(self, sides: Callable[[int], Sides], *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._sides = sides
        self._drawn: Text | None = None

    def update(self) -> None:
        """Redraw the line if it has changed."""
        if self._line() != self._drawn:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._drawn = self._line()
        return to_strip(self._drawn, self)

    def _line(self) -> Text:
        room = max(0, self.size.width - 2)
        left, right = self._sides(room)
        gap = "  " if right else ""
        left = fit_to_width(left, max(0, room - right.cell_len - len(gap)))
        return fit_to_width(Text.assemble(" ", left, gap, right), self.size.width)
