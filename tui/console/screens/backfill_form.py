"""Asks which days to backfill, and how."""

from datetime import date
from functools import partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.requests import Backfill, Selection
from dawnline.core.workspace.backfills import BackfillPreview
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.screens.backfill_fields import DayField, ParallelDaysField, SwitchField
from dawnline.tui.console.screens.backfill_previews import BackfillDialog, join_first
from dawnline.tui.console.screens.dialog import Dialog
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import inert_text


class BackfillForm(Dialog):
    """Collects the settings of a backfill.

    It stays open under its preview, so that Esc in the preview returns to what was typed.
    """

    scopes = frozenset({KeyScope.FORM, KeyScope.MOVING})
    shows_prompt = True

    def __init__(self, nodes: list[str], first: date, last: date, today: date, origin: Page) -> None:
        super().__init__()
        self.set_title(f"Backfill {join_first(nodes, 3)}")
        self._names = tuple(nodes)
        self._origin = origin
        self._first = DayField("From", first, today)
        self._last = DayField("To", last, today)
        self._downstream = SwitchField("With downstream", "and all that waits for it")
        self._parallel = ParallelDaysField("Days at a time", "1")
        self._reverse = SwitchField("Reverse", "the newest day first")
        self._fields = [self._first, self._last, self._downstream, self._parallel, self._reverse]
        for field in self._fields:
            field.on_change = lambda _: self._select_field(self._field_index)
            field.on_cancel = self.do_back
        self._field_index = 0
        self._is_previewing = False
        self._status = Static()

    def compose(self) -> ComposeResult:
        yield from (*self._fields, self._status)

    def is_key_for_prompt(self, key: str) -> bool:
        if key in ("left", "right"):  # Arrows change the value, unless Home has moved the cursor into it.
            return not self._fields[self._field_index].input.cursor_at_end
        return key not in ("up", "down", "tab", "enter")

    @property
    def is_waiting(self) -> bool:
        return self._is_previewing

    def footer_hints(self) -> Hints:
        return [
            ("submit", None),
            ("back", "cancel"),
            ("next_field", None),
            *self._fields[self._field_index].arrow_hints,
        ]

    def reload(self) -> None:
        if self.prompt is None and not self._is_previewing:
            self._select_field(self._field_index)

    def do_down(self) -> None:
        self._select_field(self._field_index + 1)

    def do_up(self) -> None:
        self._select_field(self._field_index - 1)

    def do_submit(self) -> None:
        for index, field in enumerate(self._fields):
            try:
                field.remark()  # This raises UsageError if the value is not valid.
            except UsageError as error:
                self._select_field(index, error)
                return
        first = self._first.value
        last = self._last.value
        if first > last:
            self._select_field(0, UsageError("From is after To. To run the newest day first, use Reverse."))
            return
        selection = Selection(self._names, self._downstream.value)
        backfill = Backfill(first, last, selection, self._parallel.value, self._reverse.value)
        self.prompt = None
        self._is_previewing = True
        self._draw(Text("Preparing the preview…", "dim"))
        preview = partial(self.workspace.backfills.preview, backfill)
        self.console.background.run(
            preview, self._open_preview, lambda error: self._select_field(self._field_index, error)
        )

    def operation_applied(self) -> None:
        self._origin.operation_applied()
        self.console.close(self)

    def _open_preview(self, preview: BackfillPreview) -> None:
        self._select_field(self._field_index)
        if self.is_open:
            self.console.open(BackfillDialog(preview, self))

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
        self._draw(inert_text(str(error), "bold red") if error else self._summary())

    def _summary(self) -> Text:
        try:
            days = (self._last.value - self._first.value).days + 1
        except UsageError:
            return Text()
        if days <= 0:
            return Text()
        downstream = " with downstream" if self._downstream.value else ""
        return Text(f"{count(days, 'day')} of {count(len(self._names), 'node')}{downstream}", "bold")

    def _draw(self, status: Text) -> None:
        for field in self._fields:
            field.draw(is_current=field is self.prompt)
        keys = Text("   ").join(self.console.hint(*each) for each in self.footer_hints())
        self._status.update(Group(Text(), status, Text(), keys))
