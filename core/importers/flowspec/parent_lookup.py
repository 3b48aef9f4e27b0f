"""Finds the parent that a FlowSpec dependency names: in its file, its workflow, the export or the project."""

import re
from collections.abc import Mapping, Sequence

from dawnline.core.common.names import fold
from dawnline.core.importers.flowspec.edges import EdgeType, SpecEdge, outputs_of, referred_output
from dawnline.core.importers.flowspec.export_layout import SpecNode, locating_errors
from dawnline.core.importers.flowspec.placeholders import placeholder_keys
from dawnline.core.importers.import_marks import mark_of
from dawnline.core.importers.proposal import NewNode, Proposal

# Every DataWorks project has this virtual root node. Dawnline needs none: a node may have no parent.
_ROOT = re.compile(r"(?i)[^.]+_root|([^.]+)\.\1_root")  # shop_root or shop.shop_root


def is_root(output: str) -> bool:
    return bool(_ROOT.fullmatch(output))


class NodeIndex:
    """Indexes the export's nodes by every name that a dependency may use for them."""

    def __init__(self, nodes: Sequence[SpecNode], project: str) -> None:
        self._project = project
        # The key is a scope (a document, a workflow, or None for the export), a kind of name, and the name.
        self._nodes: dict[tuple[object, str, str], SpecNode] = {}
        for node in nodes:
            with locating_errors(node.document, node.name):
                outputs = outputs_of(node, project)
                keys = [*(("output", each) for each in outputs), ("id", node.id), ("name", node.name)]
                # DataWorks gives a node default outputs: PROJECT.ID_out, and PROJECT.NAME.
                keys.append(("default", f"{node.id}_out"))
                if set(outputs) <= {node.id}:
                    keys.append(("default", node.name))
                scopes: list[object] = [node.document, node.workflow]
                if not referred_output(node, project):
                    scopes.append(None)  # the whole export
            for scope in scopes:
                for kind, key in keys:
                    self._nodes.setdefault((scope, kind, fold(key)), node)

    def add_outputs(self, node: SpecNode, outputs: Sequence[str]) -> None:
        for scope in (node.document, node.workflow, None):
            for output in outputs:
                self._nodes.setdefault((scope, "output", fold(output)), node)

    def find(self, child: SpecNode, edge: SpecEdge) -> SpecNode | None:
        """Return the edge's parent, or None if it is not in the export."""
        return self.find_with_output(child, edge)[0]

    def find_with_output(self, child: SpecNode, edge: SpecEdge) -> tuple[SpecNode | None, str]:
        """Return the edge's parent, and the output of that parent which the edge names.

        Some nodes only refer to another node. Then that other node is returned, if the export has it.
        """
        by_id = [("id", edge.node), ("name", edge.node)]
        by_output = [("output", edge.output), ("id", edge.output), ("name", edge.output)]
        by_output.append(("default", edge.output.partition(".")[2]))
        scopes = (child.document, child.workflow, None)
        # An id in the child's own file or workflow wins. Then outputs are tried, and then ids anywhere.
        lookups: list[tuple[object, str, str]] = [(scope, *key) for scope in scopes[:2] for key in by_id]
        lookups += [(scope, *key) for key in (*by_output, *by_id) for scope in scopes]
        for scope, kind, key in lookups:
            node = self._nodes.get((scope, kind, fold(key))) if key else None
            if node and not (node is child and kind == "default"):
                output = referred_output(node, self._project)
                target = self._nodes.get((None, "output", fold(output))) if output else None
                return target or node, output or edge.output
        return None, edge.output


class ParentFinder:
    """Finds the name of each edge's parent, and makes a placeholder for a parent that is missing."""

    def __init__(self, proposal: Proposal, index: NodeIndex, names: Mapping[SpecNode, str]) -> None:
        self._proposal = proposal
        self._index = index
        self._names = names  # the name that each node of the export has in Dawnline
        self._placeholders: dict[str, NewNode] = {}

    def name_of(self, child: SpecNode, edge: SpecEdge, file_nodes: list[NewNode], zone: str) -> str | None:
        """Return the parent's name, or None for DataWorks' root node.

        If the parent is missing, add a placeholder to `file_nodes`, with `zone` as its time zone.
        """
        if edge.type in (EdgeType.SELF, EdgeType.CHILDREN):
            return edge.type.name.lower()  # "self" or "children", as `previous` spells them
        proposal = self._proposal
        node = self._index.find(child, edge)
        if node and node in self._names:
            return self._names[node]
        output = referred_output(node, proposal.project) if node else (edge.output or edge.node)
        for key in (output, output.removeprefix(f"{proposal.project}.")):
            if known := proposal.existing.nodes.get(fold(key)):
                return known
        if is_root(output):
            return None
        if fold(output) not in self._placeholders:
            label = edge.label if edge.label and "." not in output else output
            name = node.name if node else label
            self._placeholders[fold(output)] = self._placeholder(name, output, child.place, zone)
            file_nodes.append(self._placeholders[fold(output)])
        return self._placeholders[fold(output)].name

    def _placeholder(self, wanted: str, output: str, place: str, zone: str) -> NewNode:
        name = self._proposal.claim_name(wanted, place, is_invented=True)
        needs_output = self._proposal.claim_output(output, name) == name and name != output
        cause = f"it stands for {output}, a parent outside the export"
        self._proposal.warn(place, f"{name!r} is a paused placeholder: {cause}")
        keys = {"schedule": "daily 00:00", "timezone": zone, "outputs": [output] if needs_output else []}
        return NewNode(name, mark_of(fold(output)), keys | placeholder_keys(cause))
