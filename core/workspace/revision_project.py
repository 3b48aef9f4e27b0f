"""Loads a project as it was in a git revision, from a temporary copy of the files that it uses."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from dawnline.core.common.errors import ProjectError, UsageError
from dawnline.core.common.limits import SCRIPT_BYTES
from dawnline.core.config.files import SETTINGS_FILE, WORKFLOWS_FOLDER, ProjectFiles, is_workflow_file
from dawnline.core.config.loading import load_project
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Node, Project
from dawnline.core.workspace.git_revision import GitRevision

_PATH_IN_TEXT = re.compile(r"(?<![\w./-])[\w-]*[./][\w./-]+")  # a word with a dot or a slash in it


class _RevisionFiles(ProjectFiles):
    """Reads a revision. What git keeps no history of, such as installed packages, is read as it is now."""

    def __init__(self, revision: GitRevision, root: Path) -> None:
        super().__init__(root)
        self._revision = revision
        self._outside: set[Path] = set()

    def names_in(self, folder: str) -> list[str] | None:
        path = self._revision.resolve(self.root / folder)
        if path is None:
            return None
        names = self._revision.names_in(path)
        return super().names_in(folder) if names is None and self._is_outside(path) else names

    def read(self, file: str) -> bytes | None:
        path = self._revision.resolve(self.root / file)
        if path is None:
            return None
        content = self._revision.read(path)
        return super().read(file) if content is None and self._is_outside(path) else content

    def _is_outside(self, path: Path) -> bool:
        """Remember the answer for a folder, because git takes a process for each question."""
        if not self._outside.isdisjoint(path.parents) or self._revision.is_outside(path):
            self._outside.add(path)
        return path in self._outside


class RevisionCopy:
    """Copies files of a revision into the empty folder `scratch`. It never creates a link there."""

    def __init__(self, revision: GitRevision, root: Path, scratch: Path) -> None:
        self._revision = revision
        self._root = root
        self._real_root = root.resolve()
        self._scratch = scratch
        self._scripts: dict[str, Path] = {}
        self.folder = scratch / "project"
        self.files_without_history: list[str] = []  # These were read as they are now.

    def load(self, environment: str | None) -> Project | None:
        """Return the project, or None if the revision has none in this folder."""
        self._copy(SETTINGS_FILE, self.folder / SETTINGS_FILE)
        if SETTINGS_FILE in self.files_without_history or not (self.folder / SETTINGS_FILE).exists():
            self.files_without_history.clear()
            return None
        self._copy_workflows(WORKFLOWS_FOLDER, ())
        try:
            project = load_project(
                self.folder,
                environment,
                may_lack_environment=True,
                find_script=self._find_script,
                files=_RevisionFiles(self._revision, self._real_root),
                copy_of=self._root,
            )
        except ProjectError as error:
            cause = f"the files in {self._revision.name} have mistakes, so compare with another revision"
            raise UsageError(f"{cause}:\n{error}") from None
        nodes = {name: self._with_real_locks(node) for name, node in project.nodes.items()}
        return replace(project, nodes=nodes)

    def changed_named_files(self, project: Project) -> dict[str, list[str]]:
        """Return the changed files that a task's text names, such as a script that a command calls.

        Each is given with its nodes. Such a file is in no definition, so it has no diff.
        """
        nodes_by_file = defaultdict(list)
        for name, node in project.nodes.items():
            source = task_kind(node.kind).source_text(node.task)
            for file in dict.fromkeys(_PATH_IN_TEXT.findall(source.text if source else "")):
                if file not in self._scripts:  # A deploy stores those, so their diffs are shown anyway.
                    nodes_by_file[file].append(name)
        return {file: names for file, names in nodes_by_file.items() if self._has_changed(file)}

    def _has_changed(self, file: str) -> bool:
        current = self._root / file
        if not os.path.isfile(current) or os.path.getsize(current) > SCRIPT_BYTES:
            return False
        path = self._revision.resolve(self._real_root / file)
        content = self._revision.read(path) if path else None
        return content is not None and content.splitlines() != current.read_bytes().splitlines()

    def _copy_workflows(self, file: str, folders_above: tuple[Path, ...]) -> None:
        """Copy a workflow file, or all those in a folder. A link to a folder above it is not followed."""
        path = self._revision.resolve(self._real_root / file)
        if path is None or path in folders_above:
            return
        names = self._revision.names_in(path)
        if names is None and is_workflow_file(Path(file).name):
            self._copy(file, self.folder / file)
        for name in names or ():
            if not name.startswith("."):
                self._copy_workflows(f"{file}/{name}", (*folders_above, path))

    def _find_script(self, file: str) -> Path:
        if file not in self._scripts:
            self._scripts[file] = self._scratch / f"script{len(self._scripts)}"
            self._copy(file, self._scripts[file])
        return self._scripts[file]

    def _copy(self, file: str, target: Path) -> None:
        """Copy a file, if the revision has it. A file for which git keeps no history is copied as it is."""
        path = self._revision.resolve(self._real_root / file)
        if path is None:
            return
        content = self._revision.read(path)
        if content is None and self._revision.is_outside(path) and path.is_file():
            content = path.read_bytes()
            self.files_without_history.append(file)
        if content is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)

    def _with_real_locks(self, node: Node) -> Node:
        """Make the paths of locked files in the real folder relative, as loading that folder does."""
        locks = (replace(lock, file=lock.file.removeprefix(f"{self._root}/")) for lock in node.locks)
        return replace(node, locks=tuple(sorted(locks, key=lambda lock: lock.file))) if node.locks else node
