"""Defines `ProjectState`: the open store of a project, which all parts of the workspace share."""

from dawnline.core.common.clock import Clock
from dawnline.core.store import lease
from dawnline.core.store.database import Database
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Store
from dawnline.core.workspace.log_mirror import LogMirror


class ProjectState(Store):
    """Gives access to one project's store, and knows whether this process may write or run an engine."""

    def __init__(self, folder: StateFolder, database: Database, clock: Clock, *, read_only: bool) -> None:
        super().__init__(folder, database, clock)
        self.read_only = read_only
        self._has_engine_rights = folder.is_owned_by_user() and database.can_run_engine()
        self.mirror = LogMirror(database)

    @property
    def may_host(self) -> bool:
        """Return whether this process may run an engine."""
        return self._has_engine_rights and not self.read_only

    @property
    def who_may_host(self) -> str:
        """Return who can run an engine, as words for an error message."""
        if self.folder.is_owned_by_user() and not self._has_engine_rights:
            return f"a role that may update the tables in {self.database.name}"
        return f"the owner of {self.folder.path}"

    def record_environment(self) -> None:
        """Record in the state folder whose it is. If the database has a name, that one counts."""
        if self.folder.environment is None or self.read_only or not self.folder.is_owned_by_user():
            return
        with self.database.read() as connection:
            owner = lease.read(connection).environment
        self.folder.record_environment(owner or self.folder.environment, is_deployed=owner is not None)

    def close(self) -> None:
        self.mirror.close()
        self.database.close()
