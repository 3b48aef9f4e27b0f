"""Describes a change between two versions of a project, for `diff`, `versions --diff` and a deploy."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.names import fold
from dawnline.core.model.definitions import Project
from dawnline.core.scheduling.change_impact import affected_baselines, downstream_nodes
from dawnline.core.scheduling.project_changes import ProjectChanges, compare
from dawnline.core.scheduling.successors import with_renames
from dawnline.core.scheduling.task_diffs import task_diffs


@dataclass(frozen=True, slots=True)
class ChangeReview:
    """Says what changes, and what that reaches."""

    project: Project  # the newer version
    changes: ProjectChanges
    renamed: dict[str, str]  # the new name of each renamed node
    diffs: dict[str, str]  # a unified diff for each node whose task is new or changed
    downstream: list[str]
    baselines: list[str]  # the baselines that the change affects


def review_change(
    old: Project | None,
    new: Project,
    roots: Iterable[Path],
    renamed: dict[str, str] | None = None,
    *,
    also_affected: Iterable[str] = (),
) -> ChangeReview:
    """Compare two versions. The secrets in the dawnline.yaml of each folder in `roots` are hidden.

    Without `renamed`, the renames are taken from `renamed_from`. Without `old`, there are no diffs.
    """
    if renamed is None:
        renamed = _renames(old, new) if old else {}
    old = old and with_renames(old, renamed)
    changes = compare(old, new)
    diffs = {}
    if old and (changes.added or changes.changed):
        from dawnline.core.workspace.diff_secrets import DiffSecrets

        diffs = task_diffs(old, new, changes, DiffSecrets(roots))
    downstream = downstream_nodes(old, new, changes, also_affected)
    baselines = affected_baselines(old, new, [*changes.nodes, *downstream])
    return ChangeReview(new, changes, renamed, diffs, downstream, baselines)


def _renames(old: Project, new: Project) -> dict[str, str]:
    """Return the renames that the new version makes, and those of the old version that it undoes."""
    undone = {after: before for before, after in _declared_renames(new, old).items()}
    return undone | _declared_renames(old, new)


def _declared_renames(old: Project, new: Project) -> dict[str, str]:
    old_names = {fold(name): name for name in old.nodes}
    gone = old_names.keys() - set(map(fold, new.nodes))
    return {
        old_names[fold(node.renamed_from)]: name
        for name, node in new.nodes.items()
        if node.renamed_from and fold(node.renamed_from) in gone and fold(name) not in old_names
    }
