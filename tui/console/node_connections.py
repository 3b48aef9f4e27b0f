"""Tells the footer which connections a node uses, without making it wait for the database."""

from collections.abc import Mapping

from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import Background


class NodeConnections:
    """Reads the nodes' connections when they are first needed, because that parses every definition."""

    def __init__(self, workspace: Workspace, background: Background) -> None:
        self._workspace = workspace
        self._background = background
        self._version: int | None = None
        self._by_node: Mapping[str, tuple[str, ...]] = {}

    def of(self, node: str, version: int) -> tuple[str, ...]:
        """Return the node's connections, as far as they have been read. `version` is the live version."""
        if version != self._version:
            self._version = version
            self._background.run(self._workspace.nodes.connections, self._keep, lambda _: None)
        return self._by_node.get(node, ())

    def _keep(self, by_node: Mapping[str, tuple[str, ...]]) -> None:
        self._by_node = by_node
