"""Answers questions about the graph of nodes. networkx is slow to load, so it is imported late."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from dawnline.core.model.definitions import Project

Vertex = TypeVar("Vertex", bound=Hashable)


def descendants(project: Project, names: Iterable[str]) -> set[str]:
    """Return the nodes that wait for any of `names` by same-cycle edges, directly or through others."""
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(project.nodes)
    graph.add_edges_from((edge.node, node.name) for node in project.nodes.values() for edge in node.after)
    children = {child for name in names for child in graph.successors(name)}
    return {name for layer in networkx.bfs_layers(graph, list(children)) for name in layer}


def consumers(project: Project) -> dict[str, list[str]]:
    """Return the nodes that read each output or name it in `after`, in the order of the files."""
    found: dict[str, list[str]] = {output: [] for node in project.nodes.values() for output in node.outputs}
    for node in project.nodes.values():
        for name in node.inputs:
            found.setdefault(name, []).append(node.name)
    return found


def cyclic_groups(edges: Iterable[tuple[Vertex, Vertex]]) -> list[list[Vertex]]:
    """Return each group of vertices that can all reach one another. A group is in the order of the edges."""
    edges = list(edges)
    if not _has_loop(edges):
        return []
    import networkx

    graph: networkx.DiGraph[Vertex] = networkx.DiGraph()
    graph.add_edges_from(edges)
    order = {vertex: position for position, vertex in enumerate(graph)}
    groups = (sorted(group, key=order.__getitem__) for group in networkx.strongly_connected_components(graph))
    return [group for group in groups if len(group) > 1 or graph.has_edge(group[0], group[0])]


def _has_loop(edges: Iterable[tuple[Vertex, Vertex]]) -> bool:
    sorter: TopologicalSorter[Vertex] = TopologicalSorter()
    for start, end in edges:
        sorter.add(start, end)
    try:
        sorter.prepare()
    except CycleError:
        return True
    return False


def loops(edges: list[tuple[Vertex, Vertex]]) -> list[list[Vertex]]:
    """Return one short loop from each cyclic group. A loop ends with the vertex that it starts with."""
    import networkx

    groups = cyclic_groups(edges)
    graph: networkx.DiGraph[Vertex] = networkx.DiGraph()
    graph.add_edges_from(edges if groups else [])
    found = []
    for group in groups:
        first = group[0]
        members = set(group)
        second = next(vertex for vertex in graph.successors(first) if vertex in members)
        found.append([first, *networkx.shortest_path(graph, second, first)])
    return found


def any_loop(successors: Mapping[Vertex, Sequence[Vertex]]) -> list[Vertex] | None:
    """Return one loop, or None. This is for graphs of instances, which are too large for networkx."""
    try:
        TopologicalSorter(successors).prepare()
    except CycleError as error:
        members = set(error.args[1])
        ordered = (vertex for vertex in successors if vertex in members)
        return loops([(start, end) for start in ordered for end in successors[start] if end in members])[0]
    return None
