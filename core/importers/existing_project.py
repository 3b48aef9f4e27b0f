"""Reads the project before an import, so that the import neither duplicates nor overwrites anything."""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Mistakes, read_text
from dawnline.core.common.names import fold
from dawnline.core.config.files import SETTINGS_FILE, workflow_files
from dawnline.core.config.loading import load_project
from dawnline.core.config.reading.settings_file import read_settings
from dawnline.core.config.reading.workflow_file import read_workflow
from dawnline.core.importers.import_marks import ImportMark, mark_in
from dawnline.core.model.definitions import Calendar, Settings


@dataclass(frozen=True, slots=True)
class ExistingProject:
    """Holds the settings and the names that the project already has."""

    root: Path
    settings: Settings | None  # None while there is no dawnline.yaml
    calendars: Sequence[Calendar]
    nodes: dict[str, str]  # each node's name, by its case-folded name and by each of its outputs
    marks: dict[ImportMark, str]  # the name of each node that an earlier import wrote

    def earlier_version(self, mark: ImportMark, unchanged: Container[ImportMark]) -> str | None:
        """Return the node that an earlier import wrote for this job, if the job has changed since.

        `unchanged` holds the marks of all the jobs that are being imported. A node with one of these marks
        matches a job exactly, so it cannot be the earlier version of this job.
        """

        def shared_hashes(other: ImportMark) -> int:
            return len(set(mark.identity_hashes).intersection(other.identity_hashes))

        similar = (each for each in self.marks if shared_hashes(each) and each not in unchanged)
        closest = max(similar, key=shared_hashes, default=None)
        return self.marks[closest] if closest else None


def read_existing(root: Path) -> ExistingProject:
    """Read the folder. Raise ProjectError for its mistakes now, so they are not blamed on the import."""
    if os.path.lexists(root) and not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    if any(os.path.lexists(root / name) for name in (SETTINGS_FILE, "dawnline.yml")):
        project = load_project(root)
        calendars = list(read_settings(root, Mistakes()).calendars.values())
        nodes = [(node.name, node.outputs, node.place) for node in project.nodes.values()]
        return _existing(root, project.settings, calendars, nodes)
    workflows = filter(None, (read_workflow(root, file, Mistakes()) for file in workflow_files(root)))
    drafts = [draft for workflow in workflows for draft in workflow.drafts()]
    return _existing(root, None, [], ((each.name, each.section.outputs, str(each.place)) for each in drafts))


def _existing(
    root: Path,
    settings: Settings | None,
    calendars: Sequence[Calendar],
    nodes: Iterable[tuple[str, Sequence[str], str]],
) -> ExistingProject:
    """Collect the names and the marks. Each of `nodes` is a name, its outputs and its `file:line`."""

    @cache
    def lines_of(file: str) -> list[str]:
        return (read_text(root, file, Mistakes()) or "").split("\n")

    names = {}
    marks = {}
    for name, outputs, place in nodes:
        names.update(dict.fromkeys(map(fold, (name, *outputs)), name))
        file, _, line = place.rpartition(":")
        line_with_name = "".join(lines_of(file)[int(line) - 1 : int(line)])  # empty if there is no such line
        if mark := mark_in(line_with_name):
            marks[mark] = name
    return ExistingProject(root, settings, calendars, names, marks)
