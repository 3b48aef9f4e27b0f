"""Finds the nodes that a node waits for, by the live definitions. It parses only the nodes that it visits."""

from collections.abc import Callable, Iterable

from dawnline.core.model.definitions import Baseline
from dawnline.core.store.catalog import Catalog


def ancestors_of(
    catalog: Catalog, names: Iterable[str], follow: Callable[[str], bool] = lambda _: True
) -> set[str]:
    """Return the nodes' parents, and the ancestors of those parents for which `follow` is true."""
    found: set[str] = set()
    to_visit = list(names)
    while to_visit:
        node = catalog.nodes[catalog.numbers[to_visit.pop()]]
        new = {edge.node for edge in node.after} - found
        found |= new
        to_visit += filter(follow, new)
    return found


def nodes_in_scope(catalog: Catalog, baseline: Baseline) -> set[str]:
    """Return the baseline's nodes, and all that they wait for in the same cycle."""
    return {*baseline.nodes, *ancestors_of(catalog, baseline.nodes)}
