"""One line of the screen, with a left and a right side."""

from collections.abc import Callable

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.tui.widgets.lines import fitted, strip_of

Sides = tuple[Text, Text]


def first_fitting(room: int, *choices: Text) -> Text:
    """The first of ever shorter ways to say a thing that fits; failing that, the last."""
    return next((choice for choice in choices if choice.cell_len <= room), choices[-1])


class Bar(Widget):
    """`sides` is given the room that there is. The left side is cut short before the right."""

    def __init__(self, sides: Callable[[int], Sides], *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._sides = sides
        self._drawn: Text | None = None

    def update(self) -> None:
        """Redraw, unless that would change nothing."""
        if self._line() != self._drawn:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._drawn = self._line()
        return strip_of(self._drawn, self)

    def _line(self) -> Text:
        room = max(0, self.size.width - 2)
        left, right = self._sides(room)
        gap = "  " if right else ""
        left = fitted(left, max(0, room - right.cell_len - len(gap)))
        return fitted(Text.assemble(" ", left, gap, right), self.size.width)
