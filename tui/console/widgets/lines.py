"""Fits text into lines, for the widgets that draw one line at a time."""

import re
from itertools import accumulate
from typing import Protocol

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.core.common.plain_text import one_line, terminal_safe

_WRAP_CONSOLE = Console()
_MIN_NAME_WIDTH = 12  # An id keeps its time only if this many cells are left for the node's name.
_ID = re.compile(r"[^@]+(?P<time>@(?:run\b|\d{4}-)[^\[]*)(?P<item>\[.*)?")


class Movable(Protocol):
    """Describes a widget that the movement keys can act on."""

    @property
    def page_height(self) -> int: ...

    def move(self, rows: int) -> None: ...

    def move_to_edge(self, *, end: bool) -> None: ...


def to_strip(text: Text, widget: Widget) -> Strip:
    """Render one line of text with the widget's own colours."""
    whole = Text.assemble(text, end="")  # `render` leaves out the style of a text with no spans
    return Strip(whole.render(widget.app.console)).apply_style(widget.rich_style).simplify()


def fit_to_width(text: Text | str, width: int, *, right: bool = False) -> Text:
    """Return the text, cut or padded to exactly `width` cells."""
    text = Text.assemble(one_line(text) if isinstance(text, str) else text)
    text.truncate(width, overflow="ellipsis" if width else "crop")
    text.align("right" if right else "left", width)
    return text


def shorten_name(name: Text | str, width: int) -> Text:
    """Return a name in at most `width` cells.

    The name is cut in the middle, because long names often differ only at their ends. In an instance's id,
    the node's name is cut. The time is left out only if very little of the name would fit. An item's value
    matters more than the time, so the time goes first.
    """
    name = Text.assemble(one_line(name) if isinstance(name, str) else name)
    if name.cell_len <= width:
        return name
    parts = _ID.fullmatch(name.plain)
    if parts and parts["item"]:
        return _cut_middle(name[: parts.start("time")] + name[parts.start("item") :], width)
    if parts:
        node = name[: parts.start("time")]
        time = name[parts.start("time") :]
        room = width - time.cell_len
        return shorten_name(node, room) + time if room >= _MIN_NAME_WIDTH else shorten_name(node, width)
    return _cut_middle(name, width)


def _cut_middle(name: Text, width: int) -> Text:
    if name.cell_len <= width:
        return name
    end_length = _fitting_count(name.plain[::-1], width * 2 // 5)
    end = name[len(name) - end_length :]
    start = name[: _fitting_count(name.plain, width - end.cell_len - 1)]
    return start.append("…" if width > 0 else "") + end


def _fitting_count(characters: str, width: int) -> int:
    """Return how many of the first characters fit in `width` cells."""
    return sum(cells <= width for cells in accumulate(map(cell_len, characters)))


def centred_line(message: Text, y: int, width: int, height: int) -> Text:
    """Return line `y` of an area that shows only `message`, a little above its middle."""
    lines = message.wrap(_WRAP_CONSOLE, max(1, width - 4))
    index = y - max(0, (height - len(lines)) * 2 // 5)
    if not 0 <= index < len(lines):
        return Text()
    return Text.assemble(" " * max(0, (width - lines[index].cell_len) // 2), lines[index])


def notice(headline: str, hint: str = "", *, style: str = "bold") -> Text:
    """Return a message to show in place of content that is empty, loading or unreadable."""
    return Text.assemble(
        (one_line(headline), style), "\n\n" if hint else "", (terminal_safe(hint, colour=False), "dim")
    )


def error_notice(error: Exception) -> Text:
    return notice("This cannot be shown", str(error), style="bold red")
