"""The previews of starting a backfill, and of cancelling one."""

from collections.abc import Sequence

from rich.console import Group
from rich.text import Text

from dawnline.core.wording import count
from dawnline.core.workspace.backfills import BackfillPreview, BackfillView
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.cells import title
from dawnline.tui.screens.confirmation import Confirmation
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.widgets.sheet import facts, inert_text

_LISTED = 200


def some_of(names: Sequence[str], most: int, between: str = ", ") -> str:
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return between.join([*names[:most], *rest])


class BackfillDialog(Confirmation[BackfillPreview]):
    def __init__(self, preview: BackfillPreview, form: Page) -> None:
        super().__init__(f"Backfill {preview.backfill.first} to {preview.backfill.last}")
        self._worked_out, self._form = preview.with_fresh_params(True), form

    def work_out(self, workspace: Workspace) -> BackfillPreview:
        return self._worked_out

    def present(self, preview: BackfillPreview) -> list[Text]:
        backfill, stretches = preview.backfill, preview.stretches
        warnings = [f"! {warning}" for warning in preview.warnings]
        self.write(
            Group(
                facts(stretches, label_width=max(len(days) for days, _ in stretches) + 1),
                *([Text(), inert_text(some_of(warnings, _LISTED, "\n"), "magenta")] if warnings else []),
                Text(),
                facts([(count(len(preview.nodes), "node"), some_of(preview.nodes, _LISTED))], label_width=11),
            )
        )
        order = ", the newest first" if backfill.reverse else ""
        pace = f"{count(len(preview.days), 'day')}, {backfill.parallel:,} at a time{order}"
        return [
            Text(),
            Text(f"{count(len(preview.affected))} will run: {pace}.", "bold"),
            *self.values_summary(preview.changed_values, fresh_params=backfill.fresh_params),
            *self.without_engine(),
        ]

    def options(self) -> Hints:
        if not self._worked_out.changed_values:
            return []
        return [("switch_values", None if self._worked_out.backfill.fresh_params else "live values")]

    def do_switch_values(self) -> None:
        if self.preview and self.preview.changed_values:
            self._worked_out = self.preview.with_fresh_params(not self.preview.backfill.fresh_params)
            self.read_again()
        else:
            super().do_switch_values()

    def apply(self, workspace: Workspace, preview: BackfillPreview, message: str | None) -> str:
        return f"Backfill {workspace.backfills.start(preview, message)} has begun. Press 7 to follow it."

    def applied(self) -> None:
        self._form.operated()

    def footer_hints(self) -> Hints:
        return [(name, "change" if label == "cancel" else label) for name, label in super().footer_hints()]


class CancelDialog(Confirmation[list[InstanceView]]):
    def __init__(self, backfill: BackfillView) -> None:
        super().__init__(f"Cancel backfill {backfill.id}", grave=True)
        self._backfill = backfill

    def work_out(self, workspace: Workspace) -> list[InstanceView]:
        return workspace.backfills.preview_cancel(self._backfill.id)

    def present(self, preview: list[InstanceView]) -> list[Text]:
        subject = inert_text(self._backfill.request.subject, "bold")
        self.write(Group(subject, *[Text()] * bool(preview), *map(title, preview[:_LISTED])))
        restored = [Text(f"{count(len(preview))} not yet started will be as before.", "bold")] * bool(preview)
        return [Text(), *restored, Text("No more days are opened. What is running goes on.")]

    def apply(self, workspace: Workspace, preview: list[InstanceView], message: str | None) -> str:
        answer = workspace.backfills.cancel(self._backfill.id, message)
        return f"Backfill {self._backfill.id} is cancelled: {answer.text}"

    def footer_hints(self) -> Hints:
        """Here the word "cancel" would be ambiguous."""
        return [(name, "keep it" if label == "cancel" else label) for name, label in super().footer_hints()]
