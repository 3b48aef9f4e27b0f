"""Compares a project's files with a git revision. It needs no state, but uses the history if there is one."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.common.clock import SystemClock
from dawnline.core.common.errors import DawnlineError, RefusedError
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.wording import first_names
from dawnline.core.common.yaml_tree import read_yaml
from dawnline.core.config.environments import environments_in
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.config.loading import load_project
from dawnline.core.model.definitions import Project
from dawnline.core.scheduling.project_changes import differing_keys
from dawnline.core.store.environment_folders import find_folder
from dawnline.core.store.location import last_used_database, open_database, shared_setting
from dawnline.core.store.snapshot import Store
from dawnline.core.workspace.change_review import ChangeReview, review_change
from dawnline.core.workspace.forecast_changes import ForecastChange, forecast_changes
from dawnline.core.workspace.git_revision import GitRevision
from dawnline.core.workspace.revision_project import RevisionCopy

# A deploy does not store these keys of dawnline.yaml, or stores only what they mean for the nodes.
_UNSTORED_KEYS = ("database", "external_tables", "calendars", "environments")


@dataclass(frozen=True, slots=True)
class RevisionDiff:
    """Says how the files differ from a revision."""

    revision: str  # as the user wrote it
    commit: str
    review: ChangeReview
    forecasts: list[ForecastChange]
    has_history: bool  # If not, the forecasts use only the `expected` keys.
    warnings: list[str]


def diff_revision(root: Path, name: str) -> RevisionDiff:
    """Compare the files with the revision `name`. Raise UsageError if either cannot be read."""
    root = Path(os.path.abspath(root))
    new = load_project(root)
    warnings = list(new.warnings)
    with GitRevision(root, name) as revision, TemporaryDirectory(prefix="dawnline-") as scratch:
        copy = RevisionCopy(revision, root, Path(scratch))
        old = copy.load(new.settings.environment)
        if old:
            named_files = copy.changed_named_files(new)
            for file, nodes in named_files.items():
                warnings.append(f"{file} has changed, and is named in the task of {first_names(nodes)}")
            review = review_change(old, new, [root, copy.folder], also_affected=chain(*named_files.values()))
            unstored = _unstored_changes(copy.folder, root)
            warnings += _other_environment_warnings(unstored, root, new)
            changes = replace(review.changes, settings=[*review.changes.settings, *unstored])
            review = replace(review, changes=changes)
        else:
            warnings.append(f"{name} has no project in this folder, so everything is new")
            review = review_change(Project(replace(new.settings, baselines={}), {}), new, [root])
    for file in copy.files_without_history:
        warnings.append(f"git keeps no history of {file}, so a change to it is not shown")
    forecasts = None
    try:
        forecasts = _forecasts_from_history(root, old, new)
    except (DawnlineError, OSError) as error:
        warnings.append(f"the forecast does not use the history, which cannot be read: {error}")
    has_history = forecasts is not None
    if forecasts is None:
        forecasts = forecast_changes(None, old, new, SystemClock().now())
    return RevisionDiff(name, revision.commit, review, forecasts, has_history, warnings)


def _forecasts_from_history(root: Path, old: Project | None, new: Project) -> list[ForecastChange] | None:
    """Return None unless this folder has used a state before. So a fresh clone connects to nothing."""
    if not new.settings.baselines:
        return None
    folder = find_folder(root, new.settings.environment)
    if not (os.path.exists(folder.database) or os.path.exists(folder.last_database_file)):
        return None
    setting = shared_setting(folder)
    if setting and setting.url != last_used_database(folder):
        raise RefusedError("`database` has changed since this folder last used it")
    with (
        closing(open_database(folder, setting)) as database,
        Store(folder, database, folder.clock()).snapshot() as snapshot,
    ):
        return forecast_changes(snapshot, old, new, snapshot.now)


def _other_environment_warnings(unstored: list[str], root: Path, new: Project) -> list[str]:
    """Warn about each environment whose entry has changed, but that is not the one being compared."""
    return [
        f"the entry of {name} changes too; `dawnline --env {name} diff` shows what that reaches"
        for name in environments_in(root)
        if name != new.settings.environment and f"environments.{name} changed" in unstored
    ]


def _unstored_changes(old_root: Path, root: Path) -> list[str]:
    """Describe the changes to keys that the definitions do not hold. Values are left out."""
    old: Mapping[str, object] = read_yaml(old_root, SETTINGS_FILE, Mistakes()) or {}
    new: Mapping[str, object] = read_yaml(root, SETTINGS_FILE, Mistakes()) or {}
    changes = []
    for key in _UNSTORED_KEYS:
        before = old.get(key) or None
        after = new.get(key) or None
        if isinstance(before, dict) and isinstance(after, dict):
            changes += differing_keys(key, before, after)
        elif before != after:
            changes.append(f"{key} changed")
    return changes
