"""Shows a node's live definition, on its own page or in a pane beside the tree."""

from rich.console import RenderableType
from textual.app import ComposeResult

from dawnline.core.common.errors import UsageError
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.detail_sheets import node_sheet
from dawnline.tui.console.screens.page import Hints, Page, hints_for
from dawnline.tui.console.widgets.lines import error_notice
from dawnline.tui.console.widgets.sheet import Sheet

_RECENT_ATTEMPTS = 14


def read_definition(workspace: Workspace, name: str) -> RenderableType:
    nodes = workspace.nodes.all()
    if name not in nodes:
        raise UsageError(f"a deploy has removed {name}")
    return node_sheet(nodes[name], nodes, workspace.nodes.recent(nodes[name].number, _RECENT_ATTEMPTS))


class DefinitionPage(Page):
    """Shows a node's definition. The instance keys act on the instance that was selected."""

    breadcrumb = "definition"
    body: Sheet
    reader: BackgroundReader[tuple[RenderableType, list[InstanceView]]]

    def __init__(self, node: str, instance: InstanceView | None) -> None:
        super().__init__()
        self._node = node
        self._instance = instance
        self.body = Sheet()
        self.reader = BackgroundReader(self, self._show, lambda error: self.body.show(error_notice(error)))

    def compose(self) -> ComposeResult:
        yield self.body

    @property
    def instance(self) -> InstanceView | None:
        return self._instance

    @property
    def selected_node(self) -> str:
        return self._node

    @property
    def target_nodes(self) -> list[str]:
        return [self._node]

    def why_no_instance(self) -> str:
        return f"No instance of {self._node} is selected."

    def footer_hints(self) -> Hints:
        return [
            ("back", None),
            ("page_down", "more"),
            ("pause", "pause or resume"),
            *hints_for("backfill", "trigger"),
        ]

    def reload(self) -> None:
        workspace = self.workspace
        keys = [self._instance.key] if self._instance else []
        self.reader.read(lambda: (read_definition(workspace, self._node), workspace.instances.get(keys)))

    def _show(self, read: tuple[RenderableType, list[InstanceView]]) -> None:
        sheet, instances = read
        self.body.show(sheet)
        self._instance = instances[0] if instances else None
