"""Finds the files that make up a project."""

import os
from pathlib import Path

SETTINGS_FILE = "dawnline.yaml"
WORKFLOWS_FOLDER = "workflows"
_TEMPORARY_FILE_PREFIXES = (".", "#", "~")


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
