"""A project's stored state, and what this process may do with it."""

from dawnline.core.clock import Clock
from dawnline.core.store.database import Database
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Viewer
from dawnline.core.workspace.mirror import Mirror


class ProjectState(Viewer):
    def __init__(self, folder: StateFolder, database: Database, clock: Clock, *, read_only: bool) -> None:
        super().__init__(folder, database, clock)
        self.read_only = read_only
        self._is_mine = folder.is_mine() and database.lets_us_lead()
        self.mirror = Mirror(database)

    @property
    def may_host(self) -> bool:
        return self._is_mine and not self.read_only

    @property
    def who_may_host(self) -> str:
        if self.folder.is_mine() and not self._is_mine:
            return f"a role that may update the tables in {self.database.name}"
        return f"the owner of {self.folder.path}"

    def close(self) -> None:
        self.mirror.close()
        self.database.close()
