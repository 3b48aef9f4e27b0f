"""From a FlowSpec export to workflows."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from dawnline.core.errors import Mistake, ProjectError
from dawnline.core.project.importers.credentials import without_secrets
from dawnline.core.project.importers.existing import Existing
from dawnline.core.project.importers.flowspec.attempts import attempt_keys
from dawnline.core.project.importers.flowspec.code_files import Code, CodeFiles
from dawnline.core.project.importers.flowspec.documents import Export, read_export
from dawnline.core.project.importers.flowspec.edges import (
    Edge,
    EdgeType,
    edges_of,
    outputs_of,
    referred_output,
)
from dawnline.core.project.importers.flowspec.links import Directory, Parents
from dawnline.core.project.importers.flowspec.node_marks import node_mark
from dawnline.core.project.importers.flowspec.node_types import type_of
from dawnline.core.project.importers.flowspec.outline import SpecNode, SpecWorkflow, blaming, read_outline
from dawnline.core.project.importers.flowspec.placeholders import placeholder_keys
from dawnline.core.project.importers.flowspec.tasks import Tasks, Work
from dawnline.core.project.importers.flowspec.triggers import (
    DEFAULT_ZONE,
    only_in_1970,
    recurrence_of,
    schedule_keys,
    zone_of,
)
from dawnline.core.project.importers.marks import Mark, mark_of
from dawnline.core.project.importers.proposal import NewNode, Proposal
from dawnline.core.project.names import fold

_NO_DAYS = "never"  # the calendar of skipped nodes


def propose_flowspec(existing: Existing, paths: Sequence[Path], today: date) -> Proposal:
    """Raises ProjectError."""
    export = read_export(paths)
    workflows, warnings = read_outline(export.documents)
    nodes = [node for each in workflows for node in (*each.nodes, each.whole) if node]
    zones: dict[SpecNode, str | None] = {}
    _for_each(nodes, lambda node: zones.update({node: zone_of(node)}))
    usual = Counter(filter(None, zones.values())).most_common(1)
    usual_zone = usual[0][0] if usual else DEFAULT_ZONE
    proposal, files = Proposal(existing, usual_zone), CodeFiles(export)
    proposal.warnings += warnings
    conversion = _Conversion(proposal, files, nodes, today)
    conversion.add(workflows, {node: zone or usual_zone for node, zone in zones.items()})
    _report_strays(export, files, paths, proposal)
    return proposal


def _for_each(nodes: Iterable[SpecNode], step: Callable[[SpecNode], object]) -> None:
    """Goes on after a mistake, so that all are listed at once."""
    mistakes = []
    for node in nodes:
        try:
            with blaming(node.document, node.name):
                step(node)
        except ProjectError as error:
            mistakes += error.mistakes
    if mistakes:
        raise ProjectError(mistakes)


def _report_strays(export: Export, files: CodeFiles, paths: Sequence[Path], proposal: Proposal) -> None:
    strays = [stray for stray in export.strays if os.path.realpath(stray.path) not in files.used]
    mistakes = [stray.mistake for stray in strays if stray.is_fatal or not export.documents]
    if not (mistakes or export.documents):
        mistakes = [
            Mistake(str(path), 0, "there is no FlowSpec file (.json or .yaml) in it") for path in paths
        ]
    if mistakes:
        raise ProjectError(mistakes)
    proposal.warnings += [f"{stray.mistake}; it is left out" for stray in strays]


class _Conversion:
    def __init__(self, proposal: Proposal, files: CodeFiles, nodes: Sequence[SpecNode], today: date) -> None:
        self._proposal, self._files, self._nodes, self._today = proposal, files, nodes, today
        self._tasks, self._directory = Tasks(proposal, files), Directory(nodes, proposal.project)
        self._edges: dict[SpecNode, list[Edge]] = {}
        self._code: dict[SpecNode, Code] = {}
        self._names: dict[SpecNode, str] = {}
        self._twins: dict[tuple[str, Mark], str] = {}  # by workflow and mark
        self._marks: dict[SpecNode, Mark] = {}
        self._new: dict[SpecNode, NewNode] = {}
        self._parents = Parents(proposal, self._directory, self._names)

    def add(self, workflows: Sequence[SpecWorkflow], zones: dict[SpecNode, str]) -> None:
        """Every name is given before any output, and every output before any placeholder is named."""
        project = self._proposal.project
        _for_each(self._nodes, lambda node: self._edges.update({node: edges_of(node, project)}))
        awaited = {self._directory.find(node, edge) for node, edges in self._edges.items() for edge in edges}
        _for_each((node for node in self._nodes if self._is_needed(node, awaited)), self._read)
        marks = set(self._marks.values())
        _for_each(self._marks, lambda node: self._name(node, marks))
        _for_each(self._new, lambda node: self._describe(node, zones[node]))
        for workflow in workflows:
            members = [node for node in (*workflow.nodes, workflow.whole) if node and node in self._new]
            if members:
                written = self._proposal.add_workflow(workflow.name, str(workflow.document.path)).nodes
                written += [self._new[node] for node in members]
                for node in members:
                    self._link(node, written)
                for node in workflow.nodes:
                    if referred_output(node, project):
                        edge = Edge(EdgeType.NORMAL, node.id or node.name)
                        self._parents.name_of(node, edge, written, zones[node])

    def _is_needed(self, node: SpecNode, awaited: set[SpecNode | None]) -> bool:
        """A whole workflow is a node only if something waits for it, or may after a later import."""
        project = self._proposal.project
        if node is not node.workflow.whole:
            return not referred_output(node, project)
        is_awaited = node in awaited or any(edge.type is EdgeType.SELF for edge in self._edges[node])
        return is_awaited or not node.workflow.nodes or bool(set(outputs_of(node, project)) - {node.id})

    def _read(self, node: SpecNode) -> None:
        self._code[node] = Code()
        if node is not node.workflow.whole and type_of(node).task != "virtual":
            self._code[node] = self._files.code_of(node.document, node.fields, type_of(node).extension)
        self._marks[node] = node_mark(node, self._code[node], self._edges[node], self._proposal.project)

    def _name(self, node: SpecNode, marks: set[Mark]) -> None:
        """The children of a changed node go on waiting for the version that runs."""
        proposal, mark = self._proposal, self._marks[node]
        if name := proposal.existing.marks.get(mark):
            proposal.leave_out(name)
        elif name := self._twins.get((node.workflow.name, mark)):
            proposal.warn_of(name, "in the export more than once, and imported once")
        elif name := proposal.existing.earlier_version(mark, marks):
            self._new[node] = proposal.add_version(name, mark, node.place)
        else:
            name = proposal.claim_name(node.name, node.place)
            self._new[node] = NewNode(name, mark, {})
        self._names[node] = self._twins[node.workflow.name, mark] = name

    def _describe(self, node: SpecNode, zone: str) -> None:
        new, settings = self._new[node], node.settings

        def warn(text: str) -> None:
            self._proposal.warn(node.place, f"{new.name!r} {text}")

        if node is not node.workflow.whole:
            work = self._tasks.work_of(node, new.name, self._code[node], warn)
        elif node.workflow.nodes:
            work = Work({})
        else:
            cause = "it is a workflow whose nodes are not in the export; import its whole folder"
            work = Work(placeholder_keys(cause), is_placeholder=True)
            warn(f"is a paused placeholder: {cause}")
        keys = new.keys
        keys.update(schedule_keys(node, zone, warn) | attempt_keys(settings, warn) | work.keys)
        if "valid_until" in keys and keys["valid_until"] < self._today.isoformat():
            advice = "so not scheduled until you remove `valid_until`"
            self._proposal.warn_of(new.name, f"expired on {keys['valid_until']}, {advice}")
        keys["owner"] = settings.text("owner") or node.document.header.part("metadata").text("owner")
        keys["description"] = without_secrets(settings.text("description").replace("\r\n", "\n"))
        keys["outputs"] = [
            each for each in outputs_of(node, self._proposal.project) if self._keeps(each, node, warn)
        ]
        new.comments.extend(work.comments)
        recurrence = recurrence_of(node)
        if recurrence == "pause":
            keys["paused"] = True
        elif recurrence == "skip" and work.is_placeholder:
            warn("was skipped in DataWorks; to let its children go on, remove its `shell` and `paused`")
        elif recurrence == "skip":
            keys.update(self._dry_run_keys(new, warn))

    def _keeps(self, output: str, node: SpecNode, warn: Callable[[str], None]) -> bool:
        name = self._new[node].name
        producer = self._proposal.claim_output(output, name)
        if self._proposal.existing.marks.get(mark_of(fold(output))) == producer:
            warn(f"is what the placeholder {producer!r} stood for: delete that, and name this in its place")
        elif producer not in (name, self._names[node]):
            warn(f"does not get the output {output!r}, which {producer!r} already has")
        return producer == name and output != name

    def _dry_run_keys(self, new: NewNode, warn: Callable[[str], None]) -> dict[str, Any]:
        """Every day is left out, so the instances are skipped, and the task is kept."""
        existing, advice = self._proposal.existing, "is skipped, as in DataWorks: its instances do no work"
        calendar = next((each.name for each in existing.calendars if not (each.weekdays or each.also)), None)
        if existing.settings is None:
            calendar, self._proposal.calendars[_NO_DAYS] = _NO_DAYS, {"weekdays": []}
        if calendar:
            warn(f"{advice} until you remove its `calendar`")
            return {"calendar": calendar}
        schedule = new.keys.get("schedule", "daily")
        if never := only_in_1970(schedule, new.name):
            warn(f"{advice} until you set `schedule: {schedule}`")
            new.comments.append(f"Skipped in DataWorks. To run it, write schedule: {schedule}")
            return {"schedule": never}
        warn("is paused, since it was skipped in DataWorks")
        return {"paused": True}

    def _link(self, node: SpecNode, beside: list[NewNode]) -> None:
        new, whole = self._new[node], node.workflow.whole
        after: list[str | None] = []
        previous: list[str | None] = []
        edges = [(node, edge) for edge in self._edges[node]]
        if node is whole and node.workflow.nodes:
            edges = [(node, edge) for _, edge in edges if edge.type is EdgeType.CHILDREN]
            after += [self._names.get(member) for member in node.workflow.nodes]
        elif whole and node is not whole and self._is_first(node):
            edges += [(whole, edge) for edge in self._edges[whole] if edge.type is not EdgeType.CHILDREN]
        for holder, edge in edges:
            parent = self._parents.name_of(holder, edge, beside, new.keys["timezone"])
            if holder is not node and edge.type is EdgeType.SELF:
                parent = self._names[holder]
            if edge.type is not EdgeType.NORMAL:
                previous.append("self" if parent == self._names[node] else parent)
            elif parent != self._names[node]:
                after.append(parent)
        new.keys["after"] = list(dict.fromkeys(filter(None, after)))
        new.keys["previous"] = list(dict.fromkeys(filter(None, previous)))

    def _is_first(self, node: SpecNode) -> bool:
        """It waits for no other node of its workflow, so it waits for the workflow's parents."""
        edges = (edge for edge in self._edges[node] if edge.type is EdgeType.NORMAL)
        parents = (self._directory.find(node, edge) for edge in edges)
        return not any(
            each in self._names and each is not node and each.workflow is node.workflow for each in parents
        )
