"""Moves a project's state from its folder to the database that dawnline.yaml names."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.config.database_setting import read_database_setting
from dawnline.core.executors.shared.file_upload import FileUpload, upload_chunks
from dawnline.core.store import attempts, catalog, lease
from dawnline.core.store.copying import copy_to_postgres
from dawnline.core.store.environment_folders import find_folder
from dawnline.core.store.lease import Health
from dawnline.core.store.location import open_shared, remember_database, require_own_state
from dawnline.core.store.sqlite import SqliteDatabase
from dawnline.core.workspace.requests import reconcile
from dawnline.core.workspace.state import ProjectState


@dataclass(frozen=True, slots=True)
class StateMoveResult:
    """Says what was moved."""

    rows: dict[str, int]  # how many rows were copied, by table
    files: int  # how many logs and reports were copied
    kept_in: Path  # where the SQLite file now is


class StateMove:
    """Moves the state from SQLite to PostgreSQL. The constructor only checks, and `apply` moves it."""

    def __init__(self, root: Path) -> None:
        self._folder = find_folder(root)
        if (setting := read_database_setting(self._folder.root, self._folder.environment)) is None:
            place = "dawnline.yaml" if self._folder.is_default else f"the entry {self._folder.environment}"
            raise UsageError(f"add `database: URL` to {place} first: it says where the state is to go")
        if not os.path.exists(self._folder.database):
            raise RefusedError(f"there is no state to move: {self._folder.database} does not exist")
        self._setting = setting
        with (
            closing(open_shared(self._folder, setting)) as shared,
            self._locked_source(),
            shared.read() as target,
        ):
            self._require_empty(target, shared.name)
        self.source = self._folder.database
        self.target = shared.name
        self.environment = self._folder.environment
        self.is_protected = self._folder.is_protected

    def apply(self) -> StateMoveResult:
        """Copy the state in one transaction. Then set the SQLite file aside, so that no engine uses it."""
        folder = self._folder
        kept_in = folder.path / f"moved-{time.strftime('%Y%m%d-%H%M%S')}"
        with closing(open_shared(folder, self._setting)) as shared, self._locked_source() as source:
            with shared.write() as target:
                self._require_empty(target, shared.name)
                rows = copy_to_postgres(source, target)
                files = [path for path in folder.path.glob("logs/*/*") if path.is_file()]
                for path in files:
                    # The extent (0, 0) says that the database has no part of this file yet.
                    upload = FileUpload(str(folder.path), str(path.relative_to(folder.path)), extent=(0, 0))
                    upload.mark_complete()  # The file will not grow, so its current size is final.
                    while upload_chunks(target, [upload]):  # Each call copies one chunk, until none is left.
                        pass
            remember_database(folder, self._setting)
            kept_in.mkdir()
            for path in sorted(folder.path.glob(f"{folder.database.name}*")):
                path.rename(kept_in / path.name)
        return StateMoveResult(rows, len(files), kept_in)

    @contextmanager
    def _locked_source(self) -> Iterator[Connection]:
        """Hold the write lock of the SQLite state. Refuse if an engine or a task is running."""
        folder = self._folder
        database = SqliteDatabase.open(folder.database)
        with closing(ProjectState(folder, database, folder.clock(), read_only=False)) as state:
            if not state.may_host:  # Only the state's owner may run an engine, or move the state.
                raise RefusedError(f"only the owner of {folder.path} can move it")
            require_own_state(folder, database)
            reconcile(state)
            with state.database.write() as connection:
                held = lease.read(connection)
                if held.health() is not Health.NONE:
                    raise RefusedError(f"an engine is alive (pid {held.pid}): stop it first")
                if running := [each for each in attempts.unfinished(connection) if each.has_process]:
                    name = state.catalog(connection).id_of(running[0].instance)
                    raise RefusedError(
                        f"{name} is running: wait for it to end. To stop it instead, comment out the"
                        " `database` key in dawnline.yaml, kill the instance, and then restore the key"
                    )
                yield connection

    def _require_empty(self, target: Connection, name: str) -> None:
        if (owner := lease.read(target).environment) not in (None, self._folder.environment):
            raise RefusedError(
                f"{name} holds the state of the environment {owner}: name another schema with ?schema=NAME"
            )
        if catalog.live_version(target):
            raise RefusedError(
                f"{name} already holds state. If it is this project's, delete {self._folder.database};"
                " if not, name another schema with ?schema=NAME"
            )
