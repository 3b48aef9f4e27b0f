"""Defines `Workspace`, through which the commands and the console use a project.

Most parts are imported when they are first used, so that commands start quickly.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dawnline.core.common.clock import Clock
from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.config.fingerprint import files_differ
from dawnline.core.store import catalog, pauses, requests
from dawnline.core.store.disk import obstacle_to_writing
from dawnline.core.store.environment_folders import find_folder
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Health
from dawnline.core.store.location import open_database, shared_setting
from dawnline.core.workspace.instances import Instances
from dawnline.core.workspace.nodes import Nodes
from dawnline.core.workspace.requests import reconcile, submit_request
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import Overview, Request
from dawnline.core.workspace.workers import workers_view_of

if TYPE_CHECKING:
    from dawnline.core.model.requests import Deploy
    from dawnline.core.workspace.backfills import Backfills
    from dawnline.core.workspace.baselines import Baselines
    from dawnline.core.workspace.comparisons import Comparisons
    from dawnline.core.workspace.deploys import Deploys
    from dawnline.core.workspace.events import Events
    from dawnline.core.workspace.failure_groups import FailureGroups
    from dawnline.core.workspace.hosting import Hosting
    from dawnline.core.workspace.operations import Operations
    from dawnline.core.workspace.pauses import Pauses
    from dawnline.core.workspace.trends import RecentTrends
    from dawnline.core.workspace.triggers import Triggers


class Workspace:
    """Gives access to one project.

    Any thread may call it. Calls block, and raise DawnlineError with a message for the user.
    """

    def __init__(self, state: ProjectState) -> None:
        self.state = state
        self.root = state.folder.root
        self.clock = state.clock
        self.read_only = state.read_only
        self.instances = Instances(state)
        self.nodes = Nodes(state)

    @classmethod
    def open(
        cls,
        root: Path,
        *,
        environment: str | None = None,
        clock: Clock | None = None,
        read_only: bool = False,
        deploy_if_new: bool = True,
    ) -> Self:
        """Open the project's state. With `deploy_if_new`, deploy the files if no version is live yet.

        Without `environment`, it is the state of DAWNLINE_ENV, or else of the default entry.
        """
        folder = find_folder(root, environment)
        if os.path.isdir(folder.path) and not os.access(folder.path, os.R_OK | os.X_OK):
            raise RefusedError(f"{folder.path} is private to its owner; `state_group` shares it")
        shared = shared_setting(folder)
        is_new = not (shared or os.path.exists(folder.database))
        # Read the files before the database is created, so that files with mistakes leave no state behind.
        first_deploy = _first_deploy(folder) if is_new and deploy_if_new else None
        try:
            database = open_database(folder, shared)
        except OSError as error:
            raise UnreachableError(f"cannot keep state in {folder.path}: {error.strerror}") from error
        try:
            state = ProjectState(folder, database, clock or folder.clock(), read_only=False)
            with state.snapshot() as snapshot:
                version = snapshot.catalog.version
            if deploy_if_new and not version:
                submit_request(
                    state, first_deploy or _first_deploy(folder), "the project's files", "first use"
                )
            state.read_only = read_only  # set only now, because the first deploy has to write
            state.record_environment()
            reconcile(state)
        except BaseException:
            database.close()
            raise
        return cls(state)

    @staticmethod
    def exists(root: Path, environment: str | None = None) -> bool:
        """Return whether the project has any stored state."""
        folder = find_folder(root, environment)
        return os.path.exists(folder.database) or shared_setting(folder) is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A cached property is in `vars` only after its first use. An unused part needs no closing.
        if "hosting" in vars(self):
            self.hosting.stop()
        if "baselines" in vars(self):
            self.baselines.close()
        self.state.close()

    @property
    def may_host(self) -> bool:
        """Return whether this process may run an engine: it owns the state, and is not read-only."""
        return self.state.may_host

    @cached_property
    def operations(self) -> "Operations":
        from dawnline.core.workspace.operations import Operations

        return Operations(self.state)

    @cached_property
    def pauses(self) -> "Pauses":
        from dawnline.core.workspace.pauses import Pauses

        return Pauses(self.state)

    @cached_property
    def failure_groups(self) -> "FailureGroups":
        from dawnline.core.workspace.failure_groups import FailureGroups

        return FailureGroups(self.state)

    @cached_property
    def triggers(self) -> "Triggers":
        from dawnline.core.workspace.triggers import Triggers

        return Triggers(self.state)

    @cached_property
    def trends(self) -> "RecentTrends":
        from dawnline.core.workspace.trends import RecentTrends

        return RecentTrends(self.state)

    @cached_property
    def backfills(self) -> "Backfills":
        from dawnline.core.workspace.backfills import Backfills

        return Backfills(self.state)

    @cached_property
    def deploys(self) -> "Deploys":
        from dawnline.core.workspace.deploys import Deploys

        return Deploys(self.state)

    @cached_property
    def baselines(self) -> "Baselines":
        from dawnline.core.workspace.baselines import Baselines

        return Baselines(self.state)

    @cached_property
    def events(self) -> "Events":
        from dawnline.core.workspace.events import Events

        return Events(self.state)

    @cached_property
    def comparisons(self) -> "Comparisons":
        from dawnline.core.workspace.comparisons import Comparisons

        return Comparisons(self.instances)

    @cached_property
    def hosting(self) -> "Hosting":
        from dawnline.core.workspace.hosting import Hosting

        return Hosting(self.state)

    def overview(self) -> Overview:
        """Return the overview. It is quick enough to call several times a second."""
        with self.state.snapshot() as snapshot:
            settings = snapshot.catalog.settings
            version = snapshot.catalog.version
            baselines = tuple(name for name, each in settings.baselines.items() if each.enabled)
            return Overview(
                settings.project,
                settings.timezone,
                snapshot.now,
                version,
                snapshot.engine,
                snapshot.lease.change_number,
                baselines,
                workers_view_of(snapshot),
                environment=self.state.folder.environment or settings.environment,
                protected=self.state.folder.is_protected or settings.protected,
                pauses=tuple(
                    pauses.schedule(snapshot.connection, settings, snapshot.now).active(snapshot.now)
                ),
            )

    def reconcile(self) -> None:
        """If no engine is alive, record what has ended and store today's instances. This starts no task."""
        reconcile(self.state)

    def write_problem(self) -> str | None:
        """Return why an engine on this machine could not record or start anything, if there is a reason."""
        folder = self.state.folder
        if self.state.database.is_shared:
            return None
        subfolders = ("logs", "claims") if folder.is_owned_by_user() else ()
        reason = obstacle_to_writing(folder.path, *subfolders)
        return f"cannot write in {folder.path}: {reason}" if reason else None

    def staleness_warning(self) -> str | None:
        """Return why the stored states may be out of date, if there is a reason."""
        with self.state.snapshot() as snapshot:
            engine = snapshot.engine
        if engine.health is Health.STALLED or (engine.health is Health.NONE and not self.may_host):
            return "; ".join(filter(None, (engine.problem, self.write_problem())))
        return self.write_problem()

    def files_differ(self) -> bool:
        """Return whether the files differ from the live version, judged by their sizes and times."""
        with self.state.snapshot() as snapshot:
            recorded = catalog.read_files(snapshot.connection, snapshot.catalog.version)
        return files_differ(self.root, recorded)

    def back_up(self, file: Path) -> None:
        from dawnline.core.store.backup import back_up

        back_up(self.state.database, file)

    def audit(self, limit: int | None = None) -> list[Request]:
        """Return the latest requests, newest first."""
        with self.state.snapshot() as snapshot:
            return requests.latest(snapshot.connection, limit)


def _first_deploy(folder: StateFolder) -> "Deploy":
    from dawnline.core.workspace.deploys import read_deploy
    from dawnline.core.workspace.protection import protection_refusal

    deploy = read_deploy(folder.root, 0, folder)
    if refusal := protection_refusal(folder.root, deploy, None):
        raise RefusedError(f"nothing is deployed yet: {refusal}")
    return deploy
