"""Finding the node that each dependency means: in its file, its workflow, the export, or the project."""

import re
from collections.abc import Mapping, Sequence

from dawnline.core.project.importers.flowspec.edges import Edge, EdgeType, outputs_of, referred_output
from dawnline.core.project.importers.flowspec.outline import SpecNode, blaming
from dawnline.core.project.importers.flowspec.placeholders import placeholder_keys
from dawnline.core.project.importers.marks import mark_of
from dawnline.core.project.importers.proposal import NewNode, Proposal
from dawnline.core.project.names import fold

# Every DataWorks project has this virtual node. Ours is no node: whatever has no parent hangs from it.
_ROOT = re.compile(r"(?i)[^.]+_root|([^.]+)\.\1_root")


class Directory:
    """The export's nodes, by all that a dependency may call them."""

    def __init__(self, nodes: Sequence[SpecNode], project: str) -> None:
        self._project = project
        self._nodes: dict[tuple[object, str, str], SpecNode] = {}
        for node in nodes:
            with blaming(node.document, node.name):
                outputs = outputs_of(node, project)
                keys = [*(("output", each) for each in outputs), ("id", node.id), ("name", node.name)]
                keys += [
                    ("default", f"{node.id}_out"),
                    *[("default", node.name)] * (set(outputs) <= {node.id}),
                ]
                is_reference = referred_output(node, project)
            for scope in (node.document, node.workflow, *[None] * (not is_reference)):
                for kind, key in keys:
                    self._nodes.setdefault((scope, kind, fold(key)), node)

    def find(self, child: SpecNode, edge: Edge) -> SpecNode | None:
        """A reference is returned only if what it refers to is not in the export."""
        by_id = [("id", edge.node), ("name", edge.node)]
        by_output = [("output", edge.output), ("id", edge.output), ("name", edge.output)]
        by_output.append(("default", edge.output.partition(".")[2]))
        scopes = (child.document, child.workflow, None)
        wanted: list[tuple[object, str, str]] = [(scope, *key) for scope in scopes[:2] for key in by_id]
        wanted += [(scope, *key) for key in (*by_output, *by_id) for scope in scopes]
        for scope, kind, key in wanted:
            node = self._nodes.get((scope, kind, fold(key))) if key else None
            if node and not (node is child and kind == "default"):
                output = referred_output(node, self._project)
                return (output and self._nodes.get((None, "output", fold(output)))) or node
        return None


class Parents:
    """Names the parent of each edge, and makes a placeholder for one that is nowhere."""

    def __init__(self, proposal: Proposal, directory: Directory, names: Mapping[SpecNode, str]) -> None:
        self._proposal, self._directory, self._names = proposal, directory, names
        self._outside: dict[str, NewNode] = {}

    def name_of(self, child: SpecNode, edge: Edge, beside: list[NewNode], zone: str) -> str | None:
        """None is the root. A placeholder is added to `beside`, in the child's zone."""
        if edge.type in (EdgeType.SELF, EdgeType.CHILDREN):
            return edge.type.name.lower()
        proposal, node = self._proposal, self._directory.find(child, edge)
        if node and node in self._names:
            return self._names[node]
        output = referred_output(node, proposal.project) if node else edge.output or edge.node
        for key in (output, output.removeprefix(f"{proposal.project}.")):
            if known := proposal.existing.nodes.get(fold(key)):
                return known
        if _ROOT.fullmatch(output):
            return None
        if fold(output) not in self._outside:
            name = node.name if node else edge.label if edge.label and "." not in output else output
            self._outside[fold(output)] = self._placeholder(name, output, child.place, zone)
            beside.append(self._outside[fold(output)])
        return self._outside[fold(output)].name

    def _placeholder(self, wanted: str, output: str, place: str, zone: str) -> NewNode:
        name = self._proposal.claim_name(wanted, place, is_invented=True)
        is_own = self._proposal.claim_output(output, name) == name and name != output
        cause = f"it stands for {output}, a parent outside the export"
        self._proposal.warn(place, f"{name!r} is a paused placeholder: {cause}")
        keys = {"schedule": "daily 00:00", "timezone": zone, "outputs": [output] * is_own}
        return NewNode(name, mark_of(fold(output)), keys | placeholder_keys(cause))
