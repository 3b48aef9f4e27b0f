"""The tree of workflows and nodes, with how each stands today. It is worked out off the UI thread."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dawnline.core.dispatch.states import ShownState, State
from dawnline.core.workspace.views import InstanceView, NodeView
from dawnline.tui.listing import is_trouble, severity

Path = tuple[str, ...]  # a workflow, one of its nodes, a child of that, and so on


class Branch(NamedTuple):
    path: Path
    node: NodeView | None  # None for a workflow
    opened: bool | None  # None with nothing below


@dataclass(frozen=True, slots=True)
class Outline:
    nodes: Mapping[str, NodeView]
    source: Sequence[InstanceView]
    workflows: dict[str, list[str]]
    instances: dict[str, list[InstanceView]]  # by node, in order of time
    counts: dict[str, Counter[ShownState]]  # by workflow

    def telling(self, node: str) -> InstanceView | None:
        """The instance that stands for a node: the worst under way or in trouble, else the latest to run."""
        instances = self.instances.get(node, [])
        calm = (State.WAITING, State.SUCCEEDED)
        if notable := [each for each in instances if each.state not in calm or is_trouble(each)]:
            return min(notable, key=severity)
        done = [each for each in instances if each.state is State.SUCCEEDED]
        return done[-1] if done else next(iter(instances), None)

    def branches(self, opened: Collection[Path]) -> list[Branch]:
        """What is in sight. Children are looked at only below what is open."""
        return [branch for name in self.workflows for branch in self._from((name,), opened)]

    def _from(self, top: Path, opened: Collection[Path]) -> Iterator[Branch]:
        stack = [top]
        while stack:
            path = stack.pop()
            node = self.nodes[path[-1]] if len(path) > 1 else None
            below = node.children if node else self.workflows[path[0]]
            yield Branch(path, node, path in opened if below else None)
            if path in opened:
                stack += [(*path, name) for name in reversed(below)]


def outline_of(nodes: Mapping[str, NodeView], today: Sequence[InstanceView]) -> Outline:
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
    return Outline(nodes, today, dict(sorted(workflows.items())), instances, counts)
