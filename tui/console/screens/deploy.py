"""Shows how the files differ from the live version, and deploys them when the user confirms."""

from rich.text import Text

from dawnline.core.common.wording import count
from dawnline.core.workspace.deploys import DeployPreview
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.page import Hints
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.formatting.deploy_lines import deploy_preview_lines


class DeployDialog(Confirmation[DeployPreview]):
    """Previews a deploy."""

    def __init__(self) -> None:
        super().__init__("Deploy")

    def read_preview(self, workspace: Workspace) -> DeployPreview:
        return workspace.deploys.preview()

    def present(self, preview: DeployPreview) -> list[Text]:
        if environment := preview.deploy.project.settings.environment:
            self.heading = f"Deploy to {environment}"
        lines = deploy_preview_lines(preview)
        if not preview.changes:
            return [inert_text(*line) for line in lines]
        self.show_content(Text("\n").join(inert_text(*line) for line in lines))
        if preview.refusal:
            return [Text(), Text("This deploy is refused, so the live version stays.", "bold red")]
        nodes = count(len(preview.changes.nodes), "node")
        summary = f"Version {preview.deploy.replaces + 1} will be live: {nodes} affected"
        warned = f", with {count(len(preview.warnings), 'warning')}" if preview.warnings else ""
        return [Text(), Text.assemble((summary, "bold"), (warned, "bold magenta"), ".")]

    def footer_hints(self) -> Hints:
        if self.preview and self.preview.refusal and not self.prompt:
            more = [hint for hint in super().footer_hints() if hint[0] == "page_down"]
            return [("back", "close"), *more]
        return super().footer_hints()

    def apply(self, workspace: Workspace, preview: DeployPreview, message: str | None) -> str:
        return workspace.deploys.apply(preview, message).text.capitalize()
