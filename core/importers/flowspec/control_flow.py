"""Reads all the control nodes of an export, and connects them to the nodes around them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import ITEM
from dawnline.core.common.names import fold
from dawnline.core.importers.flowspec.assignments import OUTPUTS, Assignment, read_assignment
from dawnline.core.importers.flowspec.branches import CHOSEN, SpecBranch, read_branches
from dawnline.core.importers.flowspec.code_files import Code
from dawnline.core.importers.flowspec.control_nodes import Control, control_of
from dawnline.core.importers.flowspec.edges import EdgeType, SpecEdge, output_under
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.flowspec.loops import LIST_VARIABLE, constant_items, list_variable, only_step
from dawnline.core.importers.flowspec.merges import SpecMerge, read_merge
from dawnline.core.importers.flowspec.parent_lookup import NodeIndex, is_root
from dawnline.core.importers.flowspec.passed_values import (
    CURRENT_ITEM,
    PassedValues,
    ValueAt,
    ValueSource,
    passed_variables,
    result_reference,
    variables_of,
)
from dawnline.core.model.definitions import RunIf


class ControlFlow:
    """Knows each control node's definition. Call `read` for all nodes before any other method."""

    def __init__(
        self,
        nodes: Sequence[SpecNode],
        index: NodeIndex,
        edges: Mapping[SpecNode, list[SpecEdge]],
        names: Mapping[SpecNode, str],
        project: str,
    ) -> None:
        self.assignments: dict[SpecNode, Assignment] = {}
        self.branches: dict[SpecNode, list[SpecBranch]] = {}
        self.steps: dict[SpecNode, SpecNode] = {}  # the one working step of each loop
        self.loop_of: dict[SpecNode, SpecNode] = {}  # for the steps of those loops that have their own files
        self.obstacles: dict[SpecNode, str] = {}  # why a control node cannot be converted
        self._merges: dict[SpecNode, SpecMerge] = {}
        self._contained = [node for node in nodes if node.container]
        self._index = index
        self._edges = edges
        self._names = names
        self._project = project

    def read(self, node: SpecNode, code: Code) -> None:
        """Read a control node. A branch adds its outputs to the index, and a merge adds its edges."""
        try:
            match control_of(node):
                case Control.ASSIGNMENT:
                    self.assignments[node] = read_assignment(node, code)
                case Control.BRANCH:
                    self.branches[node] = read_branches(node, code.text, self._project)
                    self._index.add_outputs(node, [branch.output for branch in self.branches[node]])
                case Control.MERGE:
                    self._merges[node] = read_merge(node, code.text, self._project)
                    self._edges[node].extend(self._merges[node].edges)
                case Control.LOOP:
                    in_files = [each for each in self._contained if each.is_step_of(node)]
                    self.steps[node] = only_step(node, in_files)
                    self.loop_of |= dict.fromkeys(in_files, node)
        except UsageError as error:
            self.obstacles[node] = str(error)

    def definition(self, node: SpecNode) -> object:
        """Return what a later import must compare, besides the code, to see that the node has changed."""
        if node in self.branches and node.structure:
            return [branch.condition for branch in self.branches[node]]
        if node in self._merges and node.structure:
            merge = self._merges[node]
            return sorted(map(sorted, merge.accepted)), sorted(merge.operators), merge.ends_as
        if node in self.steps:
            with suppress(UsageError):
                return constant_items(list_variable(node))
        return None

    def passed_values(self, node: SpecNode) -> PassedValues:
        """Return the values that the node's code, or the code of a loop's step, can get from outside."""
        values = self._own_passed_values(node, node)
        if node not in self.steps:
            return values
        source = self._source(node, list_variable(node))
        # A row of one column can also be read as ${dag.foreach.current[0]}.
        item_indexes = ("", "[0]") if source and source.assignment.columns else ("",)
        return {
            **{f"dag.input.{name}": value for name, value in values.items()},
            **self._own_passed_values(node, self.steps[node]),
            CURRENT_ITEM: lambda indexes: f"${{{ITEM}}}" if indexes in item_indexes else None,
            f"dag.{LIST_VARIABLE}": source.value_at if source else None,
        }

    def items(self, loop: SpecNode) -> str | list[str]:
        """Return the loop's `for_each`. Raise UsageError if its list cannot be passed."""
        variable = list_variable(loop)
        source = self._source(loop, variable)
        if source is None:
            return constant_items(variable)
        if reference := source.as_list():
            return reference
        raise UsageError(f"it runs over the rows of {source.name!r}, which must have one named column")

    def run_if(self, node: SpecNode) -> RunIf:
        """Return a merge node's rule. Raise UsageError if none fits."""
        merge = self._merges[node]
        merged = {self._index.find(node, edge) or edge.output for edge in merge.edges}
        parents = {
            self._index.find(node, edge) or edge.output
            for edge in self._edges[node]
            if edge.type is EdgeType.NORMAL and not is_root(edge.output)
        }
        if parents - merged:
            raise UsageError("it has a parent that its logic does not name")
        if any(isinstance(each, SpecNode) and control_of(each) is Control.BRANCH for each in merged):
            raise UsageError("it merges a branch node itself, and not the nodes of its branches")
        return merge.run_if(follows_branch=self._follows_branch(node))

    def when(self, edges: Sequence[tuple[SpecNode, SpecEdge]]) -> dict[str, Any]:
        """Return the `when` for these edges, each with its owner. All their branches must be chosen."""
        references: dict[str | None, None] = {}
        for owner, edge in edges:
            parent, output = self._index.find_with_output(owner, edge)
            if parent in self.branches and parent in self._names and edge.type is EdgeType.NORMAL:
                for branch in self.branches[parent]:
                    if fold(branch.output) == fold(output):
                        references[result_reference(self._names[parent], branch.result)] = None
        values = [each for each in references if each]
        return {"value": " ".join(values), "is": " ".join([CHOSEN] * len(values))} if values else {}

    def has_branch_parent(self, node: SpecNode) -> bool:
        return any(parent in self.branches for parent in self._parents(node, EdgeType.NORMAL))

    def _follows_branch(self, node: SpecNode) -> bool:
        """Return whether a branch node of the export is above this node."""
        seen = {node}
        pending = [node]
        while pending:
            for parent in self._parents(pending.pop(), EdgeType.NORMAL) - seen:
                if control_of(parent) is Control.BRANCH:
                    return True
                seen.add(parent)
                pending.append(parent)
        return False

    def _parents(self, node: SpecNode, edge_type: EdgeType) -> set[SpecNode]:
        found = (self._index.find(node, edge) for edge in self._edges[node] if edge.type is edge_type)
        return set(filter(None, found))

    def _own_passed_values(self, node: SpecNode, holder: SpecNode) -> dict[str, ValueAt | None]:
        sources = {name: self._source(node, each) for name, each in passed_variables(holder).items()}
        return {name: source.value_at if source else None for name, source in sources.items()}

    def _source(self, reader: SpecNode, variable: Fields) -> ValueSource | None:
        """Return the assignment whose value the variable takes, if it is in the export and this cycle."""
        if not (variable.raw.get("referenceVariable") or variable.word("type") in ("nodeoutput", "")):
            return None
        origin = variable.part("referenceVariable", "variable") or variable
        parents = self._parents(reader, EdgeType.NORMAL)
        candidates: set[SpecNode | None] = set(parents)
        if origin.raw.get("node"):
            candidates = {self._index.find(reader, self._edge_to(reader, origin))}
        candidates -= {reader, *(self._parents(reader, EdgeType.OTHER) - parents)}
        sources = [each for each in candidates if each and self._returns(each, origin.text("name"))]
        if len(sources) != 1 or sources[0] not in self.assignments:
            return None
        return ValueSource(self._names[sources[0]], self.assignments[sources[0]])

    def _edge_to(self, reader: SpecNode, origin: Fields) -> SpecEdge:
        if not isinstance(origin.raw["node"], dict):
            return SpecEdge(EdgeType.NORMAL, origin.target("node"))
        node = origin.part("node")
        return SpecEdge(
            EdgeType.NORMAL, node.target("nodeId"), output_under(reader, node, "output", self._project)
        )

    @staticmethod
    def _returns(node: SpecNode, name: str) -> bool:
        """Return whether the node is an assignment, and the output variable with this name is its value."""
        declared = {each.text("name"): each.text("value") for each in variables_of(node, "outputs")}
        is_value = name == OUTPUTS or declared.get(name) == f"${{{OUTPUTS}}}"
        return is_value and control_of(node) is Control.ASSIGNMENT
