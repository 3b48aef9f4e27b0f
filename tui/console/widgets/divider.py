"""Provides a horizontal line that can carry a few words."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.tui.console.widgets.lines import fit_to_width, to_strip


class Divider(Widget):
    """Draws a line across the screen, with optional words at each end."""

    def __init__(self) -> None:
        super().__init__()
        self.words = Text()
        self._right = Text()

    def show(self, words: Text, right: Text | None = None) -> None:
        right = right or Text()
        if words != self.words or words.style != self.words.style or right != self._right:
            self.words = words
            self._right = right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        words = Text.assemble(" ", self.words, " ") if self.words else Text()
        right = Text.assemble(" ", self._right, " ") if self._right else Text()
        room = max(0, width - right.cell_len)
        line = Text.assemble(words, ("─" * (room - words.cell_len), "dim"))
        line = Text.assemble(fit_to_width(line, room), right)
        return to_strip(fit_to_width(line, width), self)
