"""What the widgets that draw line by line have in common."""

from itertools import accumulate
from typing import Protocol

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.core.plain_text import inert, one_line

_WRAPPER = Console()
_LEAST_NAME = 12  # cells, beside an id's time


class Movable(Protocol):
    """What the keys for moving act on."""

    @property
    def page_height(self) -> int: ...

    def move(self, rows: int) -> None: ...

    def move_to_edge(self, *, end: bool) -> None: ...


def strip_of(text: Text, widget: Widget) -> Strip:
    """One line of text, on the widget's own colours."""
    whole = Text.assemble(text, end="")  # `render` leaves out the style of a text with no spans
    return Strip(whole.render(widget.app.console)).apply_style(widget.rich_style).simplify()


def fitted(text: Text | str, width: int, *, right: bool = False) -> Text:
    """Cut or padded to exactly `width` cells."""
    text = Text.assemble(one_line(text) if isinstance(text, str) else text)
    text.truncate(width, overflow="ellipsis" if width else "crop")
    text.align("right" if right else "left", width)
    return text


def abridged(name: Text | str, width: int) -> Text:
    """At most `width` cells, cut in the middle: long names often differ only at their ends.

    Of an id, the node's name is cut, and the time is left out only if little else would fit.
    """
    name = Text.assemble(one_line(name) if isinstance(name, str) else name)
    if name.cell_len <= width:
        return name
    if (at := name.plain.rfind("@")) > 0:
        node, time = name[:at], name[at:]
        room = width - time.cell_len
        return abridged(node, room) + time if room >= _LEAST_NAME else abridged(node, width)
    tail = _fitting_count(name.plain[::-1], width * 2 // 5)
    end = name[len(name) - tail :]
    return name[: _fitting_count(name.plain, width - end.cell_len - 1)].append("…" * (width > 0)) + end


def _fitting_count(characters: str, width: int) -> int:
    return sum(cells <= width for cells in accumulate(map(cell_len, characters)))


def centred(message: Text, y: int, width: int, height: int) -> Text:
    """Line `y` of an area that holds only `message`, a little above its middle."""
    lines = message.wrap(_WRAPPER, max(1, width - 4))
    index = y - max(0, (height - len(lines)) * 2 // 5)
    if not 0 <= index < len(lines):
        return Text()
    return Text.assemble(" " * max(0, (width - lines[index].cell_len) // 2), lines[index])


def notice(headline: str, hint: str = "", *, style: str = "bold") -> Text:
    """What stands in place of content that is empty, loading or unreadable."""
    return Text.assemble(
        (one_line(headline), style), "\n\n" if hint else "", (inert(hint, colour=False), "dim")
    )


def unreadable(error: Exception) -> Text:
    return notice("This cannot be shown", str(error), style="bold red")
