"""Reads the graph of the live nodes, and the instances around one instance."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise

from dawnline.core.scheduling.node_graph import NodeGraph
from dawnline.core.store import edges, instances
from dawnline.core.store.edges import Edge
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.views import InstanceView, view_of
from dawnline.core.workspace.workspace import Workspace

__all__ = ["Direction", "Edge", "Neighbourhood", "read_neighbourhood", "read_node_graph"]

_MOST_WITH_EDGES = 40  # Edges are read for this many instances of each level.


class Direction(IntEnum):
    """Says which way to follow edges. Multiply it by a distance to get a level."""

    UP = -1
    DOWN = 1


@dataclass(slots=True)
class Neighbourhood:
    """Holds the instances that are a few edges away from one instance, which is the centre."""

    centre: int
    ids: dict[int, str] = field(default_factory=dict)
    instances: dict[int, InstanceView] = field(default_factory=dict)  # only those that are stored
    # The keys of each level, in order. Level -1 has the parents, and level 2 has the children's children.
    levels: dict[int, list[int]] = field(default_factory=dict)
    # These hold an instance's edges by the key of the other end. In a long level, only some instances
    # are listed here.
    parents: dict[int, dict[int, Edge]] = field(default_factory=dict)
    children: dict[int, dict[int, Edge]] = field(default_factory=dict)

    def edges_of(self, key: int, direction: Direction) -> dict[int, Edge]:
        return (self.parents if direction is Direction.UP else self.children).get(key, {})

    def has_edges_of(self, key: int) -> bool:
        """Return whether the edges of this instance have been read."""
        return key in self.parents


def read_node_graph(workspace: Workspace) -> NodeGraph:
    with workspace.state.snapshot() as snapshot:
        return NodeGraph(snapshot.catalog.project)


def read_neighbourhood(
    workspace: Workspace,
    centre: int,
    *,
    level_count: int,
    wanted: Collection[int],
    key_path: Sequence[int],
    order: Callable[[int, InstanceView | None], tuple[int, ...]],
) -> Neighbourhood:
    """Read `level_count` levels, the centre included. If one direction ends early, the other gets more.

    Each level is sorted by `order`. Edges are read only for its first instances, and for those in `wanted`.
    """
    found = Neighbourhood(centre, levels={0: [centre]})
    with workspace.state.snapshot() as snapshot:
        _add_instances(found, snapshot, [centre])
        _add_edges(found, snapshot, [centre])
        for distance in range(1, level_count):
            for direction in Direction:
                inner = found.levels.get(direction * (distance - 1), [])
                keys = {key for each in inner for key in found.edges_of(each, direction)} - found.ids.keys()
                if not keys or len(found.levels) == level_count:
                    continue
                if distance > 1:
                    # If a level has two neighbours of the key path, the edge between them cannot be drawn.
                    # So the outer one is left for the next level.
                    steps = pairwise(key_path if direction is Direction.DOWN else key_path[::-1])
                    keys -= {outer for inner_key, outer in steps if inner_key in keys}
                _add_instances(found, snapshot, keys)
                by_name = sorted(keys, key=lambda key: found.ids[key].rpartition("@"))
                level = sorted(by_name, key=lambda key: order(key, found.instances.get(key)))
                found.levels[direction * distance] = level
                _add_edges(found, snapshot, {*level[:_MOST_WITH_EDGES], *keys.intersection(wanted)})
    return found


def _add_instances(found: Neighbourhood, snapshot: Snapshot, keys: Collection[int]) -> None:
    found.ids |= {key: snapshot.catalog.id_of(key) for key in keys}
    for key, instance in instances.by_keys(snapshot.connection, keys).items():
        found.instances[key] = view_of(instance, snapshot.catalog)


def _add_edges(found: Neighbourhood, snapshot: Snapshot, keys: Collection[int]) -> None:
    for key in keys:
        found.parents[key] = {}
        found.children[key] = {}
    for edge in edges.to_parents(snapshot.connection, keys):
        found.parents[edge.child][edge.parent] = edge
    for edge in edges.to_children(snapshot.connection, keys):
        found.children[edge.parent][edge.child] = edge
