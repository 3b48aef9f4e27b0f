"""Previews and applies deploys and rollbacks."""

from dataclasses import dataclass, field
from pathlib import Path

from dawnline.core.common.clock import SystemClock
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import fold
from dawnline.core.config.fingerprint import fingerprint
from dawnline.core.model.definitions import Project
from dawnline.core.model.requests import Deploy
from dawnline.core.scheduling.pause_changes import pause_warnings
from dawnline.core.scheduling.project_changes import ProjectChanges
from dawnline.core.store import catalog, pauses
from dawnline.core.store.catalog import Version
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.change_review import ChangeReview, review_change
from dawnline.core.workspace.deploy_effects import DeployEffects
from dawnline.core.workspace.git_state import read_git_state
from dawnline.core.workspace.promise_changes import baseline_warnings
from dawnline.core.workspace.requests import RequestAnswer, submit_request
from dawnline.core.workspace.state import ProjectState

__all__ = ["DeployPreview", "Deploys", "preview_first_deploy", "read_deploy"]


@dataclass(frozen=True, slots=True)
class DeployPreview:
    """Says what a deploy would change."""

    deploy: Deploy
    review: ChangeReview
    warnings: list[str]
    today: dict[str, str] = field(default_factory=dict)  # what each new node does today

    @property
    def changes(self) -> ProjectChanges:
        return self.review.changes

    @property
    def subject(self) -> str:
        """Return the text that describes this request in the audit trail."""
        return f"to version {self.deploy.rollback_to}" if self.deploy.rollback_to else "the project's files"


class Deploys:
    """Gives the front ends access to deploys and versions."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self) -> DeployPreview:
        """Preview a deploy of the files. Raises ProjectError if they have mistakes."""
        with self._state.snapshot() as snapshot:
            live = snapshot.catalog.version
        return self._preview(read_deploy(self._state.folder.root, live))

    def preview_rollback(self, number: int) -> DeployPreview:
        with self._state.snapshot() as snapshot:
            live = snapshot.catalog.version
            project = _read_version(snapshot, number)
            files = catalog.read_files(snapshot.connection, number)
            version = catalog.read_versions(snapshot.connection)[number - 1]
        return self._preview(Deploy(project, files, live, version.git_commit, number, version.git_modified))

    def apply(self, preview: DeployPreview, message: str | None = None) -> RequestAnswer:
        """Apply the deploy. It is refused if somebody else has deployed since the preview."""
        return submit_request(self._state, preview.deploy, preview.subject, message)

    def versions(self) -> list[Version]:
        """Return every version, oldest first. The last one is live."""
        with self._state.snapshot() as snapshot:
            return catalog.read_versions(snapshot.connection)

    def compare_versions(self, old: int, new: int) -> ChangeReview:
        """Return what changes from one version to another, in either direction."""
        with self._state.snapshot() as snapshot:
            projects = _read_version(snapshot, old), _read_version(snapshot, new)
        return review_change(*projects, [self._state.folder.root])

    def _preview(self, deploy: Deploy) -> DeployPreview:
        with self._state.snapshot() as snapshot:
            if not snapshot.catalog.version:
                return _preview_without_state(deploy, snapshot.now)
            new = deploy.project
            renames = snapshot.catalog.renames_in(new).items()
            renamed = {before: after for before, after in renames if fold(before) != fold(after)}
            review = review_change(snapshot.catalog.project, new, [self._state.folder.root], renamed)
            effects = DeployEffects(snapshot, new, review.changes)
            warnings = [*baseline_warnings(snapshot, new, snapshot.now), *effects.warnings(), *new.warnings]
            in_force = pauses.in_force(snapshot.connection, snapshot.now)
            warnings[:0] = pause_warnings(in_force, snapshot.catalog.project, new, dict(renames))
            today = effects.new_nodes_today()
        return DeployPreview(deploy, review, warnings, today)


def _read_version(snapshot: Snapshot, number: int) -> Project:
    live = snapshot.catalog.version
    project = catalog.read_project(snapshot.connection, number) if 0 < number <= live else None
    if project is None:
        raise UsageError(f"there is no version {number}; the versions are 1 to {live}")
    return project


def preview_first_deploy(root: Path) -> DeployPreview:
    """Preview the first deploy of a project that has no state yet."""
    return _preview_without_state(read_deploy(root, 0), SystemClock().now())


def _preview_without_state(deploy: Deploy, now: float) -> DeployPreview:
    new = deploy.project
    warnings = [*baseline_warnings(None, new, now), *new.warnings]
    return DeployPreview(deploy, review_change(None, new, []), warnings)


def read_deploy(root: Path, replaces: int) -> Deploy:
    """Read the project's files into a deploy request. `replaces` is the live version, or 0 for none."""
    from dawnline.core.config.loading import load_project

    project = load_project(root)
    files = dict(fingerprint(root, project))
    commit, is_modified = read_git_state(root, files)
    return Deploy(project, files, replaces, commit, git_modified=is_modified)
