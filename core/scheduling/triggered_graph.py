"""Decides which nodes a triggered run has, and which nodes each of them waits for."""

from collections.abc import Container
from datetime import date

from dawnline.core.common.names import fold
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Node, Project
from dawnline.core.scheduling.graph import cyclic_groups
from dawnline.core.scheduling.parameters import results_needed


def why_not_valid(node: Node, day: date) -> str | None:
    if node.valid_from and day < node.valid_from:
        return f"its valid_from is {node.valid_from}"
    if node.valid_until and day > node.valid_until:
        return f"its valid_until is {node.valid_until}"
    return None


def nodes_of_run(project: Project, named: str, now: float) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Return the named node and its descendants, nearest first, each with its parents in the run.

    Also return the descendants that are not valid today, each with the reason. The run stops at those.
    """
    children: dict[str, list[Node]] = {}
    for node in project.nodes.values():
        for edge in node.after:
            children.setdefault(edge.node, []).append(node)
    names = [named]
    places = {named: 0}
    left_out = {}
    for name in names:  # The list grows during the loop.
        for node in children.get(name, ()):
            if reason := why_not_valid(node, day_of(now, node.timezone)):
                left_out[node.name] = reason
            elif node.name not in places:
                places[node.name] = len(names)
                names.append(node.name)
    links = [
        (parent, child)
        for child in names[1:]
        for parent in dict.fromkeys(edge.node for edge in project.nodes[child].after)
        if parent in places
    ]
    # With ranges, nodes can wait for each other in a circle, at different times. All instances of a run
    # have the same time. So inside such a circle, only the edges that lead away from the named node stay.
    group_of = {name: group[0] for group in cyclic_groups(links) for name in group}
    parents: dict[str, list[str]] = {name: [] for name in names}
    for parent, child in links:
        is_in_cycle = parent in group_of and group_of[parent] == group_of.get(child)
        if not is_in_cycle or places[parent] < places[child]:
            parents[child].append(parent)
    return parents, left_out


def needed_parents(node: Node, given: Container[str], *, is_named: bool) -> list[str]:
    """Return the nodes that a triggered instance waits for. The named node needs only those that it reads."""
    parents = list(dict.fromkeys(edge.node for edge in node.after))
    if not is_named:
        return parents
    texts = [text for name, text in node.params.items() if name not in given]
    texts += node.expressions_outside_params
    sources = {fold(reference.node) for reference in results_needed(node, texts, given)}
    return [name for name in parents if fold(name) in sources]
