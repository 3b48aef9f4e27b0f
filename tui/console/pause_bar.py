"""Makes the lines of the header that name each pause and each open maintenance window."""

from collections.abc import Sequence

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.model.pauses import Pause
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.content.pause_cells import who_and_end
from dawnline.tui.console.keymap import hint
from dawnline.tui.console.screens.page import ConsoleServices
from dawnline.tui.console.widgets.lines import fit_to_width, shorten_name

_LABEL = Text(" PAUSED ", "bold reverse yellow")
_SEPARATOR = Text(" · ", "dim")
_SCREEN_LINES_PER_LINE = 6  # The pauses take at most a sixth of the screen's height.


def pause_lines(console: ConsoleServices, width: int, height: int) -> list[Text]:
    """Return the lines, or none if nothing is paused. Pauses that find no room are counted."""
    pauses = console.poller.overview.pauses
    if not pauses:
        return []
    can_resume = not console.workspace.read_only and not all(pause.window for pause in pauses)
    key = hint("pauses", "resume" if can_resume else "list")
    scopes = console.pages[-1].scopes
    if KeyScope.PAUSES in scopes or KeyScope.EVERYWHERE not in scopes:
        key = Text(" " * key.cell_len)  # It does not open the list here, but it keeps its room.
    room = width - _LABEL.cell_len - 3
    texts = [_pause_text(console, pause, room - key.cell_len - 2) for pause in pauses]
    most_lines = max(2, height // _SCREEN_LINES_PER_LINE)
    shown = min(len(texts), most_lines * room // min(text.cell_len for text in texts))
    while True:
        rest = [Text(f"and {len(texts) - shown:,} more", "bold")] if shown < len(texts) else []
        lines = _wrapped([*texts[:shown], *rest], room - key.cell_len - 2, room)
        if len(lines) <= most_lines or not shown:
            break
        shown -= 1
    first = Text.assemble(" ", _LABEL, " ", fit_to_width(lines[0], max(0, room - key.cell_len)), key)
    return [first, *(Text.assemble(" " * (_LABEL.cell_len + 2), line) for line in lines[1:])]


def _pause_text(console: ConsoleServices, pause: Pause, room: int) -> Text:
    """Say what is paused, by whom and until when. If room is short, the name is cut."""
    ending = f" {who_and_end(pause, console.zone, console.now)}"
    name = shorten_name(Text(one_line(str(pause.target)), "bold"), max(12, room - len(ending)))
    return Text.assemble(name, ending)


def _wrapped(texts: Sequence[Text], first_room: int, room: int) -> list[Text]:
    """Put the texts side by side, on as few lines as hold them whole."""
    lines = [texts[0]]
    for text in texts[1:]:
        longer = Text.assemble(lines[-1], _SEPARATOR, text)
        if longer.cell_len <= (first_room if len(lines) == 1 else room):
            lines[-1] = longer
        else:
            lines.append(text)
    return lines
