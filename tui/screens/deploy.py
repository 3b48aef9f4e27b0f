"""Shows how the files differ from what is live, and deploys them once that is confirmed."""

from rich.text import Text

from dawnline.core.wording import count
from dawnline.core.workspace.deploys import DeployPreview
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.deploy_lines import lines_of
from dawnline.tui.screens.confirmation import Confirmation
from dawnline.tui.widgets.sheet import inert_text


class DeployDialog(Confirmation[DeployPreview]):
    def __init__(self) -> None:
        super().__init__("Deploy")

    def work_out(self, workspace: Workspace) -> DeployPreview:
        return workspace.deploys.preview()

    def present(self, preview: DeployPreview) -> list[Text]:
        lines = lines_of(preview)
        if not preview.changes:
            return [inert_text(*line) for line in lines]
        self.write(Text("\n").join(inert_text(*line) for line in lines))
        sizes = (
            f"Version {preview.deploy.replaces + 1} will be live: {count(len(preview.changes.nodes), 'node')}"
        )
        warned = f", with {count(len(preview.warnings), 'warning')}" if preview.warnings else ""
        return [Text(), Text.assemble((f"{sizes} touched", "bold"), (warned, "bold magenta"), ".")]

    def apply(self, workspace: Workspace, preview: DeployPreview, message: str | None) -> str:
        return workspace.deploys.apply(preview, message).text.capitalize()
