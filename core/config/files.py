"""Finds the files that make up a project."""

import os
from pathlib import Path

SETTINGS_FILE = "dawnline.yaml"
WORKFLOWS_FOLDER = "workflows"
_TEMPORARY_FILE_PREFIXES = (".", "#", "~")


class ProjectFiles:
    """Reads the files below a project's folder. A subclass can read them from a git revision instead."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def names_in(self, folder: str) -> list[str] | None:
        """Return the names in a folder, or None if the path is not a folder."""
        try:
            return os.listdir(f"{self.root}/{folder}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read(self, file: str) -> bytes | None:
        """Return the content of a file, or None if there is no such file."""
        path = self.root / file
        return path.read_bytes() if path.is_file() else None

    def is_link(self, path: str) -> bool:
        return os.path.islink(f"{self.root}/{path}")


def workflow_files(root: Path) -> list[str]:
    """Return the sorted paths of the workflow files, relative to the project's folder.

    A folder that cannot be listed raises OSError. Otherwise its nodes would silently disappear.
    """

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    found = []
    for folder, folders, files in os.walk(root / WORKFLOWS_FOLDER, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = os.path.relpath(folder, root)
        found += [f"{prefix}/{name}" for name in files if is_workflow_file(name)]
    return sorted(found)


def is_workflow_file(name: str) -> bool:
    """Return whether a file of this name in the folder of workflows is read."""
    return name.lower().endswith((".yaml", ".yml")) and not name.startswith(_TEMPORARY_FILE_PREFIXES)
