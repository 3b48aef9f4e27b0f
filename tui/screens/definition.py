"""A node's live definition: on a page of its own, or in a pane beside the tree."""

from rich.console import RenderableType
from textual.app import ComposeResult

from dawnline.core.errors import UsageError
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.sheets import node_sheet
from dawnline.tui.widgets.lines import unreadable
from dawnline.tui.widgets.sheet import Sheet

_RECENT = 14


def read_definition(workspace: Workspace, name: str) -> RenderableType:
    nodes = workspace.nodes.all()
    if name not in nodes:
        raise UsageError(f"a deploy has removed {name}")
    return node_sheet(nodes[name], nodes, workspace.nodes.recent(nodes[name].number, _RECENT))


class DefinitionPage(Page):
    crumb = "definition"
    body: Sheet
    reader: Reader[tuple[RenderableType, list[InstanceView]]]

    def __init__(self, node: str, instance: InstanceView | None) -> None:
        super().__init__()
        self._node, self._instance = node, instance
        self.body = Sheet()
        self.reader = Reader(self, self._show, lambda error: self.body.show(unreadable(error)))

    def compose(self) -> ComposeResult:
        yield self.body

    @property
    def instance(self) -> InstanceView | None:
        return self._instance

    @property
    def target_nodes(self) -> list[str]:
        return [self._node]

    def why_no_instance(self) -> str:
        return f"{self._node} has no instance today."

    def footer_hints(self) -> Hints:
        return [("back", None), ("page_down", "more"), ("pause", "pause or resume"), ("backfill", None)]

    def reload(self) -> None:
        workspace, keys = self.workspace, [self._instance.key] if self._instance else []
        self.reader.read(lambda: (read_definition(workspace, self._node), workspace.instances.get(keys)))

    def _show(self, read: tuple[RenderableType, list[InstanceView]]) -> None:
        self.body.show(read[0])
        self._instance = next(iter(read[1]), None)
