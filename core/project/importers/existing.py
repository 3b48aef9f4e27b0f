"""What the folder holds before an import, which must be neither repeated nor disturbed."""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dawnline.core.errors import UsageError
from dawnline.core.project.definitions import Calendar, Settings
from dawnline.core.project.files import SETTINGS_FILE, workflow_files
from dawnline.core.project.importers.marks import Mark, mark_in
from dawnline.core.project.loading import load_project
from dawnline.core.project.names import fold
from dawnline.core.project.reading.settings_file import read_settings
from dawnline.core.project.reading.workflow_file import read_workflow
from dawnline.core.project.report import Report, read_text


@dataclass(frozen=True, slots=True)
class Existing:
    root: Path
    settings: Settings | None  # None while there is no dawnline.yaml
    calendars: Sequence[Calendar]
    nodes: dict[str, str]  # by the folded name of a node or an output
    marks: dict[Mark, str]  # the nodes that earlier imports wrote

    def earlier_version(self, mark: Mark, unchanged: Container[Mark]) -> str | None:
        """The node that this job was before it changed. `unchanged` are those that the source still has."""
        traits = set(mark.traits)
        kin = (each for each in self.marks if traits.intersection(each.traits) and each not in unchanged)
        closest = max(kin, key=lambda each: len(traits.intersection(each.traits)), default=None)
        return self.marks[closest] if closest else None


def read_existing(root: Path) -> Existing:
    """Raises ProjectError if the project has mistakes: an import could not tell them from its own."""
    if os.path.lexists(root) and not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    if any(os.path.lexists(root / name) for name in (SETTINGS_FILE, "dawnline.yml")):
        project = load_project(root)
        calendars = list(read_settings(root, Report()).calendars.values())
        nodes = [(node.name, node.outputs, node.place) for node in project.nodes.values()]
        return _existing(root, project.settings, calendars, nodes)
    drafts = [draft for file in workflow_files(root) for draft in read_workflow(root, file, Report())]
    return _existing(root, None, [], ((each.name, each.section.outputs, str(each.place)) for each in drafts))


def _existing(
    root: Path,
    settings: Settings | None,
    calendars: Sequence[Calendar],
    nodes: Iterable[tuple[str, Sequence[str], str]],
) -> Existing:
    @cache
    def lines_of(file: str) -> list[str]:
        return (read_text(root, file, Report()) or "").split("\n")

    names, marks = {}, {}
    for name, outputs, place in nodes:
        names.update(dict.fromkeys(map(fold, (name, *outputs)), name))
        file, _, line = place.rpartition(":")
        if mark := mark_in("".join(lines_of(file)[int(line) - 1 : int(line)])):
            marks[mark] = name
    return Existing(root, settings, calendars, names, marks)
