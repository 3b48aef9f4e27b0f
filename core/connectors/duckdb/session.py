"""Runs SQL on a DuckDB file. While one process has the file open for writing, no other can open it."""

import re
from pathlib import Path

import duckdb

from dawnline.core.connectors.duckdb.dialect import DIALECT
from dawnline.core.connectors.shared.database_files import DatabaseFileSettings, prepare_file
from dawnline.core.interfaces.session import (
    BusyError,
    DatabaseError,
    MissingTableError,
    Notify,
    StatementResult,
    ignore_notice,
)
from dawnline.core.sql.splitting import split

_EXTENSION_DOWNLOAD = re.compile(
    r"(force )?install\b|update extensions\b|(re)?set (\w+ )?autoinstall_known_extensions\b", re.IGNORECASE
)
_NO_TABLE = re.compile(r"Catalog Error: Table with name .* does not exist")
# DuckDB's errors quote the SQL, cut to a fixed width. We remove it, because a cut secret would not be masked.
_SQL_EXCERPT = re.compile(r"\s*^LINE (\d+):.*", re.DOTALL | re.MULTILINE)


class DuckDbSession:
    """Runs statements on one open DuckDB database."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        if any(_EXTENSION_DOWNLOAD.match(part.code) for part in split(statement, DIALECT)):
            raise DatabaseError(
                "SQL tasks do not download DuckDB extensions: install it on this machine first, then LOAD it"
            )
        try:
            cursor = self._connection.execute(statement)
            if cursor.rowcount >= 0:
                return StatementResult(changed=cursor.rowcount)
            columns = tuple(column[0] for column in cursor.description or ())
            rows = cursor.fetchmany(keep) if columns else []
            # Rows are computed as they are fetched. Without this, an error in a later row would be missed.
            cursor.complete()
        except duckdb.Error as error:
            raise _database_error(error) from error
        # DuckDB gives one of these columns for a statement that is not a query.
        if not rows and columns in (("Count",), ("Success",)):
            return StatementResult()
        return StatementResult(columns, rows)

    def interrupt(self) -> None:
        self._connection.interrupt()

    def roll_back(self) -> bool:
        try:
            self._connection.rollback()
        except duckdb.TransactionException:
            return False
        return True

    def close(self) -> None:
        self._connection.close()


def connect(settings: DatabaseFileSettings, root: Path) -> DuckDbSession:
    return open_file(prepare_file(settings.path, root), read_only=False)


def connect_read_only(settings: DatabaseFileSettings, root: Path) -> DuckDbSession:
    """Share the file with other readers. A missing file is opened for writing, because that creates it."""
    file = prepare_file(settings.path, root)
    return open_file(file, read_only=Path(file).is_file())


def open_file(file: str, *, read_only: bool) -> DuckDbSession:
    try:
        connection = duckdb.connect(file, read_only=read_only, config={"autoinstall_known_extensions": False})
        connection.execute("set enable_progress_bar = false")
    except duckdb.Error as error:
        raise _database_error(error) from error
    return DuckDbSession(connection)


def warm_up() -> None:
    """Use a database in memory once, because DuckDB sets up some of its tables at its first use."""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("create table example as select 1")


def _database_error(error: duckdb.Error) -> DatabaseError:
    message = str(error)
    if isinstance(error, duckdb.IOException) and "Conflicting lock is held" in message:
        return BusyError(message.partition(". See also")[0])
    error_class = MissingTableError if _NO_TABLE.match(message) else DatabaseError
    if excerpt := _SQL_EXCERPT.search(message):
        return error_class(message[: excerpt.start()], int(excerpt[1]))
    return error_class(message)
