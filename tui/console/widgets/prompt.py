"""Provides the line in which the user types text, such as a filter, a search or a message."""

from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Region
from textual.widgets import Input, Static

from dawnline.core.common.plain_text import one_line

_EDITING_KEYS: dict[str, Callable[[Input], None]] = {
    "left": Input.action_cursor_left,
    "right": Input.action_cursor_right,
    "ctrl+left": Input.action_cursor_left_word,
    "ctrl+right": Input.action_cursor_right_word,
    "home": Input.action_home,
    "ctrl+a": Input.action_home,
    "end": Input.action_end,
    "ctrl+e": Input.action_end,
    "backspace": Input.action_delete_left,
    "delete": Input.action_delete_right,
    "ctrl+w": Input.action_delete_left_word,
    "ctrl+u": Input.action_delete_left_all,
    "ctrl+k": Input.action_delete_right_all,
}


class LineInput(Input, can_focus=False):
    """Adapts Textual's Input so that it shows its cursor without taking the focus."""

    def __init__(self, text: str, hint: str) -> None:
        super().__init__(text, placeholder=f" {hint}", compact=True)
        self.cursor_blink = False
        self.disable_messages(Input.Changed)
        self.show_cursor(True)

    def show_cursor(self, visible: bool) -> None:
        self.has_focus = visible

    def on_resize(self) -> None:
        """Scroll to the cursor, because text may have been typed before the width was known."""
        column = cell_len(self.value[: self.cursor_position])
        self.scroll_to_region(Region(column, 0, 1, 1), force=True, animate=False)


class Prompt(Horizontal):
    """Shows a label and a line of text that the user edits.

    The app calls `edit` for each key, even before the prompt is on the screen. So no key of a burst is lost.
    """

    def __init__(
        self,
        label: str,
        hint: str,
        text: str = "",
        *,
        on_change: Callable[[str], object] = lambda text: None,
        on_accept: Callable[[str], object] = lambda text: None,
        on_cancel: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__()
        self.label = Static(Text(label), classes="label")
        self.input = LineInput(text, hint)
        self.on_change = on_change
        self.on_accept = on_accept
        self.on_cancel = on_cancel

    def compose(self) -> ComposeResult:
        yield from (self.label, self.input)

    @property
    def text(self) -> str:
        return self.input.value

    def set_text(self, text: str) -> None:
        self.input.value = text
        self.input.action_end()

    def insert(self, text: str) -> None:
        self.input.insert_text_at_cursor(one_line(text))
        self.on_change(self.text)

    def edit(self, key: str) -> None:
        """Type a character, or apply an editing key. Other keys do nothing."""
        if len(key) == 1:
            self.insert(key)
        elif key in _EDITING_KEYS:
            before = self.text
            _EDITING_KEYS[key](self.input)
            if self.text != before:
                self.on_change(self.text)
