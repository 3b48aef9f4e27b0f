"""A consistent copy of the state in one SQLite file, whichever database it is in."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.errors import RefusedError, UnreachableError
from dawnline.core.store import instances, lease
from dawnline.core.store.database import Database
from dawnline.core.store.moving import copy_rows
from dawnline.core.store.sqlite import DAMAGED, SqliteDatabase


def back_up(database: Database, file: Path) -> None:
    """It holds up no writer. The file appears whole, or not at all."""
    if os.path.lexists(file):
        raise RefusedError(f"{file} exists already: name a new file")
    try:
        with TemporaryDirectory(prefix=".backup-", dir=file.parent) as folder:
            draft = Path(folder, "state.db")
            with closing(SqliteDatabase.open(draft)) as copy, database.read() as source:
                if isinstance(driver := source.connection.driver_connection, sqlite3.Connection):
                    with closing(sqlite3.connect(draft)) as pages:
                        driver.backup(pages)
                        if not _is_sound(pages):
                            raise RefusedError(f"cannot back up {database.name}: {DAMAGED}")
                with copy.write() as target:
                    if database.is_shared:
                        copy_rows(source, target)
                    lease.note(target, role=None)  # no engine leads the copy
                    instances.unqueue(target, lease.read(target).stamp)
            draft.rename(file)
    except (OSError, sqlite3.Error) as error:
        raise UnreachableError(f"cannot write {file}: {getattr(error, 'strerror', error)}") from error


def _is_sound(copy: sqlite3.Connection) -> bool:
    """Pages are copied unread, damaged ones too."""
    try:
        return copy.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
            raise
        return False
