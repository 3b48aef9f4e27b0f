"""SQLite files."""

import re
import sqlite3
import zlib
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from dawnline.core.connections.database import (
    BusyError,
    DatabaseError,
    Notify,
    Result,
    prepared_file,
    unheard,
)
from dawnline.core.connections.statements import Syntax
from dawnline.core.connections.table_probes import Dialect, FileProber, MissingTableError, existing_file

SYNTAX = Syntax(quoted=r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?""", is_complete=sqlite3.complete_statement)
_MOST_ARGUMENTS = 100  # SQLite limits the number of arguments of a function.


def _checksum(columns: list[str]) -> str:
    values = [f"quote({column})" for column in columns]
    groups = [values[start : start + _MOST_ARGUMENTS] for start in range(0, len(values), _MOST_ARGUMENTS)]
    arrays = " || ".join(f"json_array({', '.join(group)})" for group in groups)
    return f"crc32(cast({arrays} as blob))"


_DIALECT = Dialect(
    "sqlite",
    SYNTAX,
    version="select 'SQLite ' || sqlite_version() from (select count(*) from sqlite_master)",
    columns="select name, type from pragma_table_xinfo('${name}')",
    checksum=_checksum,
    quote="`",
    loosely_typed=True,
)

_DEFERRED_BEGIN = re.compile(r"begin(\s+deferred)?(\s+transaction)?", re.IGNORECASE)
_COMMIT = re.compile(r"(commit|end|release)\b", re.IGNORECASE)
# SQLite's own wait cannot be interrupted, so it is kept short and the caller tries again.
_BUSY_SECONDS = 0.2


class SqliteSession:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        # A transaction that has read cannot wait for the right to write: the other writer waits for it.
        if _DEFERRED_BEGIN.fullmatch(statement):
            statement = "begin immediate"
        can_wait = not self._connection.in_transaction or _COMMIT.match(statement)
        changes = self._connection.total_changes
        try:
            with closing(self._connection.execute(statement)) as cursor:
                rows = cursor.fetchmany(keep)
                deque(cursor, maxlen=0)
                if cursor.description:
                    return Result(tuple(column[0] for column in cursor.description), rows)
                if cursor.rowcount >= 0:
                    return Result(changed=cursor.rowcount)
        except sqlite3.Error as error:
            if str(error).startswith("no such table: "):
                raise MissingTableError(str(error)) from error
            busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            raise (BusyError if busy and can_wait else DatabaseError)(str(error)) from error
        # The driver gives no count for a write that starts with WITH.
        return Result(changed=self._connection.total_changes - changes or None)

    def interrupt(self) -> None:
        self._connection.interrupt()

    def roll_back(self) -> bool:
        was_open = self._connection.in_transaction
        self._connection.rollback()
        return was_open

    def close(self) -> None:
        self._connection.close()


def connect(settings: Mapping[str, str], root: Path) -> SqliteSession:
    return SqliteSession(_open(prepared_file(settings["path"], root)))


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> FileProber:
    def open_reader() -> SqliteSession:
        path = settings["path"]
        connection = _open(
            path if path == ":memory:" else f"{existing_file(path, root).as_uri()}?mode=ro", uri=True
        )
        connection.create_function("crc32", 1, zlib.crc32)
        return SqliteSession(connection)

    return FileProber(_DIALECT, open_reader, seconds)


def _open(file: str, *, uri: bool = False) -> sqlite3.Connection:
    try:
        connection = sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None, uri=uri)
    except sqlite3.Error as error:
        raise DatabaseError(f"{error}: {file}") from error
    connection.text_factory = lambda stored: stored.decode(errors="replace")
    return connection
