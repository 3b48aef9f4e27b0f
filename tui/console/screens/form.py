"""Defines the base class of the dialogs that collect some values before a preview."""

from collections.abc import Sequence

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.screens.dialog import Dialog
from dawnline.tui.console.screens.form_fields import FormField
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import inert_text

_MOST_FIELDS = 8  # This many fields fit in the smallest terminal. More fields scroll.


class FormDialog(Dialog):
    """Shows fields that the user edits.

    It stays open under its preview, so that Esc in the preview returns to what was typed.
    """

    scopes = frozenset({KeyScope.FORM, KeyScope.MOVING})
    shows_prompt = True

    def __init__(self, fields: Sequence[FormField], origin: Page) -> None:
        super().__init__()
        self._origin = origin
        self._fields = fields
        for field in fields:
            field.on_change = lambda _: self._select_field(self._field_index)
            field.on_cancel = self.do_back
        self._field_index = 0
        self._is_previewing = False
        self._status = Static()

    def summary(self) -> Text:
        """Return the line below the fields, which says what they ask for."""
        raise NotImplementedError

    def do_submit(self) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from (*self._fields, self._status)

    def is_key_for_prompt(self, key: str) -> bool:
        field = self._fields[self._field_index]
        if key in ("left", "right") and field.arrow_hints:
            return not field.input.cursor_at_end  # Arrows change the value, unless the cursor is inside it.
        return key not in ("up", "down", "tab", "enter")

    @property
    def is_waiting(self) -> bool:
        return self._is_previewing

    def footer_hints(self) -> Hints:
        next_field: Hints = [("next_field", None)] if len(self._fields) > 1 else []
        arrows = self._fields[self._field_index].arrow_hints
        return [("submit", None), ("back", "cancel"), *next_field, *arrows]

    def reload(self) -> None:
        if self.prompt is None and not self._is_previewing:
            self._select_field(self._field_index)

    def do_down(self) -> None:
        self._select_field(self._field_index + 1)

    def do_up(self) -> None:
        self._select_field(self._field_index - 1)

    def operation_applied(self) -> None:
        self._origin.operation_applied()
        self.console.close(self)

    def step_value(self, by: int) -> None:
        try:
            self._fields[self._field_index].step(by)
        except UsageError as error:
            self._select_field(self._field_index, error)
        else:
            self._select_field(self._field_index)

    def _select_field(self, index: int, error: DawnlineError | None = None) -> None:
        self._field_index = index % len(self._fields)
        self._is_previewing = False
        self.prompt = self._fields[self._field_index]
        self._draw(inert_text(with_environment(str(error)), "bold red") if error else self.summary())

    def _draw(self, status: Text) -> None:
        first = max(0, self._field_index - _MOST_FIELDS + 1)
        for index, field in enumerate(self._fields):
            field.display = first <= index < first + _MOST_FIELDS
            field.draw(is_current=field is self.prompt)
        place = f"  field {self._field_index + 1} of {len(self._fields)}"
        scrolling = Text(place if len(self._fields) > _MOST_FIELDS else "", "dim")
        keys = Text("   ").join(self.console.hint(*each) for each in self.footer_hints())
        self._status.update(Group(scrolling, status, Text(), keys))
