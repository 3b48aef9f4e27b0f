"""Defines what all previews do: read once, take a message, and apply the change when the user confirms."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.views import ChangedValue, Health
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.screens.dialog import Dialog
from dawnline.tui.console.screens.page import Hints
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.sheet import Sheet, inert_text
from dawnline.tui.formatting.changed_values import changed_value_lines

Shown = TypeVar("Shown")
_OTHER_LINES = 11  # The frame, the banner, the border and the padding take this many lines.
_MAX_WIDTH = 100  # as in console.tcss
_BORDER_WIDTH = 4
_MOST_VALUES = 3


class Confirmation(Dialog, Generic[Shown]):
    """Shows a preview: a part that scrolls, above a few lines that are always visible."""

    scopes = Dialog.scopes | {KeyScope.PREVIEW}
    reader: BackgroundReader[Shown]

    def __init__(self, heading: str, *, destructive: bool = False) -> None:
        super().__init__(classes="destructive" if destructive else None)
        self.heading = heading
        self.preview: Shown | None = None
        self._message = ""
        self._asked = self._applying = False
        self._summary: list[Text] = []
        self._text = Text("Preparing the preview…", "dim")
        self._prose = Static(self._text)
        self.body = self._sheet = Sheet(classes="snug")
        self._sheet.display = False
        self.scrollers: list[Widget] = [self._sheet]
        self.reader = BackgroundReader(self, self._show, self._refuse)
        self.set_title(heading)

    def read_preview(self, workspace: Workspace) -> Shown:
        """Read the preview. This runs in a background thread."""
        raise NotImplementedError

    def present(self, preview: Shown) -> list[Text]:
        """Fill the part that scrolls, and return the lines that go beneath it."""
        raise NotImplementedError

    def apply(self, workspace: Workspace, preview: Shown, message: str | None) -> str:
        """Apply the change, and return a message for the user. This runs in a background thread."""
        raise NotImplementedError

    def applied(self) -> None:
        """React to the applied change, just before the dialog closes."""

    def options(self) -> Hints:
        """Return the hints for the keys that only this kind of preview has."""
        return []

    def compose(self) -> ComposeResult:
        yield from (*self.scrollers, self._prose)

    @property
    def is_waiting(self) -> bool:
        return self._applying or super().is_waiting

    def footer_hints(self) -> Hints:
        if self.prompt:
            return [("details", "keep"), ("back", "discard")]
        more: Hints = [("page_down", "more")] if self._sheet.display and self._sheet.max_scroll_y else []
        if self.preview is None or self._applying:
            return [("back", "close"), *more]
        return [("yes", None), ("back", "cancel"), *self.options(), ("message", None), *more]

    def reload(self) -> None:
        """Read the preview only once, because the user must confirm exactly what was shown."""
        if not self._asked:
            self.read_again()

    def read_again(self) -> None:
        self._asked = True
        self.reader.read(partial(self.read_preview, self.workspace), query_changed=True)

    def tick(self) -> None:
        if not self.reader.is_pending:
            self._draw()

    def write(self, content: RenderableType) -> None:
        """Make `content` the part that scrolls."""
        for each in self.scrollers:
            each.display = each is self._sheet
        self.body = self._sheet
        self._sheet.show(content)

    def ask_for(self, label: str, hint: str, text: str, take: Callable[[str], None]) -> None:
        def accept(typed: str) -> None:
            take(typed.strip())
            self._draw()

        self.prompt = Prompt(label, hint, text, on_accept=accept, on_cancel=self._draw)
        self._draw()

    def no_engine_warning(self) -> list[Text]:
        live = self.console.poller.health is Health.LIVE
        return [] if live else [Text("Nothing starts until an engine is live.", "magenta")]

    def do_message(self) -> None:
        if self._has_preview():
            self.ask_for("Message:", "the reason, for the audit trail", self._message, self._take_message)

    def do_through(self) -> None:
        self.console.say("Only a rerun with downstream can include later days.")

    def do_switch_values(self) -> None:
        self.console.say("No parameter value has changed since these instances ran.")

    def switch_values_hint(self, *, fresh_params: bool) -> tuple[str, str]:
        """Return the hint for the key that switches values. It names the values that are not in use."""
        return "switch_values", "old values" if fresh_params else "live values"

    def values_summary(self, changes: Sequence[ChangedValue], *, fresh_params: bool) -> list[Text]:
        """Return the lines that name the changed parameter values, and say which ones will be used."""
        if not changes:
            return []
        lines = [
            Text(one_line(f"! {line}"), "magenta") for line in changed_value_lines(changes, _MOST_VALUES)
        ]
        return [*lines, Text(f"The {'live' if fresh_params else 'old'} values will be used.", "bold")]

    def do_length(self) -> None:
        self.console.say("Only an event can be muted for a time.")

    def do_leave_out(self) -> None:
        self.console.say("Only a downstream instance that would run again can be left out.")

    def do_yes(self) -> None:
        if self._has_preview() and self.preview is not None:
            self._applying = True
            self._draw()
            apply = partial(self.apply, self.workspace, self.preview, self._message or None)
            self.console.background.run(apply, self._done, self._refuse)

    def do_back(self) -> None:
        if self._applying:
            self.console.say("The request has already been sent, so closing does not cancel it.")
        super().do_back()

    def _has_preview(self) -> bool:
        if self.preview is None:
            self.console.say("There is nothing to confirm. Press Esc to close this.")
        return self.preview is not None

    def _take_message(self, text: str) -> None:
        self._message = text

    def _show(self, preview: Shown) -> None:
        self.preview = preview
        self._summary = self.present(preview)
        self.set_title(self.heading)
        self._draw()

    def _draw(self) -> None:
        keys = Text("   ").join(
            self.console.hint(*each) for each in self.footer_hints() if each[0] != "page_down"
        )
        lines = [*self._summary]
        if self._message:
            lines.append(Text.assemble(("Message: ", "dim"), one_line(self._message)))
        text = Text("\n").join(
            [*lines, Text(), Text("Waiting for the engine…", "dim") if self._applying else keys]
        )
        if text != self._text:
            self._text = text
            self._prose.update(text)
        width, height = self.app.size
        taken = len(text.wrap(self.app.console, max(1, min(width, _MAX_WIDTH) - _BORDER_WIDTH)))
        for each in self.scrollers:
            each.styles.max_height = max(1, height - _OTHER_LINES - taken)

    def _done(self, outcome: str) -> None:
        self._applying = False
        self.applied()
        self.console.close(self)
        self.console.say(f"✓ {outcome}", "green")

    def _refuse(self, error: DawnlineError) -> None:
        self.preview = None
        self._applying = False
        self._summary = []
        self._message = ""
        if not self.is_open:
            self.console.say(f"Not done: {error}", "bold red")
            return
        self.set_title(f"{self.heading}: not done")
        self.add_class("destructive")
        self.write(inert_text(str(error)))
        self._draw()
