"""What the folder holds before an import, which must be neither repeated nor disturbed."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dawnline.core.errors import UsageError
from dawnline.core.project.definitions import Calendar, Settings
from dawnline.core.project.files import SETTINGS_FILE, workflow_files
from dawnline.core.project.loading import load_project
from dawnline.core.project.names import fold
from dawnline.core.project.reading.settings_file import read_settings
from dawnline.core.project.reading.workflow_file import read_workflow
from dawnline.core.project.report import Report, read_text

MARK_COMMENT = "# imported:"
_MARK = re.compile(rf"{MARK_COMMENT} (\w+)")


@dataclass(frozen=True, slots=True)
class Existing:
    root: Path
    settings: Settings | None  # None while there is no dawnline.yaml
    calendars: Sequence[Calendar]
    nodes: dict[str, str]  # by the folded name of a node or an output
    marks: dict[str, str]  # the nodes that earlier imports wrote


def mark_of(*facts: object) -> str:
    """Stands beside an imported node's name, so that its source is recognised even after edits to it."""
    text = unicodedata.normalize("NFC", json.dumps(facts, ensure_ascii=False))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]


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
        if found := _MARK.search("".join(lines_of(file)[int(line) - 1 : int(line)])):
            marks[found[1]] = name
    return Existing(root, settings, calendars, names, marks)
