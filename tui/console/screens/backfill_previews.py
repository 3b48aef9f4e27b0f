"""Previews the start or the resume of a backfill, and its cancellation."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from dawnline.core.common.wording import count
from dawnline.core.workspace.backfill_previews import BackfillPreview
from dawnline.core.workspace.backfills import BackfillView
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_cells import title
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import facts, inert_text
from dawnline.tui.formatting.backfill_lines import estimate_facts, options_text, risk_lines

_MOST_LISTED = 200


def join_first(names: Sequence[str], most: int, between: str = ", ") -> str:
    """Join the first `most` names, and say how many more there are."""
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return between.join([*names[:most], *rest])


class BackfillDialog(Confirmation[BackfillPreview]):
    """Shows what a backfill would run, and starts it when the user confirms."""

    def __init__(self, preview: BackfillPreview, form: Page) -> None:
        days = f"{preview.backfill.first} to {preview.backfill.last}"
        resume = preview.resume
        super().__init__(f"Resume backfill {resume.backfill}, {days}" if resume else f"Backfill {days}")
        # A resume keeps the choice that its other days ran with.
        self._prepared = preview if resume else preview.with_fresh_params(True)
        self._form = form

    def read_preview(self, workspace: Workspace) -> BackfillPreview:
        return self._prepared

    def present(self, preview: BackfillPreview) -> list[Text]:
        backfill = preview.backfill
        zone = self.console.zone
        label_width = max((len(days) for days, _ in preview.day_groups), default=0) + 1
        parts: list[RenderableType] = [facts(preview.day_groups, label_width=label_width)]
        if warnings := [
            f"! {warning}" for warning in (*risk_lines(preview.estimate, zone), *preview.warnings)
        ]:
            parts += [Text(), inert_text(join_first(warnings, _MOST_LISTED, "\n"), "magenta")]
        nodes = count(len(preview.nodes), "node"), join_first(preview.nodes, _MOST_LISTED)
        self.show_content(
            Group(*parts, Text(), facts([*estimate_facts(preview, zone), nodes], label_width=11))
        )
        options = options_text(backfill.parallel, backfill.slots, keep_going=backfill.keep_going)
        order = ", the newest first" if backfill.reverse else ""
        pace = f"{count(len(preview.days), 'day')}, {options}{order}"
        return [
            Text(),
            Text(f"{count(len(preview.affected))} will run: {pace}.", "bold"),
            *self.values_summary(preview.changed_values, fresh_params=backfill.fresh_params),
            *self.no_engine_warning(),
        ]

    def extra_hints(self) -> Hints:
        if not self._prepared.changed_values:
            return []
        return [self.switch_values_hint(fresh_params=self._prepared.backfill.fresh_params)]

    def do_switch_values(self) -> None:
        if self.preview and self.preview.changed_values:
            self._prepared = self.preview.with_fresh_params(not self.preview.backfill.fresh_params)
            self.read_again()
        else:
            super().do_switch_values()

    def apply(self, workspace: Workspace, preview: BackfillPreview, message: str | None) -> str:
        number = workspace.backfills.start(preview, message)
        if preview.resume:
            return f"Backfill {number} has been resumed."
        return f"Backfill {number} has begun. Press 7 to follow it."

    def applied(self) -> None:
        self._form.operation_applied()

    def footer_hints(self) -> Hints:
        """Label Esc "change", because it returns to the form."""
        return [(name, "change" if label == "cancel" else label) for name, label in super().footer_hints()]


class CancelDialog(Confirmation[list[InstanceView]]):
    """Shows what cancelling a backfill would change, and cancels it when the user confirms."""

    def __init__(self, backfill: BackfillView) -> None:
        super().__init__(f"Cancel backfill {backfill.id}", destructive=True)
        self._backfill = backfill

    def read_preview(self, workspace: Workspace) -> list[InstanceView]:
        return workspace.backfills.preview_cancel(self._backfill.id)

    def present(self, preview: list[InstanceView]) -> list[Text]:
        subject = inert_text(self._backfill.request.subject, "bold")
        lines = [Text()]
        if preview:
            self.show_content(Group(subject, Text(), *map(title, preview[:_MOST_LISTED])))
            lines.append(
                Text(f"{count(len(preview))} did not start, and will not run in this backfill.", "bold")
            )
        else:
            self.show_content(subject)
        return [*lines, Text("No more days will start. Running instances continue.")]

    def apply(self, workspace: Workspace, preview: list[InstanceView], message: str | None) -> str:
        answer = workspace.backfills.cancel(self._backfill.id, message)
        return f"Backfill {self._backfill.id} is cancelled: {answer.text}"

    def footer_hints(self) -> Hints:
        """Label Esc "keep it", because "cancel" would have two meanings here."""
        return [(name, "keep it" if label == "cancel" else label) for name, label in super().footer_hints()]
