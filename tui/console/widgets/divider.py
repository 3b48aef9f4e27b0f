"""Provides a horizontal line that can carry a few words."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.tui.console.widgets.lines import fit_to_width, to_strip


class Divider(Widget):
    """Draws a line across the screen, with optional words at its left end."""

    def __init__(self) -> None:
        super().__init__()
        self.words = Text()

    def show(self, words: Text) -> None:
        if words != self.words or words.style != self.words.style:
            self.words = words
            self.refresh()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        words = Text.assemble(" ", self.words, " ") if self.words else Text()
        line = Text.assemble(words, ("─" * (width - words.cell_len), "dim"))
        return to_strip(fit_to_width(line, width), self)
