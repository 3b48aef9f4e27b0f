"""Collects what an import would add to a project, under names that are still free."""

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

from dawnline.core.common.expressions import BUILT_INS
from dawnline.core.common.names import fold
from dawnline.core.config.files import WORKFLOWS_FOLDER
from dawnline.core.importers.existing_project import ExistingProject
from dawnline.core.importers.import_marks import ImportMark

_KEYWORDS = ("self", "children")  # These have a meaning in `previous`, so no node may have them as a name.
_NOT_ALLOWED_IN_NAME = re.compile(r"[\s@/=:,，、【［]+")  # The last four are Chinese commas and brackets.
_LONGEST_NAME = 128
_LONGEST_STEM = 50  # At four bytes a character, this is within any file system's limit.


@dataclass(frozen=True, slots=True)
class NewNode:
    """Describes a node that an import will write."""

    name: str
    mark: ImportMark
    keys: dict[str, Any]  # as in a workflow file
    comments: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class NewWorkflow:
    """Describes a workflow file that an import will write."""

    name: str
    file: str
    source: str  # the path of the file that was imported
    nodes: list[NewNode] = field(default_factory=list)


class Proposal:
    """Collects the new files and the warnings of one import.

    `timezone`, `connections` and `calendars` are written only to a new project, because an import never edits
    a file.
    """

    def __init__(self, existing: ExistingProject, timezone: str) -> None:
        self.existing = existing
        settings = existing.settings
        folder = re.sub(r"\W+", "_", existing.root.resolve().name).strip("_")
        self.project = settings.project if settings else folder or "imported"
        self.timezone = settings.timezone if settings else timezone
        self.variables = [*BUILT_INS, *(settings.variables if settings else ())]
        self.connections: dict[str, dict[str, str]] = {}
        self.calendars: dict[str, dict[str, Any]] = {}
        self.workflows: list[NewWorkflow] = []
        self.files: dict[str, str] = {}  # the text of each script or SQL file, by its path in the project
        self.warnings: list[str] = []
        self._shared_warnings: dict[str, list[str]] = {}  # the names of the nodes, by the warning's text
        self._nodes = dict(existing.nodes)  # the node that owns each case-folded name or output
        self._paths: set[str] = set()  # the case-folded paths that are reserved

    def warn(self, place: str, text: str) -> None:
        self.warnings.append(f"{place}: {text}")

    def add_shared_warning(self, node: str, text: str) -> None:
        """Add a warning that often applies to many nodes. It is shown once, with all their names."""
        self._shared_warnings.setdefault(text, []).append(repr(node))

    def all_warnings(self) -> list[str]:
        shared = (
            f"{text}: {', '.join(dict.fromkeys(nodes))}" for text, nodes in self._shared_warnings.items()
        )
        return list(dict.fromkeys((*self.warnings, *shared)))

    def leave_out(self, earlier: str) -> None:
        """Report that a job is not imported, because an earlier import wrote it as the node `earlier`."""
        self.add_shared_warning(earlier, "left out, since the project has them from an earlier import")

    def add_changed_version(self, earlier: str, mark: ImportMark, place: str) -> NewNode:
        """Return a node for a job that changed at its source. It is paused, or the job would run twice."""
        # Cutting 8 characters leaves room for a suffix such as _2.
        name = _first_free(earlier[: _LONGEST_NAME - 8], lambda each: fold(each) in self._nodes)
        self._nodes[fold(name)] = name
        advice = f"delete {earlier!r}, give its name and outputs to {name!r}, and remove `paused`"
        self.warn(
            place,
            f"{name!r} is paused, as it looks like a changed {earlier!r}, which was imported before;"
            f" to take the change, {advice}",
        )
        return NewNode(
            name, mark, {"paused": True}, [f"Changed at its source. To take the change, {advice}."]
        )

    def claim_name(self, wanted: str, place: str, *, is_invented: bool = False) -> str:
        """Reserve a valid, free node name that is close to `wanted`, and warn if it differs.

        `is_invented` means that the importer chose `wanted`. Then a small change to it needs no warning.
        """
        wanted = unicodedata.normalize("NFC", wanted)
        # Unicode's category C holds the control characters and other invisible ones.
        characters = ("_" if unicodedata.category(each)[0] == "C" else each for each in wanted.strip())
        valid = _NOT_ALLOWED_IN_NAME.sub("_", "".join(characters))
        valid = valid.lstrip("-")[:_LONGEST_NAME] or "node"
        name = _first_free(valid, lambda each: fold(each) in self._nodes or fold(each) in _KEYWORDS)
        if other := self.existing.nodes.get(fold(valid)):
            self.warn(
                place,
                f"the project already has {other!r}, so this is {name!r}; if it is the same job, delete one",
            )
        elif name != wanted and not is_invented:
            cause = "is not allowed as a name" if name == valid else "is taken"
            self.warn(place, f"{wanted!r} {cause}, so this is {name!r}")
        self._nodes[fold(name)] = name
        return name

    def claim_output(self, output: str, node: str) -> str:
        """Reserve an output for `node`, and return its owner. That is another node if one came first."""
        return self._nodes.setdefault(fold(output), node)

    def add_workflow(self, name: str, source: str) -> NewWorkflow:
        self.workflows.append(NewWorkflow(name, self._claim_path(WORKFLOWS_FOLDER, name, ".yaml"), source))
        return self.workflows[-1]

    def add_file(self, folder: str, name: str, extension: str, text: str) -> str:
        """Add a file under a name that is free, and return its path."""
        path = self._claim_path(folder, name, extension)
        self.files[path] = text if text.endswith("\n") else f"{text}\n"
        return path

    def _claim_path(self, folder: str, name: str, extension: str) -> str:
        """Reserve a path. For any name, the file is directly in the folder and needs no shell quotes."""

        def is_taken(stem: str) -> bool:
            path = f"{folder}/{stem}{extension}"
            return fold(path) in self._paths or os.path.lexists(self.existing.root / path)

        stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:_LONGEST_STEM] or "imported"
        path = f"{folder}/{_first_free(stem, is_taken)}{extension}"
        self._paths.add(fold(path))
        return path


def _first_free(name: str, is_taken: Callable[[str], bool]) -> str:
    """Return the first of `name`, `name_2`, `name_3` and so on that is not taken."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(each for each in candidates if not is_taken(each))
