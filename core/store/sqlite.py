"""Keeps the state in a SQLite file."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, create_engine, event, inspect
from sqlalchemy.exc import DatabaseError

from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.store.checkpoints import Checkpointer
from dawnline.core.store.database import BUSY_SECONDS, Database, StateGoneError, driver_error
from dawnline.core.store.disk import obstacle_to_writing
from dawnline.core.store.migrations import create_newest_format
from dawnline.core.store.reserve import DiskReserve

DAMAGED = "it is damaged, or not a database: restore a backup, or move it away to start with no history"
_CANNOT_WRITE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


class SqliteDatabase(Database):
    """The state of a project that runs on one machine."""

    is_shared = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self._original_stat = os.stat(path)
        self._reserve = DiskReserve(path.parent)
        # The driver's own transaction handling is off: it would begin too late for a consistent read.
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(engine, "do_connect", lambda *_: _make_journals_writable(path))
        event.listen(engine, "do_connect", lambda *_: self._reserve.make_room_for_journal(path))
        event.listen(engine, "connect", _configure)
        event.listen(engine, "connect", lambda connection, _: self._reserve.limit_journal(connection))
        self._checkpointer = Checkpointer(engine, path)
        event.listen(engine, "connect", self._checkpointer.take_over)
        super().__init__(engine, str(path))

    @classmethod
    def open(cls, path: Path) -> Self:
        """Open the database, and create or migrate it as needed."""
        if not path.exists():
            try:
                cls._create(path)
            except OSError as error:
                raise UnreachableError(
                    f"cannot create the state database {path}: {error.strerror}"
                ) from error
        return cls(path)._migrated()

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection
        self._checkpointer.run_if_due()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        if not self._is_in_place():
            raise StateGoneError(f"{self.path} has been moved, replaced or deleted")
        try:
            with self._engine.begin() as connection:
                connection.connection.cursor().execute(begin)
                if begin == "BEGIN IMMEDIATE":
                    self._reserve.allocate_journal(self.path)
                yield connection
        except (DatabaseError, sqlite3.DatabaseError) as error:
            cause = driver_error(error)
            if isinstance(cause, sqlite3.IntegrityError | sqlite3.ProgrammingError):
                raise
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF  # The low byte is the main error code.
            if code == sqlite3.SQLITE_READONLY:
                self._engine.dispose()  # A connection that was opened read-only stays read-only.
            why = self._describe_error(code, str(cause))
            if code in _CANNOT_WRITE:
                self._reserve.release_if_full()  # This makes room for the next try.
            raise UnreachableError(f"cannot use the state database {self.path}: {why}") from error

    def _describe_error(self, code: int, message: str) -> str:
        if code == sqlite3.SQLITE_BUSY:
            return "another process keeps it locked"
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or message.startswith("Could not decode"):
            return DAMAGED
        if code in _CANNOT_WRITE:
            names = (self.path.name + suffix for suffix in ("", "-wal", "-shm"))
            return obstacle_to_writing(self.path.parent, *names) or message
        return message

    def _is_in_place(self) -> bool:
        """Return whether the file is still at its path. SQLite would go on using a moved or deleted one."""
        try:
            return os.path.samestat(self._original_stat, os.stat(self.path))
        except OSError:
            return False

    def _format(self) -> str:
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                raise RefusedError(f"{self.path} holds no Dawnline state: restore it, or move it away")
            return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())

    @classmethod
    def _create(cls, path: Path) -> None:
        """Build the file under another name and link it into place, so nobody sees it half built."""
        draft = path.with_name(f"draft-{os.urandom(4).hex()}.db")
        draft.touch(0o600)
        database = cls(draft)
        try:
            with database.write() as connection:
                create_newest_format(connection)
            with database._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            database.close()
            with suppress(FileExistsError):
                os.link(draft, path)
        finally:
            database.close()
            draft.unlink()


def _make_journals_writable(path: Path) -> None:
    """Fix journals that SQLite made while the database was read-only. They would block every writer."""
    for journal in (f"{path}-wal", f"{path}-shm"):
        with suppress(OSError):
            if not os.stat(journal).st_mode & stat.S_IWUSR:
                shutil.copymode(path, journal)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
