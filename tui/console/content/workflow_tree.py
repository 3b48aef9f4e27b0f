"""Builds the tree of workflows and nodes, with today's states. This runs in a background thread."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dawnline.core.model.states import ShownState, State
from dawnline.core.workspace.views import InstanceView, NodeView
from dawnline.tui.console.content.instance_listing import is_trouble, severity

TreePath = tuple[str, ...]  # a workflow, one of its nodes, a child of that, and so on


class Branch(NamedTuple):
    """Holds one visible line of the tree."""

    path: TreePath
    node: NodeView | None  # None for a workflow
    opened: bool | None  # None if nothing is below it


@dataclass(frozen=True, slots=True)
class WorkflowTree:
    """Groups the nodes by workflow, and today's instances by node."""

    nodes: Mapping[str, NodeView]
    source: Sequence[InstanceView]  # all of today's instances
    workflows: dict[str, list[str]]  # the names of each workflow's nodes
    instances: dict[str, list[InstanceView]]  # by node, in order of time
    counts: dict[str, Counter[ShownState]]  # by workflow

    def representative(self, node: str) -> InstanceView | None:
        """Return the instance that represents a node.

        That is the worst one that is active or in trouble. If there is none, it is the latest that ran.
        A triggered instance that has succeeded does not stand in for the node's scheduled ones.
        """
        instances = self.instances.get(node, [])
        ordinary = (State.WAITING, State.SUCCEEDED)
        if notable := [each for each in instances if each.state not in ordinary or is_trouble(each)]:
            return min(notable, key=severity)
        instances = [each for each in instances if each.run is None] or instances
        done = [each for each in instances if each.state is State.SUCCEEDED]
        return done[-1] if done else next(iter(instances), None)

    def branches(self, opened: Collection[TreePath], only: Collection[str] | None = None) -> list[Branch]:
        """Return the visible lines. Children are looked up only below the branches that are open.

        If `only` is given, each workflow lists only those nodes, and a workflow without any is left out.
        """
        branches: list[Branch] = []
        for workflow, names in self.workflows.items():
            listed = names if only is None else [name for name in names if name in only]
            if listed:
                branches += self._walk(workflow, listed, opened)
        return branches

    def _walk(self, workflow: str, names: list[str], opened: Collection[TreePath]) -> Iterator[Branch]:
        stack: list[TreePath] = [(workflow,)]
        while stack:
            path = stack.pop()
            node = self.nodes[path[-1]] if len(path) > 1 else None
            below = node.children if node else names
            is_open = path in opened
            yield Branch(path, node, is_open if below else None)
            if is_open:
                stack += [(*path, name) for name in reversed(below)]


def build_tree(nodes: Mapping[str, NodeView], today: Sequence[InstanceView]) -> WorkflowTree:
    workflows: dict[str, list[str]] = {}
    for name, view in nodes.items():
        workflows.setdefault(view.definition.workflow, []).append(name)
    instances: dict[str, list[InstanceView]] = {}
    for instance in today:
        instances.setdefault(instance.node, []).append(instance)
    counts = {
        workflow: Counter(instance.shown_state for name in names for instance in instances.get(name, ()))
        for workflow, names in workflows.items()
    }
    return WorkflowTree(nodes, today, dict(sorted(workflows.items())), instances, counts)
