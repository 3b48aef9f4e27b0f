"""Decides whether a deploy to a protected environment has uncommitted edits."""

import os
from pathlib import Path

from dawnline.core.model.definitions import Settings
from dawnline.core.model.requests import Deploy


def protection_refusal(root: Path, deploy: Deploy, live: Settings | None) -> str | None:
    """Return why the deploy needs --force, if it does."""
    if not _is_guarded(deploy, live):
        return None
    if deploy.git_modified:
        cause = "the project has uncommitted or untracked files, which `git status` lists. Commit them"
    elif deploy.git_commit is None and _is_in_repository(root):
        cause = "git names no commit for the project. Commit the files, check `git status`"
    else:
        return None
    name = deploy.project.settings.environment
    return f"{name} is protected, and {cause}, or use `dawnline --env {name} deploy --force`"


def protection_warnings(root: Path, deploy: Deploy, live: Settings | None) -> list[str]:
    if refusal := protection_refusal(root, deploy, live):
        return [refusal]
    if _is_guarded(deploy, live) and deploy.git_commit is None:
        name = deploy.project.settings.environment
        return [f"{name} is protected, but this folder is not in git, so no edit can be refused"]
    return []


def _is_guarded(deploy: Deploy, live: Settings | None) -> bool:
    """Return whether the protection applies to this deploy.

    The live version counts too. Otherwise one uncommitted edit could turn the protection off.
    """
    is_protected = deploy.project.settings.protected or (live is not None and live.protected)
    return is_protected and not deploy.rollback_to


def _is_in_repository(root: Path) -> bool:
    """Look without git, which may be missing, or may refuse a repository that another user owns."""
    folder = Path(os.path.realpath(root))
    return any(os.path.lexists(each / ".git") for each in (folder, *folder.parents))
