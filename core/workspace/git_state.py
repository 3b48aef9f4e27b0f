"""Asks git which commit a project's files come from."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


def read_git_state(root: Path, files: Iterable[str]) -> tuple[str | None, bool | None]:
    """Return the commit, and whether the project differs from it. Both are None outside a repository.

    The project differs if a tracked file in its folder has changed, or if one of `files` has changed or
    is untracked.
    """
    commit = _git(root, "rev-parse", "HEAD")
    repository = _git(root, "rev-parse", "--show-toplevel")
    if commit is None or repository is None:
        return None, None
    changed = _git(root, "diff", "--name-only", "--no-renames", "--no-relative", "-z", "HEAD")
    tracked = _git(Path(repository), "ls-files", "--recurse-submodules", "-z")
    if changed is None or tracked is None:
        return commit, True
    folder = Path(os.path.realpath(root))
    changed_paths = {Path(repository, name) for name in changed.split("\0") if name}
    clean_paths = {Path(repository, name) for name in tracked.split("\0")} - changed_paths
    used_paths = {Path(os.path.realpath(root / name)) for name in files if not (root / name).is_dir()}
    is_modified = not used_paths <= clean_paths or any(path.is_relative_to(folder) for path in changed_paths)
    return commit, is_modified


def _git(folder: Path, *arguments: str) -> str | None:
    """Run git, and return its output, or None if it fails."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        output = subprocess.run(command, capture_output=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(output).removesuffix("\n")
