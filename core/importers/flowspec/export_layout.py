"""Finds the workflows and nodes in the documents of a DataWorks export.

Each version of FlowSpec lays them out differently: a workflow may be one file, or a folder of node files.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dawnline.core.common.errors import Mistake, ProjectError, UsageError
from dawnline.core.importers.flowspec.documents import SpecDocument
from dawnline.core.importers.flowspec.fields import Fields

# These keys make a node a control structure, such as a branch or a loop.
_STRUCTURE_KEYS = (
    *("branch", "join", "do-while", "doWhile", "for-each", "foreach", "forEach", "combined"),
    *("param-hub", "paramHub", "subflow", "paiflow"),
)


@dataclass(slots=True, eq=False)
class SpecNode:
    """Holds one node of the export."""

    document: SpecDocument
    fields: Fields
    name: str
    workflow: "SpecWorkflow"
    depends: list[Fields] = field(default_factory=list)
    container: str | None = None  # If the node is a step of a loop or a branch, this is that node's name.

    @property
    def place(self) -> str:
        return str(self.document.path)

    @property
    def id(self) -> str:
        return self.fields.text("id")

    @property
    def command(self) -> str:
        """Return the node's type in one spelling, such as `dideshell`."""
        return self.fields.part("script").part("runtime").word("command")

    def is_step_of(self, loop: "SpecNode") -> bool:
        """Return whether this node has a file of its own in the loop's folder."""
        return self.container == loop.name and _folder(loop.document) in _folder(self.document).parents

    @property
    def structure(self) -> str | None:
        """Return the key, such as `do-while`, that makes this node a control structure, if it has one."""
        return next((key for key in _STRUCTURE_KEYS if self.fields.raw.get(key)), None)

    @property
    def settings(self) -> Fields:
        """Return the node's own keys, with its workflow's keys as defaults."""
        return self.fields.over(self.fields.part("strategy"), self.workflow.settings)


@dataclass(slots=True, eq=False)
class SpecWorkflow:
    """Holds one workflow of the export."""

    document: SpecDocument
    name: str
    fields: Fields
    is_named: bool  # False if the export gives no name, so that the file's name is used.
    nodes: list[SpecNode] = field(default_factory=list)
    as_node: SpecNode | None = None  # the workflow itself as a node, if it can have parents and children

    @property
    def settings(self) -> Fields:
        return self.fields.over(self.fields.part("strategy"), self.document.header.part("metadata"))

    @property
    def is_manual(self) -> bool:
        return any(
            kind.startswith("manual")
            for kind in (self.document.header.word("kind"), self.fields.word("type"))
        )


@contextmanager
def locating_errors(document: SpecDocument, node: str | None = None) -> Iterator[None]:
    """Turn an error into a ProjectError that names the document and the node."""
    try:
        yield
    except ProjectError:
        raise
    except (UsageError, RecursionError) as error:
        cause = str(error) if isinstance(error, UsageError) else "it is nested too deeply"
        raise ProjectError(
            [Mistake(str(document.path), 0, f"node {node!r}: {cause}" if node else cause)]
        ) from None


def read_layout(documents: Sequence[SpecDocument]) -> tuple[list[SpecWorkflow], list[str]]:
    """Return the workflows and the warnings."""
    reader = _LayoutReader()
    for document in sorted(documents, key=_reading_order):
        with locating_errors(document):
            reader.add(document)
    for document, entry, nodes in reader.dependencies:
        with locating_errors(document):
            reader.attach(document, entry, nodes)
    return reader.workflows, reader.warnings


def _reading_order(document: SpecDocument) -> tuple[bool, bool, int]:
    """Sort a workflow's own file before the files of its nodes, and a loop's file before its steps."""
    return _is_node_file(document), bool(document.spec.raw.get("nodes")), len(document.path.parts)


def _is_node_file(document: SpecDocument) -> bool:
    return str(document.header.raw.get("kind")).endswith("Node") and not document.spec.raw.get("workflows")


class _LayoutReader:
    """Groups the nodes of the documents into workflows, and gives each node its dependencies."""

    def __init__(self) -> None:
        self.workflows: list[SpecWorkflow] = []
        self.warnings: list[str] = []
        # Each is a document, one of its dependency entries, and the nodes beside that entry, by name and id.
        self.dependencies: list[tuple[SpecDocument, Fields, dict[str, SpecNode]]] = []
        self._by_folder: dict[Path, list[SpecWorkflow]] = {}  # workflows whose nodes are in other files
        self._by_id: dict[tuple[str, str], SpecWorkflow] = {}  # by name and id
        self._fallback_workflows: dict[Path, SpecWorkflow] = {}  # for nodes that belong to no workflow
        self._containers: dict[Path, str] = {}  # the name of each loop or branch, by the folder of its steps
        self._all_nodes: dict[str, SpecNode] = {}  # by name and by id

    def add(self, document: SpecDocument) -> None:
        spec = document.spec
        nodes = []
        for fields in spec.parts("workflows"):
            workflow = self._add_workflow(document, fields)
            workflow.as_node = SpecNode(document, fields, workflow.name, workflow)
            members = [*self._add_nodes(document, fields, workflow), workflow.as_node]
            self._collect_dependencies(document, fields, members)
            nodes += members
        if spec.raw.get("nodes") or not nodes:
            workflow = (
                self._workflow_of_node_file(document)
                if _is_node_file(document)
                else self._add_workflow(document, spec)
            )
            nodes = [*self._add_nodes(document, spec, workflow), *nodes]
            if not nodes:
                workflow.as_node = SpecNode(document, spec, workflow.name, workflow)
        self._collect_dependencies(document, spec, nodes)

    def attach(self, document: SpecDocument, entry: Fields, nodes: dict[str, SpecNode]) -> None:
        """Give the entry's dependencies to the node that the entry names. Look in `nodes` first."""
        key = entry.target("nodeId")
        if node := nodes.get(key) or self._all_nodes.get(key):
            node.depends += entry.parts("depends")
        elif entry.parts("depends"):
            self.warnings.append(f"{document.path}: there are dependencies for {key!r}, but no such node")

    def _add_workflow(self, document: SpecDocument, fields: Fields) -> SpecWorkflow:
        name = fields.text("name")
        key = (name, fields.text("id"))
        # If each node has its own file, all those files repeat the workflow's name and id.
        if all(key) and fields is document.spec and key in self._by_id:
            return self._by_id[key]
        workflow = SpecWorkflow(document, name or document.stem, fields, is_named=bool(name))
        self._by_id[key] = workflow
        self.workflows.append(workflow)
        if not fields.raw.get("nodes"):
            self._by_folder.setdefault(_folder(document), []).append(workflow)
        return workflow

    def _workflow_of_node_file(self, document: SpecDocument) -> SpecWorkflow:
        """Return the workflow whose folder holds the node's file. Nodes outside all of them share one."""
        folder = _folder(document)
        for ancestor in (folder, *folder.parents):
            if candidates := self._by_folder.get(ancestor):
                path_parts = {
                    part for node in document.spec.parts("nodes") for part in _script_path_parts(node)
                }
                path_parts.update(folder.relative_to(ancestor).parts)
                # If several workflows share the folder, the node's path must name one of them.
                named = [workflow for workflow in candidates if workflow.name in path_parts]
                if named or len(candidates) == 1:
                    return (named or candidates)[0]
        top = Path(os.path.abspath(document.top))
        if top not in self._fallback_workflows:
            self._fallback_workflows[top] = SpecWorkflow(document, document.stem, Fields(), is_named=False)
            self.workflows.append(self._fallback_workflows[top])
        elif top.name:  # With more than one such file, the workflow is named after the folder.
            self._fallback_workflows[top].name = top.name
        return self._fallback_workflows[top]

    def _add_nodes(self, document: SpecDocument, holder: Fields, workflow: SpecWorkflow) -> list[SpecNode]:
        folder = _folder(document)
        nodes = []
        container = next(
            (self._containers[each] for each in folder.parents if each in self._containers), None
        )
        for number, fields in enumerate(holder.parts("nodes"), 1):
            name = fields.text("name", "id") or "".join(_script_path_parts(fields)[-1:])
            if not name:
                raise UsageError(f"node {number} has neither a 'name' nor an 'id'")
            node = SpecNode(document, fields, name, workflow, container=container)
            nodes.append(node)
            if node.structure and _is_node_file(document) and folder.name == name:
                self._containers[folder] = name
        workflow.nodes += nodes
        return nodes

    def _collect_dependencies(self, document: SpecDocument, holder: Fields, nodes: list[SpecNode]) -> None:
        """Save the dependencies for later, because they may name a node in a file that is not read yet."""
        by_key = {node.name: node for node in reversed(nodes)}
        by_key |= {node.id: node for node in reversed(nodes) if node.id}
        self._all_nodes.update(by_key)
        if len(nodes) == 1:
            by_key[""] = nodes[0]  # A dependency that names no node belongs to the only one.
        entries = (*holder.parts("flow"), *holder.parts("dependencies"))
        self.dependencies += [(document, entry, by_key) for entry in entries]


def _folder(document: SpecDocument) -> Path:
    return Path(os.path.abspath(document.path)).parent


def _script_path_parts(node: Fields) -> list[str]:
    return re.findall(r"[^/\\]+", node.part("script").text("path"))
