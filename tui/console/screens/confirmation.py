"""Defines the base class of the dialogs that preview a change and apply it when the user confirms.

All previews share the same keys. If only one kind of preview supports a key, the handler here tells the user
so, and that subclass overrides it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from dawnline.core.common.command_hints import with_environment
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

Preview = TypeVar("Preview")
# The preview cannot use this many lines of the terminal. They are for the console's header, banner and
# footer, and for the dialog's border and padding.
_OTHER_LINES = 11
_MAX_WIDTH = 100  # This must equal a Dialog's max-width in console.tcss.
_BORDER_WIDTH = 4
_BORDER_HEIGHT = 4
_MOST_VALUES = 3
_HINT_GAP = "   "


class Confirmation(Dialog, Generic[Preview]):
    """Shows a preview: a part that scrolls, above a few lines that are always visible."""

    scopes = Dialog.scopes | {KeyScope.PREVIEW}
    reader: BackgroundReader[Preview]

    def __init__(self, heading: str, *, destructive: bool = False) -> None:
        super().__init__(classes="destructive" if destructive else None)
        self.heading = heading
        self.preview: Preview | None = None
        self.audit_message = ""
        self._read_started = False
        self._applying = False
        self._summary: list[Text] = []
        self._bottom_text = Text("Preparing the preview…", "dim")
        self._bottom = Static(self._bottom_text)
        self.body = self._sheet = Sheet(classes="snug")
        self._sheet.display = False
        self.scrollers: list[Widget] = [self._sheet]
        self.reader = BackgroundReader(self, self._show, self._show_failure)
        self.set_title(heading)

    def read_preview(self, workspace: Workspace) -> Preview:
        """Read the preview. This runs in a background thread."""
        raise NotImplementedError

    def present(self, preview: Preview) -> list[Text]:
        """Fill the part that scrolls, and return the lines that go beneath it."""
        raise NotImplementedError

    def apply(self, workspace: Workspace, preview: Preview, message: str | None) -> str:
        """Apply the change, and return a message for the user. This runs in a background thread."""
        raise NotImplementedError

    def applied(self) -> None:
        """React to the applied change, just before the dialog closes."""

    def extra_hints(self) -> Hints:
        """Return the hints for the keys that only this kind of preview has."""
        return []

    def compose(self) -> ComposeResult:
        yield from (*self.scrollers, self._bottom)

    @property
    def is_waiting(self) -> bool:
        return self._applying or super().is_waiting

    def footer_hints(self) -> Hints:
        if self.prompt:
            # The hint borrows the action "details" only for its key, which is Enter.
            return [("details", "keep"), ("back", "discard")]
        more: Hints = [("page_down", "more")] if self._sheet.display and self._sheet.max_scroll_y else []
        if self.preview is None or self._applying:
            return [("back", "close"), *more]
        return [("yes", None), ("back", "cancel"), *self.extra_hints(), ("message", None), *more]

    def reload(self) -> None:
        """Read the preview only once, because the user must confirm exactly what was shown."""
        if not self._read_started:
            self.read_again()

    def read_again(self) -> None:
        self._read_started = True
        self.reader.read(partial(self.read_preview, self.workspace), query_changed=True)

    def tick(self) -> None:
        if not self.reader.is_pending:
            self._draw()

    def show_content(self, content: RenderableType) -> None:
        """Make `content` the part that scrolls."""
        for each in self.scrollers:
            each.display = each is self._sheet
        self.body = self._sheet
        self._sheet.show(content)

    def ask_for(self, label: str, hint: str, text: str, on_text: Callable[[str], None]) -> None:
        """Open a prompt that starts with `text`, and pass what the user enters to `on_text`."""

        def accept(typed: str) -> None:
            on_text(typed.strip())
            self._draw()

        self.prompt = Prompt(label, hint, text, on_accept=accept, on_cancel=self._draw)
        self._draw()

    def no_engine_warning(self) -> list[Text]:
        live = self.console.poller.health is Health.LIVE
        return [] if live else [Text("Nothing starts until an engine is live.", "magenta")]

    def do_message(self) -> None:
        if self._has_preview():
            self.ask_for("Message:", "the reason, for the audit trail", self.audit_message, self._set_message)

    def do_rerun_through(self) -> None:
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

    def do_switch_items(self) -> None:
        self.console.say("Only the rerun of a loop that did not succeed can leave out items.")

    def do_switch_full_refresh(self) -> None:
        self.console.say("Only a rerun or a trigger of a dbt model or seed can be a full refresh.")

    def switch_full_refresh_hint(self, *, full_refresh: bool) -> tuple[str, str | None]:
        return "switch_full_refresh", "no full refresh" if full_refresh else None

    def do_length(self) -> None:
        self.console.say("Only a pause, or the muting of an event, can have an end time.")

    def do_leave_out(self) -> None:
        self.console.say("Only a downstream instance that would run again can be left out.")

    def do_yes(self) -> None:
        if self._has_preview() and self.preview is not None:
            self._applying = True
            self._draw()
            apply = partial(self.apply, self.workspace, self.preview, self.audit_message or None)
            self.console.background.run(apply, self._show_success, self._show_failure)

    def do_back(self) -> None:
        if self._applying:
            self.console.say("The request has already been sent, so closing does not cancel it.")
        super().do_back()

    def _has_preview(self) -> bool:
        """Return whether there is a preview. If there is none, tell the user."""
        if self.preview is None:
            self.console.say("There is nothing to confirm. Press Esc to close this.")
        return self.preview is not None

    def _set_message(self, text: str) -> None:
        self.audit_message = text

    def _show(self, preview: Preview) -> None:
        self.preview = preview
        self._summary = self.present(preview)
        self.set_title(self.heading)
        self._draw()

    def _draw(self) -> None:
        width, height = self.app.size
        inner_width = max(1, min(width, _MAX_WIDTH) - _BORDER_WIDTH)
        hints = [self.console.hint(*each) for each in self.footer_hints() if each[0] != "page_down"]
        keys = _in_lines(hints, inner_width)
        lines = [*self._summary]
        if self.audit_message:
            lines.append(Text.assemble(("Message: ", "dim"), one_line(self.audit_message)))
        last_line = Text("Waiting for the engine…", "dim") if self._applying else keys
        text = Text("\n").join([*lines, Text(), last_line])
        if text != self._bottom_text:
            self._bottom_text = text
            self._bottom.update(text)
        bottom_height = len(text.wrap(self.app.console, inner_width))
        room = height - _OTHER_LINES
        if isinstance(self.parent, Widget) and self.parent.size.height:  # Pauses make the header taller.
            room = min(room, self.parent.size.height - _BORDER_HEIGHT)
        for each in self.scrollers:
            each.styles.max_height = max(1, room - bottom_height)

    def _show_success(self, outcome: str) -> None:
        self._applying = False
        self.applied()
        self.console.close(self)
        self.console.say(f"✓ {outcome}", "green")

    def _show_failure(self, error: DawnlineError) -> None:
        self.preview = None
        self._applying = False
        self._summary = []
        self.audit_message = ""
        if not self.is_open:
            self.console.say(f"Not done: {error}", "bold red")
            return
        self.set_title(f"{self.heading}: not done")
        self.add_class("destructive")
        self.show_content(inert_text(with_environment(str(error))))
        self._draw()


def _in_lines(hints: Sequence[Text], width: int) -> Text:
    """Join the hints. A line ends only between two of them."""
    lines: list[Text] = []
    for hint in hints:
        if lines and lines[-1].cell_len + len(_HINT_GAP) + hint.cell_len <= width:
            lines[-1] = Text(_HINT_GAP).join([lines[-1], hint])
        else:
            lines.append(hint)
    return Text("\n").join(lines)
