"""Defines an action, which is what a key does, and the tabs. The table of all actions is in keymap.py."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

PageType = TypeVar("PageType")

CANCEL_KEYS = ("escape", "ctrl+c")  # These keys leave any prompt or dialog.
KEY_STYLE = "bold cyan"
_KEY_NAMES = {
    "enter": "Enter",
    "escape": "Esc",
    "space": "Space",
    "tab": "Tab",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "home": "Home",
    "end": "End",
}


class KeyScope(Enum):
    """Says where an action applies. The values are the headings in the help and in the manual."""

    INSTANCE = "On an instance, in any screen"
    BASELINES = "Baselines"
    INSTANCES = "Instances"
    WORKFLOWS = "Workflows"
    KEY_PATH = "Key path"
    WHY_LATE = "Why late"
    EVENTS = "Events"
    COMPARISONS = "Comparisons"
    REPORT = "A comparison's report"
    BACKFILLS = "Backfills"
    PAUSES = "Pauses"
    HISTORY = "History"
    GRAPH = "Graph"
    LOG = "Log"
    LOG_SEARCH = "Lines found in the logs"
    FORM = "Forms"
    CONFIRM = "Previews and questions"
    PREVIEW = "Previews"
    MOVING = "Moving"
    EVERYWHERE = "Everywhere"


class Tab(Enum):
    """Names the numbered screens, in the order of their keys."""

    BASELINES = "Baselines"
    INSTANCES = "Instances"
    WORKFLOWS = "Workflows"
    KEY_PATH = "Key path"
    EVENTS = "Events"
    COMPARISONS = "Comparisons"
    BACKFILLS = "Backfills"
    HISTORY = "History"

    @property
    def key(self) -> str:
        return str(list(Tab).index(self) + 1)


@dataclass(frozen=True, slots=True)
class Action(Generic[PageType]):
    """Describes one thing that a user can do, with its keys and the function that does it."""

    scope: KeyScope
    keys: tuple[str, ...]  # Each is the typed character, or Textual's name for a key that has none.
    name: str  # Pages use this name to ask for a hint in the footer.
    label: str
    help: str
    handler: Callable[[PageType], object]  # Its argument is the page that is on top of the stack.
    dangerous: bool = False  # The action changes the project's state, so a read-only console refuses it.

    @property
    def key_names(self) -> list[str]:
        return [key_name(key) for key in self.keys]


def key_name(key: str) -> str:
    """Return the name of a key as the user sees it."""
    return _KEY_NAMES.get(key) or key.replace("ctrl+", "Ctrl+")
