"""How a state looks, in the console and in commands: a glyph and a word as well as a colour."""

from typing import TYPE_CHECKING

from dawnline.core.dispatch.states import SKIPPED, DryRun, ShownState, State

if TYPE_CHECKING:
    from rich.text import Text

# Worst first. The colours are the terminal's own, so they suit its background.
# Yellow is faint on white, so it is kept for states, marks and bars; a caveat in words is magenta.
_LOOKS: dict[ShownState, tuple[str, str]] = {
    State.FAILED: ("✗", "bold red"),
    State.LOST: ("?", "bold red"),
    State.KILLED: ("■", "magenta"),
    State.KILLING: ("□", "magenta"),
    State.RUNNING: ("▶", "cyan"),
    State.QUEUED: ("○", "yellow"),
    State.WAITING: ("·", "dim"),
    State.SUCCEEDED: ("✓", "green"),
    SKIPPED: ("»", "dim"),
}
WORST_FIRST = tuple(_LOOKS)
SKIP_REASONS = {
    DryRun.CALENDAR: "its schedule or calendar leaves this day out",
    DryRun.BEFORE_DEPLOY: "it falls before the node was deployed",
    DryRun.CATCHUP: "it was missed during downtime",
}


def glyph(state: ShownState) -> str:
    return _LOOKS[state][0]


def style(state: ShownState) -> str:
    return _LOOKS[state][1]


def badge(state: ShownState) -> "Text":
    """The glyph and the word, in the colour."""
    from rich.text import Text  # commands import this module, and most have no need of rich

    return Text.assemble((f"{glyph(state)} {state.value}", style(state)))
