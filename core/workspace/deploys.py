"""Previews and applies deploys and rollbacks."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from dawnline.core.common.clock import SystemClock
from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.names import fold
from dawnline.core.config.fingerprint import fingerprint
from dawnline.core.model.definitions import Project, Settings
from dawnline.core.model.requests import Deploy
from dawnline.core.scheduling.pause_changes import pause_warnings
from dawnline.core.scheduling.project_changes import ProjectChanges
from dawnline.core.store import catalog, pauses
from dawnline.core.store.catalog import Version
from dawnline.core.store.environment_folders import find_folder
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.change_review import ChangeReview, review_change
from dawnline.core.workspace.deploy_effects import DeployEffects
from dawnline.core.workspace.git_state import read_git_state
from dawnline.core.workspace.promise_changes import baseline_warnings
from dawnline.core.workspace.protection import protection_refusal, protection_warnings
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
    refusal: str | None = None  # why a protected environment takes this deploy only if it is forced

    def check_protection(self, *, force: bool) -> None:
        """Raise RefusedError if the deploy needs to be forced, and is not."""
        if self.refusal and not force:
            raise RefusedError(self.refusal)

    @property
    def changes(self) -> ProjectChanges:
        return self.review.changes

    @property
    def renamed(self) -> dict[str, str]:
        return self.review.renamed

    @property
    def baselines(self) -> list[str]:
        return self.review.baselines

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
            live_settings = snapshot.catalog.settings
        opened = self._state.folder
        folder = find_folder(opened.root, opened.environment)  # `environments` may have changed since.
        if folder.path != opened.path:
            raise RefusedError("`environments` has changed, and now means another state: start again")
        preview = self._preview(read_deploy(folder.root, live, folder))
        return _with_protection(preview, folder.root, live_settings)

    def preview_rollback(self, number: int) -> DeployPreview:
        with self._state.snapshot() as snapshot:
            live = snapshot.catalog.version
            project = _read_version(snapshot, number)
            files = catalog.read_files(snapshot.connection, number)
            version = catalog.read_versions(snapshot.connection)[number - 1]
            # The old version may be from before the environment got its name or its protection.
            present = snapshot.catalog.settings
            settings = replace(project.settings, environment=present.environment, protected=present.protected)
            project = replace(project, settings=settings)
        return self._preview(Deploy(project, files, live, version.git_commit, number, version.git_modified))

    def apply(
        self, preview: DeployPreview, message: str | None = None, *, force: bool = False
    ) -> RequestAnswer:
        """Apply the deploy. It is refused if somebody else has deployed since the preview."""
        preview.check_protection(force=force)
        answer = submit_request(self._state, preview.deploy, preview.subject, message)
        self._state.record_environment()
        return answer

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
    preview = _preview_without_state(read_deploy(root, 0, find_folder(root)), SystemClock().now())
    return _with_protection(preview, root, None)


def _with_protection(preview: DeployPreview, root: Path, live: Settings | None) -> DeployPreview:
    warnings = [*protection_warnings(root, preview.deploy, live), *preview.warnings]
    return replace(preview, warnings=warnings, refusal=protection_refusal(root, preview.deploy, live))


def _preview_without_state(deploy: Deploy, now: float) -> DeployPreview:
    new = deploy.project
    warnings = [*baseline_warnings(None, new, now), *new.warnings]
    return DeployPreview(deploy, review_change(None, new, []), warnings)


def read_deploy(root: Path, replaces: int, folder: StateFolder | None = None) -> Deploy:
    """Read the project's files into a deploy request. `replaces` is the live version, or 0 for none.

    `folder` says which environment the deploy is for.
    """
    from dawnline.core.config.loading import load_project

    folder = folder or StateFolder(root)
    project = load_project(root, folder.environment)
    files = dict(fingerprint(root, project))
    commit, is_modified = read_git_state(root, files)
    return Deploy(
        project, files, replaces, commit, git_modified=is_modified, renamed_environment=folder.renamed_from
    )
