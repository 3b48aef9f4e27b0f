"""Asks which days to backfill, and how."""

from datetime import date
from functools import partial

from rich.text import Text

from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.requests import Backfill, Selection
from dawnline.core.workspace.backfills import BackfillPreview
from dawnline.tui.console.screens.backfill_previews import BackfillDialog, join_first
from dawnline.tui.console.screens.form import FormDialog
from dawnline.tui.console.screens.form_fields import DayField, ParallelDaysField, SwitchField
from dawnline.tui.console.screens.page import Page


class BackfillForm(FormDialog):
    """Collects the settings of a backfill."""

    def __init__(self, nodes: list[str], first: date, last: date, today: date, origin: Page) -> None:
        self._names = tuple(nodes)
        self._first = DayField("From", first, today)
        self._last = DayField("To", last, today)
        self._downstream = SwitchField("With downstream", "and all that waits for it")
        self._parallel = ParallelDaysField("Days at a time", "1")
        self._reverse = SwitchField("Reverse", "the newest day first")
        super().__init__([self._first, self._last, self._downstream, self._parallel, self._reverse], origin)
        self.set_title(f"Backfill {join_first(nodes, 3)}")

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

    def _open_preview(self, preview: BackfillPreview) -> None:
        self._select_field(self._field_index)
        if self.is_open:
            self.console.open(BackfillDialog(preview, self))

    def summary(self) -> Text:
        try:
            days = (self._last.value - self._first.value).days + 1
        except UsageError:
            return Text()
        if days <= 0:
            return Text()
        downstream = " with downstream" if self._downstream.value else ""
        return Text(f"{count(days, 'day')} of {count(len(self._names), 'node')}{downstream}", "bold")
