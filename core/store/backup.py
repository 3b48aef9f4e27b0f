"""Writes a consistent copy of the state to one SQLite file, from either kind of database."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.store import instances, lease
from dawnline.core.store.copying import copy_rows
from dawnline.core.store.database import Database
from dawnline.core.store.sqlite import DAMAGED, SqliteDatabase


def back_up(database: Database, file: Path) -> None:
    """Write the backup without blocking any writer. The file appears whole, or not at all."""
    if os.path.lexists(file):
        raise RefusedError(f"{file} exists already: name a new file")
    try:
        with TemporaryDirectory(prefix=".backup-", dir=file.parent) as folder:
            partial = Path(folder, "state.db")
            with closing(SqliteDatabase.open(partial)) as copy, database.read() as source:
                # SQLite copies its own file. A PostgreSQL database is copied row by row, below.
                driver = source.connection.driver_connection
                if isinstance(driver, sqlite3.Connection):
                    with closing(sqlite3.connect(partial)) as raw_copy:
                        driver.backup(raw_copy)
                        if not _is_intact(raw_copy):
                            raise RefusedError(f"cannot back up {database.name}: {DAMAGED}")
                with copy.write() as target:
                    if database.is_shared:
                        copy_rows(source, target)
                    lease.set_fields(target, role=None)  # No engine has the copy's lease.
                    instances.unqueue(target, lease.read(target).change_number)
            partial.rename(file)
    except (OSError, sqlite3.Error) as error:
        raise UnreachableError(f"cannot write {file}: {getattr(error, 'strerror', error)}") from error


def _is_intact(copy: sqlite3.Connection) -> bool:
    """Check the copy. SQLite copies pages without reading them, so it copies damaged ones too."""
    try:
        return copy.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:  # The low byte is the main error code.
            raise
        return False
