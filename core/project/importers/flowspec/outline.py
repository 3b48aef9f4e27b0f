"""The workflows and nodes of an export, whichever way its version lays them out."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dawnline.core.errors import Mistake, ProjectError, UsageError
from dawnline.core.project.importers.flowspec.documents import Document
from dawnline.core.project.importers.flowspec.fields import Fields

# Keys that make a node a branch, a loop or the like.
STRUCTURES = (
    *("branch", "join", "do-while", "doWhile", "for-each", "foreach", "forEach", "combined"),
    *("param-hub", "paramHub", "subflow", "paiflow"),
)


@dataclass(slots=True, eq=False)
class SpecNode:
    document: Document
    fields: Fields
    name: str
    workflow: "SpecWorkflow"
    depends: list[Fields] = field(default_factory=list)
    container: str | None = None  # the loop that it is a step of

    @property
    def place(self) -> str:
        return str(self.document.path)

    @property
    def id(self) -> str:
        return self.fields.text("id")

    @property
    def structure(self) -> str | None:
        return next((key for key in STRUCTURES if self.fields.raw.get(key)), None)

    @property
    def settings(self) -> Fields:
        """Its own keys over those of its workflow."""
        return self.fields.over(self.fields.part("strategy"), self.workflow.settings)


@dataclass(slots=True, eq=False)
class SpecWorkflow:
    document: Document
    name: str
    fields: Fields
    is_named: bool  # by the export, rather than after a file
    nodes: list[SpecNode] = field(default_factory=list)
    whole: SpecNode | None = None  # the workflow itself, where it can have parents and children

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
def blaming(document: Document, node: str | None = None) -> Iterator[None]:
    try:
        yield
    except ProjectError:
        raise
    except (UsageError, RecursionError) as error:
        cause = str(error) if isinstance(error, UsageError) else "it is nested too deeply"
        raise ProjectError(
            [Mistake(str(document.path), 0, f"node {node!r}: {cause}" if node else cause)]
        ) from None


def read_outline(documents: Sequence[Document]) -> tuple[list[SpecWorkflow], list[str]]:
    """The workflows, and warnings."""
    outline = _Outline()
    for document in sorted(documents, key=_turn):
        with blaming(document):
            outline.add(document)
    for document, entry, nodes in outline.dependencies:
        with blaming(document):
            outline.attach(document, entry, nodes)
    return outline.workflows, outline.warnings


def _turn(document: Document) -> tuple[bool, bool, int]:
    """A workflow's own file comes before those of its nodes, and a loop's before those of its steps."""
    return _is_single(document), bool(document.spec.raw.get("nodes")), len(document.path.parts)


def _is_single(document: Document) -> bool:
    return str(document.header.raw.get("kind")).endswith("Node") and not document.spec.raw.get("workflows")


class _Outline:
    def __init__(self) -> None:
        self.workflows: list[SpecWorkflow] = []
        self.warnings: list[str] = []
        self.dependencies: list[tuple[Document, Fields, dict[str, SpecNode]]] = []
        self._by_folder: dict[Path, list[SpecWorkflow]] = {}
        self._by_id: dict[tuple[str, str], SpecWorkflow] = {}
        self._loose: dict[Path, SpecWorkflow] = {}
        self._containers: dict[Path, str] = {}
        self._everywhere: dict[str, SpecNode] = {}

    def add(self, document: Document) -> None:
        spec, nodes = document.spec, []
        for fields in spec.parts("workflows"):
            workflow = self._add_workflow(document, fields)
            workflow.whole = SpecNode(document, fields, workflow.name, workflow)
            members = [*self._add_nodes(document, fields, workflow), workflow.whole]
            self._note_dependencies(document, fields, members)
            nodes += members
        if spec.raw.get("nodes") or not nodes:
            workflow = self._home_of(document) if _is_single(document) else self._add_workflow(document, spec)
            nodes = [*self._add_nodes(document, spec, workflow), *nodes]
            if not nodes:
                workflow.whole = SpecNode(document, spec, workflow.name, workflow)
        self._note_dependencies(document, spec, nodes)

    def attach(self, document: Document, entry: Fields, nodes: dict[str, SpecNode]) -> None:
        key = entry.target("nodeId")
        if node := nodes.get(key) or self._everywhere.get(key):
            node.depends += entry.parts("depends")
        elif entry.parts("depends"):
            self.warnings.append(f"{document.path}: there are dependencies for {key!r}, but no such node")

    def _add_workflow(self, document: Document, fields: Fields) -> SpecWorkflow:
        name, key = fields.text("name"), (fields.text("name"), fields.text("id"))
        if all(key) and fields is document.spec and key in self._by_id:  # a file for each of its nodes
            return self._by_id[key]
        workflow = SpecWorkflow(document, name or document.stem, fields, is_named=bool(name))
        self._by_id[key] = workflow
        self.workflows.append(workflow)
        if not fields.raw.get("nodes"):
            self._by_folder.setdefault(_folder(document), []).append(workflow)
        return workflow

    def _home_of(self, document: Document) -> SpecWorkflow:
        """The workflow whose folder the node's file is in, or else one for all nodes that have none."""
        folder = _folder(document)
        for each in (folder, *folder.parents):
            if homes := self._by_folder.get(each):
                steps = {part for node in document.spec.parts("nodes") for part in _steps(node)}
                named = [home for home in homes if home.name in (*steps, *folder.relative_to(each).parts)]
                if named or len(homes) == 1:
                    return (named or homes)[0]
        top = Path(os.path.abspath(document.top))
        if top not in self._loose:
            self._loose[top] = SpecWorkflow(document, document.stem, Fields(), is_named=False)
            self.workflows.append(self._loose[top])
        elif top.name:
            self._loose[top].name = top.name
        return self._loose[top]

    def _add_nodes(self, document: Document, holder: Fields, workflow: SpecWorkflow) -> list[SpecNode]:
        folder, nodes = _folder(document), []
        container = next(
            (self._containers[each] for each in folder.parents if each in self._containers), None
        )
        for number, fields in enumerate(holder.parts("nodes"), 1):
            name = fields.text("name", "id") or "".join(_steps(fields)[-1:])
            if not name:
                raise UsageError(f"node {number} has neither a 'name' nor an 'id'")
            nodes.append(node := SpecNode(document, fields, name, workflow, container=container))
            if node.structure and _is_single(document) and folder.name == name:
                self._containers[folder] = name
        workflow.nodes += nodes
        return nodes

    def _note_dependencies(self, document: Document, holder: Fields, nodes: list[SpecNode]) -> None:
        by_key = {node.name: node for node in reversed(nodes)} | {
            node.id: node for node in reversed(nodes) if node.id
        }
        self._everywhere.update(by_key)
        if len(nodes) == 1:
            by_key[""] = nodes[0]
        entries = (*holder.parts("flow"), *holder.parts("dependencies"))
        self.dependencies += [(document, entry, by_key) for entry in entries]


def _folder(document: Document) -> Path:
    return Path(os.path.abspath(document.path)).parent


def _steps(node: Fields) -> list[str]:
    return re.findall(r"[^/\\]+", node.part("script").text("path"))
