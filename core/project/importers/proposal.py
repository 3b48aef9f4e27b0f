"""What an import would add to a project, under names that are still free."""

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from dawnline.core.project.expressions import BUILT_INS
from dawnline.core.project.files import WORKFLOWS_FOLDER
from dawnline.core.project.importers.existing import Existing
from dawnline.core.project.importers.marks import Mark
from dawnline.core.project.names import fold

_KEYWORDS = ("self", "children")  # `previous` could not name such a node
_LONGEST_NAME = 128
_LONGEST_STEM = 50  # at four bytes each, within any file system's limit


@dataclass(frozen=True, slots=True)
class NewNode:
    name: str
    mark: Mark
    keys: dict[str, Any]  # as in a workflow file
    comments: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class NewWorkflow:
    name: str
    file: str
    source: str
    nodes: list[NewNode] = field(default_factory=list)


class Proposal:
    """`timezone` is for a new project. So are `connections` and `calendars`: no import edits a file."""

    def __init__(self, existing: Existing, timezone: str) -> None:
        self.existing = existing
        settings = existing.settings
        folder = re.sub(r"\W+", "_", existing.root.resolve().name).strip("_")
        self.project = settings.project if settings else folder or "imported"
        self.timezone = settings.timezone if settings else timezone
        self.variables = [*BUILT_INS, *(settings.variables if settings else ())]
        self.connections: dict[str, dict[str, str]] = {}
        self.calendars: dict[str, dict[str, Any]] = {}
        self.workflows: list[NewWorkflow] = []
        self.files: dict[str, str] = {}  # the code, by its path from the root
        self.warnings: list[str] = []
        self._shared_warnings: dict[str, list[str]] = {}
        self._nodes = dict(existing.nodes)
        self._paths: set[str] = set()

    def warn(self, place: str, text: str) -> None:
        self.warnings.append(f"{place}: {text}")

    def warn_of(self, node: str, text: str) -> None:
        """For what often holds for a whole export: one warning names all of its nodes."""
        self._shared_warnings.setdefault(text, []).append(repr(node))

    def all_warnings(self) -> list[str]:
        shared = (
            f"{text}: {', '.join(dict.fromkeys(nodes))}" for text, nodes in self._shared_warnings.items()
        )
        return list(dict.fromkeys((*self.warnings, *shared)))

    def leave_out(self, earlier: str) -> None:
        self.warn_of(earlier, "left out, since the project has them from an earlier import")

    def add_version(self, earlier: str, mark: Mark, place: str) -> NewNode:
        """For a job that has changed at its source. It is paused, or the job would run twice."""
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
        """Nobody need hear that a name had to be numbered if it was invented anyway."""
        wanted = unicodedata.normalize("NFC", wanted)
        signs = ("_" if unicodedata.category(sign)[0] == "C" else sign for sign in wanted.strip())
        fit = re.sub(r"[\s@/=:,，、【［]+", "_", "".join(signs)).lstrip("-")[:_LONGEST_NAME] or "node"
        name = _first_free(fit, lambda each: fold(each) in self._nodes or fold(each) in _KEYWORDS)
        if other := self.existing.nodes.get(fold(fit)):
            self.warn(
                place,
                f"the project already has {other!r}, so this is {name!r}; if it is the same job, delete one",
            )
        elif name != wanted and not is_invented:
            cause = "is not allowed as a name" if name == fit else "is taken"
            self.warn(place, f"{wanted!r} {cause}, so this is {name!r}")
        self._nodes[fold(name)] = name
        return name

    def claim_output(self, output: str, node: str) -> str:
        """Returns the node that has it: another one, if that came first."""
        return self._nodes.setdefault(fold(output), node)

    def add_workflow(self, name: str, source: str) -> NewWorkflow:
        self.workflows.append(NewWorkflow(name, self._claim_path(WORKFLOWS_FOLDER, name, ".yaml"), source))
        return self.workflows[-1]

    def add_file(self, folder: str, name: str, extension: str, text: str) -> str:
        path = self._claim_path(folder, name, extension)
        self.files[path] = text if text.endswith("\n") else f"{text}\n"
        return path

    def _claim_path(self, folder: str, name: str, extension: str) -> str:
        """Whatever the name holds, the file is directly in the folder, and needs no quotes in a shell."""

        def is_taken(stem: str) -> bool:
            path = f"{folder}/{stem}{extension}"
            return fold(path) in self._paths or os.path.lexists(self.existing.root / path)

        stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:_LONGEST_STEM] or "imported"
        path = f"{folder}/{_first_free(stem, is_taken)}{extension}"
        self._paths.add(fold(path))
        return path


def _first_free(name: str, is_taken: Callable[[str], bool]) -> str:
    return next(each for n in count(1) if not is_taken(each := name if n == 1 else f"{name}_{n}"))
