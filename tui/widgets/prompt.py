"""A line being typed: a filter, a search, or a name in the palette."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text

from dawnline.core.plain_text import one_line


@dataclass(slots=True)
class Prompt:
    """Takes keys at once and in order, which a focused widget would not: keys come in bursts over SSH."""

    sign: str
    hint: str
    text: str = ""
    on_change: Callable[[str], object] = lambda text: None
    on_accept: Callable[[str], object] = lambda text: None
    on_cancel: Callable[[], object] = lambda: None

    def insert(self, text: str) -> None:
        self._become(self.text + one_line(text))

    def edit(self, key: str) -> bool:
        """Apply a key, if it is one that edits."""
        if len(key) == 1:
            self.insert(key)
        elif key == "backspace":
            self._become(self.text[:-1])
        elif key == "ctrl+w":
            self._become(re.sub(r"\S*\s*$", "", self.text))
        elif key == "ctrl+u":
            self._become("")
        else:
            return False
        return True

    def line(self, room: int) -> Text:
        shown = self.text[-room:]
        while shown and Text(shown).cell_len > room - 3:
            shown = shown[1:]
        hint = "" if self.text else f" {self.hint}"
        return Text.assemble((f"{self.sign} ", "bold cyan"), shown, (" ", "reverse"), (hint, "dim"))

    def _become(self, text: str) -> None:
        self.text = text
        self.on_change(text)
