"""Previews pausing or resuming a connection, a pool, a workflow, a node or everything."""

from functools import partial
from typing import Any

from rich.console import Group
from rich.text import Text

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.model.pauses import PauseScope, PauseTarget, describe_end
from dawnline.core.model.requests import BeginPause, EndPause, Operation, OperationType
from dawnline.core.workspace.operations import OperationPreview
from dawnline.core.workspace.pauses import PausePreview
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.screens.preview import PreviewDialog
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.formatting.pause_text import preview_lines, preview_title


class PauseDialog(Confirmation[PausePreview]):
    """Previews the beginning or the end of a pause."""

    def __init__(self, request: BeginPause | EndPause, origin: Page) -> None:
        super().__init__(f"{'Pause' if isinstance(request, BeginPause) else 'Resume'} {request.target}")
        self._request = request
        self._origin = origin

    def read_preview(self, workspace: Workspace) -> PausePreview:
        return workspace.pauses.preview(self._request)

    def present(self, preview: PausePreview) -> list[Text]:
        zone = self.console.zone
        now = self.console.now
        self.heading = preview_title(preview, zone, now)
        lines = [inert_text(line) for line in preview_lines(preview, zone, now)]
        self.show_content(Group(*lines, *(inert_text(f"! {each}", "magenta") for each in preview.warnings)))
        return self.no_engine_warning() if isinstance(preview.request, EndPause) else []

    def apply(self, workspace: Workspace, preview: PausePreview, message: str | None) -> str:
        workspace.pauses.apply(preview, message)
        request = preview.request
        if isinstance(request, EndPause):
            return f"Resumed: {request.target}"
        overview = workspace.overview()
        return f"Paused: {request.target} {describe_end(request.until, overview.zone, overview.now)}"

    def applied(self) -> None:
        self._origin.operation_applied()
        self.console.poller.poll()  # The header lists the pauses.

    def extra_hints(self) -> Hints:
        return [("length", "end time" if isinstance(self._request, BeginPause) else "change the end")]

    def do_length(self) -> None:
        _ask_for_end(self, self._request.target, self._origin, "")


class NodePauseDialog(PreviewDialog):
    """Previews pausing a node with no end, which freezes its instances, or resuming such a pause."""

    def __init__(self, node: str, origin: Page) -> None:
        super().__init__(Operation(OperationType.PAUSE), origin)
        self._node = node

    def read_preview(self, workspace: Workspace) -> OperationPreview:
        if (view := workspace.nodes.all().get(self._node)) is None:
            raise UsageError(f"a deploy has removed {self._node}")
        verb = OperationType.RESUME if view.paused else OperationType.PAUSE
        return workspace.operations.preview(Operation(verb, node=view.number))

    def present(self, preview: OperationPreview) -> list[Text]:
        is_pause = preview.operation.verb is OperationType.PAUSE
        self.heading = f"{'Pause' if is_pause else 'Resume'} {self._node}"
        effect = "will be frozen until it is resumed" if is_pause else "will run as scheduled"
        return [*super().present(preview), Text(f"The node's future instances {effect}.")]

    def extra_hints(self) -> Hints:
        return [("length", "end time")]

    def do_length(self) -> None:
        _ask_for_end(self, PauseTarget(PauseScope.NODE, self._node), self._origin, "")


def _ask_for_end(dialog: Confirmation[Any], target: PauseTarget, origin: Page, text: str) -> None:
    """Ask when a pause should end. Then replace `dialog` with the preview of that pause."""
    console = dialog.console

    def read_end(typed: str) -> None:
        if typed:
            dialog.read_first(
                partial(console.workspace.pauses.parse_until, typed), preview, partial(ask_again, typed)
            )

    def preview(until: float) -> None:
        timed = PauseDialog(BeginPause(target, until), origin)
        timed.audit_message = dialog.audit_message
        console.open(timed)
        console.close(dialog)

    def ask_again(typed: str, error: DawnlineError) -> None:
        console.say(str(error), "bold red")
        _ask_for_end(dialog, target, origin, typed)

    dialog.ask_for("Pause until:", "04:00, 2h or 2026-03-01 04:00", text, read_end)
