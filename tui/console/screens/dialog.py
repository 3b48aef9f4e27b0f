"""Defines dialogs, which are pages that float over the page under them."""

from collections.abc import Callable
from typing import Generic, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.tui.console.actions import KEY_STYLE, KeyScope
from dawnline.tui.console.background import BackgroundReader, Result
from dawnline.tui.console.content.environment_label import PROTECTED_STYLE, environment_label
from dawnline.tui.console.screens.page import Hints, Page


class Dialog(Page):
    """Takes every key, so that nothing happens on the page under it."""

    scopes = frozenset({KeyScope.CONFIRM, KeyScope.MOVING})

    def set_title(self, title: str) -> None:
        """Set the title. It begins with the environment's name, so that a long title never hides that."""
        overview = self.console.poller.overview
        self.border_title = Content(one_line(title))
        if overview.environment:
            style = PROTECTED_STYLE if overview.protected else "reverse"
            label = f" {environment_label(overview)} "
            self.border_title = Content.assemble((label, style), " ", one_line(title))

    def do_yes(self) -> None:
        raise NotImplementedError

    def do_no(self) -> None:
        self.do_back()


class LoadingDialog(Dialog, Generic[Result]):
    """Stands in for a dialog that can be built only after a read. Keys wait for that dialog."""

    scopes = frozenset()
    reader: BackgroundReader[Result]

    def __init__(self, title: str, read: Callable[[], Result], build: Callable[[Result], Dialog]) -> None:
        super().__init__()
        self.set_title(title)
        self._read = read
        self._build = build
        self.reader = BackgroundReader(self, self._replace, self._fail)

    def compose(self) -> ComposeResult:
        yield Static(Text("Loading…", "dim"))

    def footer_hints(self) -> Hints:
        return [("back", "cancel")]

    def reload(self) -> None:
        self.reader.read(self._read)

    def _replace(self, result: Result) -> None:
        self.console.open(self._build(result))
        self.console.close(self)

    def _fail(self, error: DawnlineError) -> None:
        self.console.close(self)
        self.console.say(str(error), "bold red")


class Answer(NamedTuple):
    """Holds the text of one answer to a question, and what to do if the user chooses it."""

    text: str
    act: Callable[[], None]


class QuestionDialog(Dialog):
    """Asks a question that the user answers with `y` or `n`."""

    scopes = frozenset({KeyScope.CONFIRM})

    def __init__(self, title: str, text: str, *, yes: Answer, no: Answer) -> None:
        super().__init__()
        self.set_title(title)
        self._text = text
        self._yes = yes
        self._no = no

    def compose(self) -> ComposeResult:
        yield Static(
            Text.assemble(
                self._text, "\n\n", ("y  ", KEY_STYLE), self._yes.text, ("\nn  ", KEY_STYLE), self._no.text
            )
        )

    def footer_hints(self) -> Hints:
        return [("yes", "yes"), ("no", "no"), ("back", "cancel")]

    def do_yes(self) -> None:
        self.do_back()
        self._yes.act()

    def do_no(self) -> None:
        self.do_back()
        self._no.act()
