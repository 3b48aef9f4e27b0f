"""Asks which days to backfill, and how. Another form asks how to resume a backfill."""

from datetime import date
from functools import partial

from rich.text import Text

from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.model.requests import Backfill, ResumeBackfill, Selection
from dawnline.core.workspace.backfill_previews import BackfillPreview
from dawnline.core.workspace.backfills import BackfillView
from dawnline.tui.console.screens.backfill_previews import BackfillDialog, join_first
from dawnline.tui.console.screens.form import FormDialog
from dawnline.tui.console.screens.form_fields import (
    DayField,
    FormField,
    ParallelDaysField,
    SlotsField,
    SwitchField,
)
from dawnline.tui.console.screens.page import Page

_KEEP_GOING = "Keep going", "a failed day stops no other"


class _BackfillOptionsForm(FormDialog):
    """Checks the fields, and opens the preview of the request that they give."""

    def request(self) -> Backfill | ResumeBackfill:
        """Return the request. Raise UsageError if the fields do not fit together."""
        raise NotImplementedError

    def do_submit(self) -> None:
        for index, field in enumerate(self._fields):
            try:
                field.remark()  # This raises UsageError if the value is not valid.
            except UsageError as error:
                self._select_field(index, error)
                return
        try:
            request = self.request()
        except UsageError as error:
            self._select_field(0, error)
            return
        self.prompt = None
        self._is_previewing = True
        self._draw(Text("Preparing the preview…", "dim"))
        preview = partial(self.workspace.backfills.preview, request)
        self.console.background.run(
            preview, self._open_preview, lambda error: self._select_field(self._field_index, error)
        )

    def _open_preview(self, preview: BackfillPreview) -> None:
        self._select_field(self._field_index)
        if self.is_open:
            self.console.open(BackfillDialog(preview, self))


class BackfillForm(_BackfillOptionsForm):
    """Collects the settings of a backfill."""

    def __init__(self, nodes: list[str], first: date, last: date, today: date, origin: Page) -> None:
        self._names = tuple(nodes)
        self._first = DayField("From", first, today)
        self._last = DayField("To", last, today)
        self._downstream = SwitchField("With downstream", "and all that waits for it")
        self._parallel = ParallelDaysField("Days at a time", "1")
        self._reverse = SwitchField("Reverse", "the newest day first")
        self._keep_going = SwitchField(*_KEEP_GOING)
        self._slots = SlotsField("Slots", "")
        options = [self._downstream, self._parallel, self._reverse, self._keep_going, self._slots]
        super().__init__([self._first, self._last, *options], origin)
        self.set_title(f"Backfill {join_first(nodes, 3)}")

    def request(self) -> Backfill:
        if self._first.value > self._last.value:
            raise UsageError("From is after To. To run the newest day first, use Reverse.")
        return Backfill(
            self._first.value,
            self._last.value,
            Selection(self._names, self._downstream.value),
            self._parallel.value,
            self._reverse.value,
            keep_going=self._keep_going.value,
            slots=self._slots.value,
        )

    def summary(self) -> Text:
        try:
            days = (self._last.value - self._first.value).days + 1
        except UsageError:
            return Text()
        if days <= 0:
            return Text()
        downstream = " with downstream" if self._downstream.value else ""
        return Text(f"{count(days, 'day')} of {count(len(self._names), 'node')}{downstream}", "bold")


class ResumeBackfillForm(_BackfillOptionsForm):
    """Collects the options with which a backfill is resumed. They start as the backfill's own."""

    def __init__(self, backfill: BackfillView, origin: Page) -> None:
        self._backfill = backfill
        self._parallel = ParallelDaysField("Days at a time", str(backfill.parallel))
        self._keep_going = SwitchField(*_KEEP_GOING, value=backfill.keep_going)
        self._slots = SlotsField("Slots", str(backfill.slots or ""))
        fields: list[FormField] = [self._slots, self._parallel]
        if not backfill.keep_going:
            fields.append(self._keep_going)
        super().__init__(fields, origin)
        self.set_title(f"Resume backfill {backfill.id}")

    def request(self) -> ResumeBackfill:
        if self._backfill.slots and not self._slots.value:
            raise UsageError("The limit on slots cannot be removed. Give a larger number instead.")
        return ResumeBackfill(
            self._backfill.id,
            self._parallel.value,
            keep_going=self._keep_going.value,
            slots=self._slots.value,
        )

    def summary(self) -> Text:
        view = self._backfill
        return Text(f"{view.days_done:,} of {count(view.days, 'day')} done", "bold")
