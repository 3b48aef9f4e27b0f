"""Reads the nodes of the live version, and their recent attempts, for the commands and the console."""

from collections.abc import Mapping

from dawnline.core.model.pauses import PauseScope
from dawnline.core.scheduling.pauses import names_used
from dawnline.core.store import attempts
from dawnline.core.store.catalog import Catalog
from dawnline.core.workspace.instance_details import attempt_view
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, NodeView


class Nodes:
    """Gives the front ends access to the live nodes."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._cached: tuple[Catalog, Mapping[str, NodeView]] | None = None

    def all(self) -> Mapping[str, NodeView]:
        """Return the nodes by name. The same mapping is returned until a deploy or a pause changes it."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
            cached = self._cached
        if cached is not None:
            cached_catalog, views = cached
            if cached_catalog is catalog:
                return views
        views = _views(catalog)
        self._cached = catalog, views
        return views

    def connections(self) -> Mapping[str, tuple[str, ...]]:
        """Return the connections of each node that has any, including those that its `uses` names."""
        with self._state.snapshot() as snapshot:
            if not snapshot.catalog.settings.connections:
                return {}
        return connections_by_node(self.all())

    def find(self, text: str) -> int:
        """Return the number of the node with this name. Upper and lower case are the same."""
        with self._state.snapshot() as snapshot:
            return snapshot.catalog.find_live(text).number

    def recent(self, number: int, limit: int = 10) -> list[AttemptView]:
        """Return the node's last finished attempts, newest first."""
        with self._state.snapshot() as snapshot:
            found = attempts.recent(snapshot.connection, number, limit)
        return [attempt_view(attempt, self._state) for attempt in found]


def connections_by_node(nodes: Mapping[str, NodeView]) -> dict[str, tuple[str, ...]]:
    used = ((name, names_used(view.definition, PauseScope.CONNECTION)) for name, view in nodes.items())
    return {name: tuple(dict.fromkeys(connections)) for name, connections in used if connections}


def _views(catalog: Catalog) -> dict[str, NodeView]:
    # Each inner dict is used as a set that keeps its order.
    children: dict[str, dict[str, None]] = {name: {} for name in catalog.numbers}
    for node in catalog.project.nodes.values():
        for edge in node.after:
            children[edge.node][node.name] = None
    return {
        name: NodeView(number, catalog.nodes[number], catalog.entries[number].paused, tuple(children[name]))
        for name, number in catalog.numbers.items()
    }
