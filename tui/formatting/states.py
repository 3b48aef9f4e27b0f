"""Defines the sign and the colour of each state of an instance, for the console and for commands."""

from typing import TYPE_CHECKING

from dawnline.core.model.states import SKIP_REASONS, SKIPPED, ShownState, State

if TYPE_CHECKING:
    from rich.text import Text

__all__ = ["SKIP_REASONS", "WORST_FIRST", "badge", "glyph", "style"]

# The worst state is first. colours.py adjusts these colours for white terminals.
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


def glyph(state: ShownState) -> str:
    return _LOOKS[state][0]


def style(state: ShownState) -> str:
    return _LOOKS[state][1]


def badge(state: ShownState) -> "Text":
    """Return the state's sign and word, in its colour."""
    from rich.text import Text  # Most commands import this module but do not need rich.

    return Text.assemble((f"{glyph(state)} {state.value}", style(state)))
