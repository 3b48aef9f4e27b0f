"""Runs SQL on a SQLite file."""

import re
import sqlite3
from collections import deque
from contextlib import closing
from pathlib import Path

from dawnline.core.connectors.shared.database_files import DatabaseFileSettings, prepare_file
from dawnline.core.interfaces.session import (
    BusyError,
    DatabaseError,
    MissingTableError,
    Notify,
    StatementResult,
    ignore_notice,
)

_DEFERRED_BEGIN = re.compile(r"begin(\s+deferred)?(\s+transaction)?", re.IGNORECASE)
_COMMIT = re.compile(r"(commit|end|release)\b", re.IGNORECASE)
# SQLite's own wait for a lock cannot be interrupted, so it is kept short and the caller tries again.
_BUSY_SECONDS = 0.2


class SqliteSession:
    """Runs statements on one open SQLite database."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        # Take the write lock at once. A transaction that has already read cannot wait for that lock,
        # because the other writer is waiting for this transaction.
        if _DEFERRED_BEGIN.fullmatch(statement):
            statement = "begin immediate"
        # After "database is locked", it is safe to try again outside a transaction, or at its commit.
        can_retry = not self._connection.in_transaction or _COMMIT.match(statement)
        changes_before = self._connection.total_changes
        try:
            with closing(self._connection.execute(statement)) as cursor:
                rows = cursor.fetchmany(keep)
                deque(cursor, maxlen=0)  # Read the other rows too, so that an error in them is raised.
                if cursor.description:
                    return StatementResult(tuple(column[0] for column in cursor.description), rows)
                if cursor.rowcount >= 0:
                    return StatementResult(changed=cursor.rowcount)
        except sqlite3.Error as error:
            if str(error).startswith("no such table: "):
                raise MissingTableError(str(error)) from error
            is_busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            if is_busy and can_retry:
                raise BusyError(str(error)) from error
            raise DatabaseError(str(error)) from error
        # The driver gives no count for a write that starts with WITH.
        changed = self._connection.total_changes - changes_before
        return StatementResult(changed=changed or None)

    def interrupt(self) -> None:
        self._connection.interrupt()

    def roll_back(self) -> bool:
        was_open = self._connection.in_transaction
        self._connection.rollback()
        return was_open

    def close(self) -> None:
        self._connection.close()


def connect(settings: DatabaseFileSettings, root: Path) -> SqliteSession:
    return SqliteSession(open_file(prepare_file(settings.path, root)))


def open_file(file: str, *, uri: bool = False) -> sqlite3.Connection:
    try:
        connection = sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None, uri=uri)
    except sqlite3.Error as error:
        raise DatabaseError(f"{error}: {file}") from error
    connection.text_factory = lambda stored: stored.decode(errors="replace")
    return connection
