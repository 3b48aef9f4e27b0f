"""Making the files, or an earlier version, the live definitions."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.clock import SystemClock
from dawnline.core.dispatch.requests import Deploy
from dawnline.core.dispatch.states import ACTIVE
from dawnline.core.errors import UsageError
from dawnline.core.planning.ids import day_of
from dawnline.core.planning.planner import Planner
from dawnline.core.project.changes import Changes, compare
from dawnline.core.project.fingerprint import fingerprint
from dawnline.core.store import catalog, instances
from dawnline.core.store.catalog import Version
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.wording import count
from dawnline.core.workspace.asking import Answer, ask
from dawnline.core.workspace.promise_changes import affected_baselines, broken_promises
from dawnline.core.workspace.state import ProjectState

__all__ = ["DeployPreview", "Deploys", "preview_first", "read_deploy"]


@dataclass(frozen=True, slots=True)
class DeployPreview:
    deploy: Deploy
    changes: Changes
    warnings: list[str]
    baselines: list[str]  # those that it affects

    @property
    def subject(self) -> str:
        return f"to version {self.deploy.rollback_to}" if self.deploy.rollback_to else "the project's files"


class Deploys:
    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self) -> DeployPreview:
        """Of the files. Raises ProjectError with their mistakes."""
        with self._state.look() as look:
            live = look.catalog.version
        return self._preview(read_deploy(self._state.folder.root, live))

    def preview_rollback(self, number: int) -> DeployPreview:
        with self._state.look() as look:
            live = look.catalog.version
            project = catalog.read_project(look.connection, number) if 0 < number <= live else None
            if project is None:
                raise UsageError(f"there is no version {number}; the versions are 1 to {live}")
            files = catalog.read_files(look.connection, number)
            commit = catalog.read_versions(look.connection)[number - 1].git_commit
        return self._preview(Deploy(project, files, live, commit, rollback_to=number))

    def apply(self, preview: DeployPreview, message: str | None = None) -> Answer:
        """Refused if somebody has deployed since the preview."""
        return ask(self._state, preview.deploy, preview.subject, message)

    def versions(self) -> list[Version]:
        """Oldest first; the last is live."""
        with self._state.look() as look:
            return catalog.read_versions(look.connection)

    def _preview(self, deploy: Deploy) -> DeployPreview:
        with self._state.look() as look:
            old, new = look.catalog.project if look.catalog.version else None, deploy.project
            changes = compare(old, new)
            warnings = [*broken_promises(look, new, look.now), *_warnings(look, deploy, changes)]
            warnings += new.warnings
        return DeployPreview(deploy, changes, warnings, affected_baselines(old, new, changes))


def preview_first(root: Path) -> DeployPreview:
    """For a project that has no state yet."""
    deploy = read_deploy(root, 0)
    new = deploy.project
    warnings = [*broken_promises(None, new, SystemClock().now()), *new.warnings]
    return DeployPreview(deploy, compare(None, new), warnings, list(new.settings.baselines))


def read_deploy(root: Path, replaces: int) -> Deploy:
    from dawnline.core.project.loading import load_project

    project = load_project(root)
    return Deploy(project, dict(fingerprint(root, project)), replaces, _git_commit(root))


def _warnings(look: Snapshot, deploy: Deploy, changes: Changes) -> list[str]:
    live = look.catalog
    found = [
        f"{name} reads {', '.join(tables)}, which no node outputs any more, so it will not wait for that"
        for name, tables in changes.orphans.items()
    ]
    for name in changes.changed:
        number, new = live.find(name).number, deploy.project.nodes[name]
        old = live.nodes[number]
        if (old.schedule.cron, old.timezone) != (new.schedule.cron, new.timezone):
            today = instances.matching(look.connection, days=[day_of(look.now, old.timezone)], nodes=[number])
            if any(instance.has_run for instance in today):
                found.append(f"{name} has run today, so its new schedule begins tomorrow")
            elif not all(instance.dry_run for instance in today):
                times = Planner(deploy.project).instants(name, day_of(look.now, old.timezone))
                if passed := sum(time <= look.now for time in times):
                    found.append(f"{name} is due at once: its new schedule has {count(passed)} earlier today")
    removed = [live.numbers[name] for name in changes.removed]
    running = instances.matching(look.connection, nodes=removed, states=ACTIVE)
    return found + [f"{live.id_of(each.key)} is running, and will be left to finish" for each in running]


def _git_commit(root: Path) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(root), "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    return None
