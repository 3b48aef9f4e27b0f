"""Applies the readable colours to everything that the console draws."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from dawnline.tui.formatting.colours import readable


class ReadableColours(LineFilter):
    """Replaces the colours that are faint on a white terminal."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text, style and readable(style), control) for text, style, control in segments]
