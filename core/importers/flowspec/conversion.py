"""Converts a DataWorks export, in the FlowSpec format, to new workflow files.

Each node gets a *mark*, by which a later import recognizes it (see import_marks.py). A node that Dawnline
cannot run, or a parent that is not in the export, becomes a paused *placeholder* (see placeholders.py).
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from dawnline.core.common.errors import Mistake, ProjectError
from dawnline.core.common.names import fold
from dawnline.core.importers.credentials import without_secrets
from dawnline.core.importers.existing_project import ExistingProject
from dawnline.core.importers.flowspec.code_files import Code, CodeFiles
from dawnline.core.importers.flowspec.control_flow import ControlFlow
from dawnline.core.importers.flowspec.control_nodes import control_of
from dawnline.core.importers.flowspec.documents import Export, read_export
from dawnline.core.importers.flowspec.edges import (
    EdgeType,
    SpecEdge,
    edges_of,
    outputs_of,
    referred_output,
)
from dawnline.core.importers.flowspec.export_layout import (
    SpecNode,
    SpecWorkflow,
    locating_errors,
    read_layout,
)
from dawnline.core.importers.flowspec.node_identity import node_mark
from dawnline.core.importers.flowspec.node_types import type_of
from dawnline.core.importers.flowspec.parent_lookup import NodeIndex, ParentFinder
from dawnline.core.importers.flowspec.placeholders import placeholder_keys
from dawnline.core.importers.flowspec.retry_settings import attempt_keys
from dawnline.core.importers.flowspec.tasks import ImportedTask, TaskConverter
from dawnline.core.importers.flowspec.triggers import (
    DEFAULT_ZONE,
    recurrence_of,
    schedule_keys,
    skipping_schedule,
    zone_of,
)
from dawnline.core.importers.import_marks import ImportMark, mark_of
from dawnline.core.importers.proposal import NewNode, Proposal
from dawnline.core.model.definitions import RunIf

_EMPTY_CALENDAR = "never"  # the name of the empty calendar that skipped nodes get


def propose_flowspec(existing: ExistingProject, paths: Sequence[Path], today: date) -> Proposal:
    """Convert the files and folders at `paths`. Raise ProjectError with every mistake."""
    export = read_export(paths)
    workflows, warnings = read_layout(export.documents)
    nodes = [node for each in workflows for node in (*each.nodes, each.as_node) if node]
    zones: dict[SpecNode, str | None] = {}
    _for_each(nodes, lambda node: zones.update({node: zone_of(node)}))
    most_common = Counter(filter(None, zones.values())).most_common(1)
    usual_zone = most_common[0][0] if most_common else DEFAULT_ZONE
    proposal = Proposal(existing, usual_zone)
    files = CodeFiles(export)
    proposal.warnings += warnings
    converter = _ExportConverter(proposal, files, nodes, today)
    converter.add(workflows, {node: zone or usual_zone for node, zone in zones.items()})
    _report_unknown_files(export, files, paths, proposal)
    return proposal


def _for_each(nodes: Iterable[SpecNode], step: Callable[[SpecNode], object]) -> None:
    """Run the step for each node. Continue after a mistake, so that all are listed at once."""
    mistakes = []
    for node in nodes:
        try:
            with locating_errors(node.document, node.name):
                step(node)
        except ProjectError as error:
            mistakes += error.mistakes
    if mistakes:
        raise ProjectError(mistakes)


def _report_unknown_files(
    export: Export, files: CodeFiles, paths: Sequence[Path], proposal: Proposal
) -> None:
    """Report the files that are neither a workflow nor a node's code, as mistakes or as warnings."""
    unknown_files = [file for file in export.unknown_files if os.path.realpath(file.path) not in files.used]
    mistakes = [file.mistake for file in unknown_files if file.is_fatal or not export.documents]
    if not (mistakes or export.documents):
        mistakes = [
            Mistake(str(path), 0, "there is no FlowSpec file (.json or .yaml) in it") for path in paths
        ]
    if mistakes:
        raise ProjectError(mistakes)
    proposal.warnings += [f"{file.mistake}; it is left out" for file in unknown_files]


class _ExportConverter:
    """Converts all the nodes of one export."""

    def __init__(self, proposal: Proposal, files: CodeFiles, nodes: Sequence[SpecNode], today: date) -> None:
        self._proposal = proposal
        self._files = files
        self._nodes = nodes
        self._today = today
        self._index = NodeIndex(nodes, proposal.project)
        self._edges: dict[SpecNode, list[SpecEdge]] = {}
        self._code: dict[SpecNode, Code] = {}
        self._names: dict[SpecNode, str] = {}
        self._names_by_mark: dict[tuple[str, ImportMark], str] = {}  # by workflow and mark
        self._marks: dict[SpecNode, ImportMark] = {}
        self._new_nodes: dict[SpecNode, NewNode] = {}
        self._parents = ParentFinder(proposal, self._index, self._names)
        self._flow = ControlFlow(nodes, self._index, self._edges, self._names, proposal.project)
        self._tasks = TaskConverter(proposal, files, self._flow)

    def add(self, workflows: Sequence[SpecWorkflow], zones: dict[SpecNode, str]) -> None:
        """Add the workflows to the proposal.

        The order of the steps decides who gets a name that is wanted twice: first the nodes, then their
        outputs, and last the placeholders for missing parents.
        """
        project = self._proposal.project
        _for_each(self._nodes, lambda node: self._edges.update({node: edges_of(node, project)}))
        _for_each(self._nodes, self._read_control_node)
        awaited = {self._index.find(node, edge) for node, edges in self._edges.items() for edge in edges}
        needed = (node for node in self._nodes if self._is_needed(node, awaited))
        _for_each(needed, self._read_code_and_mark)
        marks = set(self._marks.values())
        _for_each(self._marks, lambda node: self._choose_name(node, marks))
        self._names.update({step: self._names[loop] for step, loop in self._flow.loop_of.items()})
        _for_each(self._new_nodes, lambda node: self._fill_node(node, zones[node]))
        for workflow in workflows:
            members = [
                node for node in (*workflow.nodes, workflow.as_node) if node and node in self._new_nodes
            ]
            if members:
                file_nodes = self._proposal.add_workflow(workflow.name, str(workflow.document.path)).nodes
                file_nodes += [self._new_nodes[node] for node in members]
                for node in members:
                    self._link(node, file_nodes)
                # A reference node may point outside the export. Looking it up then creates a placeholder.
                for node in workflow.nodes:
                    if referred_output(node, project):
                        edge = SpecEdge(EdgeType.NORMAL, node.id or node.name)
                        self._parents.name_of(node, edge, file_nodes, zones[node])

    def _is_needed(self, node: SpecNode, awaited: set[SpecNode | None]) -> bool:
        """Return whether to write a node.

        A whole workflow becomes a node only if another node waits for the workflow, now or after a later
        import, or if the workflow has no nodes.
        """
        project = self._proposal.project
        if node is not node.workflow.as_node:
            return not referred_output(node, project) and node not in self._flow.loop_of
        if node in awaited or any(edge.type is EdgeType.SELF for edge in self._edges[node]):
            return True
        # A node of a later import could wait for an output other than the default one, which is the id.
        return not node.workflow.nodes or any(output != node.id for output in outputs_of(node, project))

    def _read_control_node(self, node: SpecNode) -> None:
        if control_of(node):
            self._flow.read(node, self._code_of(node))

    def _code_of(self, node: SpecNode) -> Code:
        if node is node.workflow.as_node or type_of(node).task_kind == "virtual":
            return Code()
        return self._files.code_of(node.document, node.fields, type_of(node).extension)

    def _read_code_and_mark(self, node: SpecNode) -> None:
        self._code[node] = self._code_of(self._flow.steps.get(node, node))
        self._marks[node] = node_mark(
            node, self._code[node], self._edges[node], self._proposal.project, self._flow.definition(node)
        )

    def _choose_name(self, node: SpecNode, marks: set[ImportMark]) -> None:
        """Choose the node's name.

        A node that changed since an earlier import gets a paused copy. Its children use the earlier name.
        """
        proposal = self._proposal
        mark = self._marks[node]
        if name := proposal.existing.marks.get(mark):
            proposal.leave_out(name)
        elif name := self._names_by_mark.get((node.workflow.name, mark)):
            proposal.add_shared_warning(name, "in the export more than once, and imported once")
        elif name := proposal.existing.earlier_version(mark, marks):
            self._new_nodes[node] = proposal.add_changed_version(name, mark, node.place)
        else:
            name = proposal.claim_name(node.name, node.place)
            self._new_nodes[node] = NewNode(name, mark, {})
        self._names[node] = self._names_by_mark[node.workflow.name, mark] = name

    def _fill_node(self, node: SpecNode, zone: str) -> None:
        """Set all the keys of the new node, except for `after` and `previous`."""
        new_node = self._new_nodes[node]
        settings = node.settings

        def warn(text: str) -> None:
            self._proposal.warn(node.place, f"{new_node.name!r} {text}")

        if node is not node.workflow.as_node:
            task = self._tasks.convert(node, new_node.name, self._code[node], warn)
        elif node.workflow.nodes:
            task = ImportedTask({})
        else:
            cause = "it is a workflow whose nodes are not in the export; import its whole folder"
            task = ImportedTask(placeholder_keys(cause), is_placeholder=True)
            warn(f"is a paused placeholder: {cause}")
        keys = new_node.keys
        worker = self._flow.steps.get(node, node)  # A step's retries and timeout apply to each item.
        attempts = attempt_keys(worker.fields.over(worker.fields.part("strategy"), settings), warn)
        keys.update(schedule_keys(node, zone, warn) | attempts | task.keys)
        if "valid_until" in keys and keys["valid_until"] < self._today.isoformat():
            advice = "so not scheduled until you remove `valid_until`"
            self._proposal.add_shared_warning(new_node.name, f"expired on {keys['valid_until']}, {advice}")
        keys["owner"] = settings.text("owner") or node.document.header.part("metadata").text("owner")
        keys["description"] = without_secrets(settings.text("description").replace("\r\n", "\n"))
        outputs = outputs_of(node, self._proposal.project)
        if not task.is_placeholder:
            # A node that waited for a branch's output without a `when` would run on every branch.
            of_branches = {fold(branch.output) for branch in self._flow.branches.get(node, ())}
            outputs = [each for each in outputs if fold(each) not in of_branches]
        keys["outputs"] = [each for each in outputs if self._claim_output(each, node, warn)]
        new_node.comments.extend(task.comments)
        recurrence = recurrence_of(node)
        if recurrence == "pause":
            keys["paused"] = True
        elif recurrence == "skip" and task.is_placeholder:
            warn("was skipped in DataWorks; to let its children run, remove its `shell` and `paused`")
        elif recurrence == "skip":
            keys.update(self._skipping_keys(new_node, warn))

    def _claim_output(self, output: str, node: SpecNode, warn: Callable[[str], None]) -> bool:
        """Reserve the output for the node, and return whether to write it in `outputs`."""
        name = self._new_nodes[node].name
        producer = self._proposal.claim_output(output, name)
        if self._proposal.existing.marks.get(mark_of(fold(output))) == producer:
            warn(f"is what the placeholder {producer!r} stood for: delete it, and use this name instead")
        elif producer not in (name, self._names[node]):
            warn(f"does not get the output {output!r}, which {producer!r} already has")
        return producer == name and output != name

    def _skipping_keys(self, new_node: NewNode, warn: Callable[[str], None]) -> dict[str, Any]:
        """Return keys that make Dawnline skip every instance of the node, while the node keeps its task.

        An empty calendar does that. But an import cannot add one to an existing dawnline.yaml, so the
        second choice is a schedule for 1970 only. A manual node is paused instead.
        """
        existing = self._proposal.existing
        advice = "is skipped, as in DataWorks: its instances do no work"
        calendar = next((each.name for each in existing.calendars if not (each.weekdays or each.also)), None)
        if existing.settings is None:
            calendar = _EMPTY_CALENDAR
            self._proposal.calendars[calendar] = {"weekdays": []}
        if calendar:
            warn(f"{advice} until you remove its `calendar`")
            return {"calendar": calendar}
        schedule = new_node.keys.get("schedule", "daily")
        if schedule_without_days := skipping_schedule(schedule, new_node.name):
            warn(f"{advice} until you set `schedule: {schedule}`")
            new_node.comments.append(f"Skipped in DataWorks. To run it, write schedule: {schedule}")
            return {"schedule": schedule_without_days}
        warn("is paused, since it was skipped in DataWorks")
        return {"paused": True}

    def _link(self, node: SpecNode, file_nodes: list[NewNode]) -> None:
        """Write the node's `after` and `previous`. Placeholders for missing parents join `file_nodes`."""
        new_node = self._new_nodes[node]
        workflow_node = node.workflow.as_node
        after: list[str | None] = []
        previous: list[str | None] = []
        edges = [(node, edge) for edge in self._edges[node]]
        if node is workflow_node and node.workflow.nodes:
            # The node for a whole workflow waits for all the members, so it ends when they have ended.
            edges = [(node, edge) for _, edge in edges if edge.type is EdgeType.CHILDREN]
            after += [self._names.get(member) for member in node.workflow.nodes]
            if any(member in self._flow.branches for member in node.workflow.nodes):
                new_node.keys["run_if"] = RunIf.NONE_FAILED.value  # An unchosen branch must not skip it.
        elif workflow_node and node is not workflow_node and self._is_first_in_workflow(node):
            # The first members of a workflow take over the workflow's own dependencies.
            edges += [
                (workflow_node, edge)
                for edge in self._edges[workflow_node]
                if edge.type is not EdgeType.CHILDREN
            ]
        for edge_owner, edge in edges:
            parent = self._parents.name_of(edge_owner, edge, file_nodes, new_node.keys["timezone"])
            if edge_owner is not node and edge.type is EdgeType.SELF:
                parent = self._names[edge_owner]
            if edge.type is not EdgeType.NORMAL:
                previous.append("self" if parent == self._names[node] else parent)
            elif parent != self._names[node]:
                after.append(parent)
        new_node.keys["when"] = self._flow.when(edges)
        if not new_node.keys["when"] and self._flow.has_branch_parent(node):
            warning = "run on every branch, because they depend on a branch node but on none of its branches"
            self._proposal.add_shared_warning(new_node.name, warning)
        new_node.keys["after"] = list(dict.fromkeys(filter(None, after)))
        new_node.keys["previous"] = list(dict.fromkeys(filter(None, previous)))

    def _is_first_in_workflow(self, node: SpecNode) -> bool:
        """Return whether the node has no parent in its workflow. Then it waits for the workflow's parents."""
        edges = (edge for edge in self._edges[node] if edge.type is EdgeType.NORMAL)
        parents = (self._index.find(node, edge) for edge in edges)
        return not any(
            each in self._names and each is not node and each.workflow is node.workflow for each in parents
        )
