"""Pages that float over the one beneath."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from dawnline.core.plain_text import one_line
from dawnline.tui.keys import Scope
from dawnline.tui.screens.page import Hints, Page


class Dialog(Page):
    """Takes all the keys, so that nothing happens behind it."""

    scopes = frozenset({Scope.CONFIRM, Scope.MOVING})

    def entitle(self, title: str) -> None:
        self.border_title = Content(one_line(title))

    def why_no_key(self, key: str) -> str:
        return "Answer this first, or press Esc."


class Question(Dialog):
    scopes = frozenset({Scope.CONFIRM})

    def __init__(
        self,
        title: str,
        text: str,
        *,
        yes: tuple[str, Callable[[], None]],
        no: tuple[str, Callable[[], None]],
    ) -> None:
        super().__init__()
        self.entitle(title)
        self._text, self._yes, self._no = text, yes, no

    def compose(self) -> ComposeResult:
        key = "bold cyan"
        yield Static(
            Text.assemble(self._text, "\n\n", ("y  ", key), self._yes[0], ("\nn  ", key), self._no[0])
        )

    def footer_hints(self) -> Hints:
        return [("yes", "yes"), ("no", "no"), ("back", "cancel")]

    def do_yes(self) -> None:
        self.do_back()
        self._yes[1]()

    def do_no(self) -> None:
        self.do_back()
        self._no[1]()
