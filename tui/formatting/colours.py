"""Makes colours readable on both dark and white terminals, for the console and for commands.

Styles use the plain names of the terminal's own colours. A terminal's yellow and cyan are faint on white,
so the console and the commands pass every style through `readable` just before they draw it.
"""

from functools import lru_cache

from rich.color import Color
from rich.style import Style

# These two of the 256 standard colours have a contrast of more than 3 to 1 against both black and white.
_REPLACEMENTS = {
    Color.parse("yellow").number: Style(color="color(136)"),
    Color.parse("cyan").number: Style(color="color(31)"),
}


@lru_cache(1024)
def readable(style: Style) -> Style:
    """Return the style, with a darker shade in place of yellow or cyan."""
    if style.color and style.color.number in _REPLACEMENTS:
        return style + _REPLACEMENTS[style.color.number]
    return style
