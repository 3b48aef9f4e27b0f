"""Finds which nodes take over the work of others, from one version of a project to the next.

For example, if `load` is removed and the new node `load_v2` writes its table, `load_v2` is its *successor*.
A deploy uses this in `engine/find_moved_work.py`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from dawnline.core.common.names import fold
from dawnline.core.model.definitions import Node, Project

Pair = tuple[str, str]  # the name of an old node, and the name of a node that does its work


def with_renames(project: Project, new_names: Mapping[str, str]) -> Project:
    """Return the project with some nodes renamed everywhere. `new_names` maps an old name to its new name."""
    if not new_names:
        return project

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new_names.get(name, name) for name in names)

    nodes = [
        replace(
            node,
            name=new_names.get(node.name, node.name),
            after=tuple(replace(edge, node=new_names.get(edge.node, edge.node)) for edge in node.after),
            previous=renamed(node.previous),
        )
        for node in project.nodes.values()
    ]
    baselines = {
        name: replace(baseline, nodes=renamed(baseline.nodes))
        for name, baseline in project.settings.baselines.items()
    }
    return Project(replace(project.settings, baselines=baselines), {node.name: node for node in nodes})


def find_successors(old: Project, new: Project) -> dict[str, list[str]]:
    """Return, for each old node, the other nodes that take over its outputs, children or baselines.

    A node that has the same name in both versions is the same node.
    """
    finder = _SuccessorFinder(old, new)
    pairs = {*finder.by_outputs(), *finder.by_baselines()}
    unexamined = [*pairs, *((name, name) for name in old.nodes.keys() & new.nodes.keys())]
    while unexamined:
        new_pairs = set(finder.by_parents(*unexamined.pop())) - pairs
        pairs |= new_pairs
        unexamined += new_pairs
    successors = defaultdict(list)
    for name, successor in sorted(pairs):
        if name != successor:
            successors[name].append(successor)
    return dict(successors)


def parent_names(node: Node) -> tuple[set[str], set[str]]:
    """Return the node's parents in the same cycle, and those in the previous cycle."""
    return {edge.node for edge in node.after}, set(node.previous)


class _SuccessorFinder:
    """Yields pairs of an old node and its possible successor, from three kinds of evidence."""

    def __init__(self, old: Project, new: Project) -> None:
        self._old = old
        self._new = new
        self._old_producers = defaultdict(set)
        for node in old.nodes.values():
            for output in node.outputs:
                self._old_producers[fold(output)].add(node.name)
        self._removed_by_task = defaultdict(set)
        for name in old.nodes.keys() - new.nodes.keys():
            if old.nodes[name].task:
                self._removed_by_task[_task_signature(old.nodes[name])].add(name)

    def by_outputs(self) -> Iterator[Pair]:
        """Pair each node with the old nodes whose outputs it has taken over."""
        for name in self._new.nodes:
            for producer in self._earlier_producers(name):
                yield producer, name

    def by_baselines(self) -> Iterator[Pair]:
        """Pair the nodes that have left a baseline with the nodes that have joined it."""
        for name, baseline in self._new.settings.baselines.items():
            if before := self._old.settings.baselines.get(name):
                yield from self._replacements(set(before.nodes), set(baseline.nodes))

    def by_parents(self, old_name: str, new_name: str) -> Iterator[Pair]:
        """Pair the parents that the old node had with those that replace them as parents of the new node."""
        old_parents = parent_names(self._old.nodes[old_name])
        new_parents = parent_names(self._new.nodes[new_name])
        replacements: list[Pair] = []
        for before, after in zip(old_parents, new_parents, strict=True):
            replacements += self._replacements(before, after)
        yield from replacements
        if old_name == new_name:
            return
        # The old node may have been split into several steps. So a newly added parent of its successor is
        # also a successor, unless that parent replaces some other node.
        replacing = {successor for name, successor in replacements if name not in self._new.nodes}
        same_cycle_parents, _ = new_parents
        for parent in same_cycle_parents - self._old.nodes.keys() - replacing:
            if not self._origins(parent):
                yield old_name, parent

    def _replacements(self, before: set[str], after: set[str]) -> Iterator[Pair]:
        """Pair each name that is gone with the added names that may replace it.

        An added name may replace any name that is gone, unless it has the outputs or task of a different one.
        """
        gone = before - after
        added = after - before
        if not gone:
            return
        origins = {name: self._origins(name) for name in added}
        for name in gone:
            candidates = [each for each in added if name in origins[each] or not origins[each]]
            for successor in candidates or added:
                yield name, successor

    def _origins(self, name: str) -> set[str]:
        """Return the old nodes whose outputs or task this node has."""
        same_task = self._removed_by_task.get(_task_signature(self._new.nodes[name]), set())
        return self._earlier_producers(name) | same_task

    def _earlier_producers(self, name: str) -> set[str]:
        """Return the old nodes that wrote one of this node's outputs, and do not write it any more."""
        found = set()
        for output in map(fold, self._new.nodes[name].outputs):
            for producer in self._old_producers.get(output, ()):
                new_definition = self._new.nodes.get(producer)
                if new_definition is None or output not in map(fold, new_definition.outputs):
                    found.add(producer)
        return found


def _task_signature(node: Node) -> str:
    """Return a text that is equal for nodes with the same task, parameters and list of items."""
    return repr((node.task, node.params, node.for_each))
