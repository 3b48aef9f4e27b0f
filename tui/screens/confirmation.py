"""What every preview does: it is read once, takes a message, and is applied on `y` or says why not."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from dawnline.core.errors import DawnlineError
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.views import ChangedValue, Health
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.changed_values import changed_value_lines
from dawnline.tui.frame import hint
from dawnline.tui.keys import Scope
from dawnline.tui.screens.dialog import Dialog
from dawnline.tui.screens.page import Hints
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.sheet import Sheet, inert_text

Shown = TypeVar("Shown")
_AROUND = 11  # lines of frame, banner, border and padding
_WIDEST, _SIDES = 100, 4
_MOST_VALUES = 3


class Confirmation(Dialog, Generic[Shown]):
    """A part that scrolls, over a few lines that are always in sight."""

    scopes = Dialog.scopes | {Scope.PREVIEW}
    reader: Reader[Shown]

    def __init__(self, heading: str, *, grave: bool = False) -> None:
        super().__init__(classes="grave" if grave else None)
        self.heading = heading
        self.preview: Shown | None = None
        self._message = ""
        self._asked = self._applying = False
        self._summary: list[Text] = []
        self._text = Text("Working out what it would touch…", "dim")
        self._prose = Static(self._text)
        self.body = self._sheet = Sheet(classes="snug")
        self._sheet.display = False
        self.scrollers: list[Widget] = [self._sheet]
        self.reader = Reader(self, self._show, self._refuse)
        self.entitle(heading)

    def work_out(self, workspace: Workspace) -> Shown:
        """Called off the thread that draws."""
        raise NotImplementedError

    def present(self, preview: Shown) -> list[Text]:
        """Fill the part that scrolls, and return the lines that go beneath it."""
        raise NotImplementedError

    def apply(self, workspace: Workspace, preview: Shown, message: str | None) -> str:
        """Called off the thread that draws. Returns what to say of it."""
        raise NotImplementedError

    def applied(self) -> None:
        """Called before it closes."""

    def options(self) -> Hints:
        return []

    def compose(self) -> ComposeResult:
        yield from (*self.scrollers, self._prose)

    @property
    def behind(self) -> bool:
        return self._applying or super().behind

    def footer_hints(self) -> Hints:
        if self.prompt:
            return [("details", "keep"), ("back", "discard")]
        more: Hints = [("page_down", "more")] if self._sheet.display and self._sheet.max_scroll_y else []
        if self.preview is None or self._applying:
            return [("back", "close"), *more]
        return [("yes", None), ("back", "cancel"), *self.options(), ("message", None), *more]

    def reload(self) -> None:
        """Only once: what is confirmed must be what was read."""
        if not self._asked:
            self.read_again()

    def read_again(self) -> None:
        self._asked = True
        self.reader.read(partial(self.work_out, self.workspace), anew=True)

    def tick(self) -> None:
        if not self.reader.awaited:
            self._draw()

    def write(self, content: RenderableType) -> None:
        """Make `content` the part that scrolls."""
        for each in self.scrollers:
            each.display = each is self._sheet
        self.body = self._sheet
        self._sheet.show(content)

    def ask_for(self, sign: str, hint: str, text: str, take: Callable[[str], None]) -> None:
        def accept(typed: str) -> None:
            take(typed.strip())
            self._draw()

        self.prompt = Prompt(sign, hint, text, on_accept=accept, on_cancel=self._draw)
        self._draw()

    def without_engine(self) -> list[Text]:
        live = self.console.lookout.health is Health.LIVE
        return [] if live else [Text("Nothing starts until an engine is live.", "magenta")]

    def do_message(self) -> None:
        if self._has_preview():
            self.ask_for("Message:", "why, for the audit trail", self._message, self._take_message)

    def do_through(self) -> None:
        self.console.say("Only a rerun with downstream can go on through later days.")

    def do_switch_values(self) -> None:
        self.console.say("No parameter value has changed since these instances ran.")

    def values_summary(self, changes: Sequence[ChangedValue], *, fresh_params: bool) -> list[Text]:
        """Return the lines that name the changed parameter values, and say which ones will be used."""
        if not changes:
            return []
        lines = [
            Text(one_line(f"! {line}"), "magenta") for line in changed_value_lines(changes, _MOST_VALUES)
        ]
        return [*lines, Text(f"The {'live' if fresh_params else 'old'} values will be used.", "bold")]

    def do_length(self) -> None:
        self.console.say("Only an event is muted for a time.")

    def do_leave_out(self) -> None:
        self.console.say("Only a downstream instance that would run again can be left out.")

    def do_yes(self) -> None:
        if self._has_preview() and self.preview is not None:
            self._applying = True
            self._draw()
            apply = partial(self.apply, self.workspace, self.preview, self._message or None)
            self.console.background.run(apply, self._done, self._refuse)

    def do_no(self) -> None:
        self.do_back()

    def do_back(self) -> None:
        if self._applying:
            self.console.say("The request has been sent, and still stands.")
        super().do_back()

    def _has_preview(self) -> bool:
        if self.preview is None:
            self.console.say("There is nothing to confirm. Esc closes this.")
        return self.preview is not None

    def _take_message(self, text: str) -> None:
        self._message = text

    def _show(self, preview: Shown) -> None:
        self.preview, self._summary = preview, self.present(preview)
        self.entitle(self.heading)
        self._draw()

    def _draw(self) -> None:
        keys = Text("   ").join(hint(*each) for each in self.footer_hints() if each[0] != "page_down")
        lines = [*self._summary]
        if self._message:
            lines.append(Text.assemble(("Message: ", "dim"), one_line(self._message)))
        text = Text("\n").join(
            [*lines, Text(), Text("Waiting for the engine…", "dim") if self._applying else keys]
        )
        if text != self._text:
            self._text = text
            self._prose.update(text)
        width, height = self.console.size
        taken = len(text.wrap(self.console.console, max(1, min(width, _WIDEST) - _SIDES)))
        for each in self.scrollers:
            each.styles.max_height = max(1, height - _AROUND - taken)

    def _done(self, outcome: str) -> None:
        self._applying = False
        self.applied()
        self.console.close(self)
        self.console.say(f"✓ {outcome}", "green")

    def _refuse(self, error: DawnlineError) -> None:
        self.preview, self._applying, self._summary, self._message = None, False, [], ""
        if not self.is_open:
            self.console.say(f"Not done: {error}", "bold red")
            return
        self.entitle(f"{self.heading}: not done")
        self.add_class("grave")
        self.write(inert_text(str(error)))
        self._draw()
