"""Defines the sign and the colour of each state of an instance, for the console and for commands."""

from typing import TYPE_CHECKING

from dawnline.core.model.states import SKIP_REASONS, SKIPPED, ShownState, State

if TYPE_CHECKING:
    from rich.text import Text

    from dawnline.core.workspace.views import AttemptView, InstanceView

__all__ = ["SKIP_REASONS", "WARNING_LOOK", "WORST_FIRST", "badge", "badge_of", "glyph", "look_of", "style"]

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
WARNING_LOOK = ("!", "yellow")  # for a success with a warning


def glyph(state: ShownState) -> str:
    return _LOOKS[state][0]


def style(state: ShownState) -> str:
    return _LOOKS[state][1]


def look_of(view: "InstanceView | AttemptView") -> tuple[str, str]:
    """Return the sign and the colour of an instance or an attempt."""
    return WARNING_LOOK if view.has_warning else _LOOKS[view.shown_state]


def badge_of(view: "InstanceView | AttemptView") -> "Text":
    """Return the badge of an instance or an attempt. Unlike a state alone, these may have a warning."""
    from rich.text import Text

    sign, colour = look_of(view)
    return Text.assemble((f"{sign} {view.shown_state.value}", colour))


def badge(state: ShownState) -> "Text":
    """Return the state's sign and word, in its colour."""
    from rich.text import Text  # Most commands import this module but do not need rich.

    return Text.assemble((f"{glyph(state)} {state.value}", style(state)))


def shown_reason(state: State, reason: str | None) -> str:
    """Return the stored reason. It must not say `killed` while the task may still be running."""
    if reason and state is State.KILLING and reason.startswith("killed by"):
        return f"being {reason}"
    return reason or ""
