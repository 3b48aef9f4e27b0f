"""Previews an advice, and carries it out when the user confirms."""

from rich.text import Text

from dawnline.core.common.wording import count
from dawnline.core.model.requests import EndPause, Operation, Run
from dawnline.core.workspace.advice import AdviceView
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.early_starts import preview_early_start, start_early
from dawnline.core.workspace.operations import OperationPreview
from dawnline.core.workspace.pauses import PausePreview
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_cells import title
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.deploy import DeployDialog
from dawnline.tui.console.screens.dialog import Answer, Dialog, QuestionDialog
from dawnline.tui.console.screens.page import Page
from dawnline.tui.console.screens.pause_previews import PauseDialog
from dawnline.tui.console.screens.preview import PreviewDialog
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.formatting.advice_text import gain_sentence


def advice_dialog(advice: AdviceView, promise: BaselineView, origin: Page) -> Dialog:
    """Return the dialog that previews the advice, or that says what to change in the project's files."""
    gain = gain_sentence(advice, promise)
    remarks = [Text(), inert_text(gain, "green")]
    if advice.caution:
        remarks.append(inert_text(f"! {advice.caution}", "bold yellow"))
    if isinstance(advice.request, Operation):
        return _AdvisedOperationDialog(advice.text, advice.request, remarks, origin)
    if isinstance(advice.request, Run):
        return _EarlyStartDialog(advice, advice.request, remarks, origin)
    if isinstance(advice.request, EndPause):
        return _AdvisedResumeDialog(advice.request, remarks, origin)
    return QuestionDialog(
        advice.text,
        inert_text(f"{advice.file_change}\n\n{gain}\n! {advice.caution}").plain,
        yes=Answer("I have saved the file. Preview the deploy", lambda: origin.console.open(DeployDialog())),
        no=Answer("Close", lambda: None),
    )


class _AdvisedOperationDialog(PreviewDialog):
    """Shows the usual preview of an operation, with what it saves and what to be careful about."""

    def __init__(self, heading: str, operation: Operation, remarks: list[Text], origin: Page) -> None:
        super().__init__(operation, origin)
        self.heading = heading
        self.set_title(heading)
        self.set_class(operation.restart, "destructive")
        self._remarks = remarks

    def present(self, preview: OperationPreview) -> list[Text]:
        return [*super().present(preview), *self._remarks]


class _AdvisedResumeDialog(PauseDialog):
    """Shows the usual preview of a resume, with what it saves and what to be careful about."""

    def __init__(self, request: EndPause, remarks: list[Text], origin: Page) -> None:
        super().__init__(request, origin)
        self._remarks = remarks

    def present(self, preview: PausePreview) -> list[Text]:
        return [*super().present(preview), *self._remarks]


class _EarlyStartDialog(Confirmation[list[InstanceView]]):
    """Previews starting instances before their scheduled time."""

    def __init__(self, advice: AdviceView, request: Run, remarks: list[Text], origin: Page) -> None:
        super().__init__(advice.text, destructive=True)
        self._request = request
        self._keys = [each.key for each in advice.instances]
        self._remarks = remarks
        self._origin = origin

    def read_preview(self, workspace: Workspace) -> list[InstanceView]:
        return preview_early_start(workspace.state, self._request, self._keys)

    def present(self, preview: list[InstanceView]) -> list[Text]:
        self.show_content(Text("\n").join(map(title, preview)))
        subject = "It" if len(preview) == 1 else "Each"
        effect = Text(
            f"{subject} will start as soon as its parents are done, even before its scheduled time."
        )
        return [effect, *self.no_engine_warning(), *self._remarks]

    def apply(self, workspace: Workspace, preview: list[InstanceView], message: str | None) -> str:
        start_early(workspace.state, self._request, self._keys, message)
        return f"Will start early: {preview[0].id if len(preview) == 1 else count(len(preview))}"

    def applied(self) -> None:
        self._origin.operation_applied()
