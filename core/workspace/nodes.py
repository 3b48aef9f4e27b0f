"""The live nodes."""

from collections.abc import Mapping

from dawnline.core.store import attempts
from dawnline.core.store.catalog import Catalog
from dawnline.core.workspace.instances import attempt_view
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, NodeView


class Nodes:
    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._known: tuple[Catalog, Mapping[str, NodeView]] | None = None

    def all(self) -> Mapping[str, NodeView]:
        """By name. It is the same mapping until a deploy or a pause changes it."""
        with self._state.look() as look:
            catalog, known = look.catalog, self._known
        if known is None or known[0] is not catalog:
            known = self._known = catalog, _views(catalog)
        return known[1]

    def find(self, text: str) -> int:
        """The number of a node, by its name as typed."""
        with self._state.look() as look:
            return look.catalog.find_live(text).number

    def recent(self, number: int, limit: int = 10) -> list[AttemptView]:
        """Its last finished attempts, newest first."""
        with self._state.look() as look:
            found = attempts.recent(look.connection, number, limit)
        return [attempt_view(attempt, self._state) for attempt in found]


def _views(catalog: Catalog) -> dict[str, NodeView]:
    children: dict[str, dict[str, None]] = {name: {} for name in catalog.numbers}
    for node in catalog.project.nodes.values():
        for edge in node.after:
            children[edge.node][node.name] = None
    return {
        name: NodeView(number, catalog.nodes[number], catalog.entries[number].paused, tuple(children[name]))
        for name, number in catalog.numbers.items()
    }
