"""DuckDB files. A process that has one open for writing shuts out all others."""

import re
from collections.abc import Mapping
from pathlib import Path

import duckdb

from dawnline.core.connections.database import (
    READ_ONLY,
    BusyError,
    DatabaseError,
    Notify,
    Result,
    Session,
    prepared_file,
    unheard,
)
from dawnline.core.connections.statements import POSTGRES_QUOTED, Syntax, split
from dawnline.core.connections.table_probes import (
    Dialect,
    FileProber,
    MissingTableError,
    existing_file,
)

SYNTAX = Syntax(quoted=POSTGRES_QUOTED, nested_comments=True)
_DIALECT = Dialect(
    "duckdb",
    SYNTAX,
    version="select 'DuckDB ' || version()",
    columns="describe select * from ${table}",
    checksum=lambda columns: f"hash({', '.join(columns)})",
)

_DOWNLOAD = re.compile(
    r"(force )?install\b|update extensions\b|(re)?set (\w+ )?autoinstall_known_extensions\b", re.IGNORECASE
)
_NO_TABLE = re.compile(r"Catalog Error: Table with name .* does not exist")
# The excerpt is cut to a fixed width, which can leave part of a secret that no mask would recognise.
_EXCERPT = re.compile(r"\s*^LINE (\d+):.*", re.DOTALL | re.MULTILINE)


class DuckDbSession:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        if any(_DOWNLOAD.match(part.code) for part in split(statement, SYNTAX)):
            raise DatabaseError(
                "SQL tasks do not download DuckDB extensions: install it on this machine first, then LOAD it"
            )
        try:
            cursor = self._connection.execute(statement)
            if cursor.rowcount >= 0:
                return Result(changed=cursor.rowcount)
            columns = tuple(column[0] for column in cursor.description or ())
            rows = cursor.fetchmany(keep) if columns else []
            # Queries stream: without this, an error in a later row would pass unseen.
            cursor.complete()
        except duckdb.Error as error:
            raise _translated(error) from error
        if not rows and columns in (("Count",), ("Success",)):
            return Result()
        return Result(columns, rows)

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


def connect(settings: Mapping[str, str], root: Path) -> DuckDbSession:
    file = prepared_file(settings["path"], root)
    return _open(
        file, read_only=READ_ONLY in settings and Path(file).is_file()
    )  # only a writer can create it


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> FileProber:
    def open_reader() -> Session:
        path = settings["path"]
        on_disk = path != ":memory:"
        session = _open(str(existing_file(path, root)) if on_disk else path, read_only=on_disk)
        # Or a missing table would be looked for among the variables of this program.
        session.run("set python_enable_replacements = false", keep=0)
        return session

    return FileProber(_DIALECT, open_reader, seconds)


def _open(file: str, *, read_only: bool) -> DuckDbSession:
    try:
        connection = duckdb.connect(file, read_only=read_only, config={"autoinstall_known_extensions": False})
        connection.execute("set enable_progress_bar = false")
    except duckdb.Error as error:
        raise _translated(error) from error
    return DuckDbSession(connection)


def _translated(error: duckdb.Error) -> DatabaseError:
    message = str(error)
    if isinstance(error, duckdb.IOException) and "Conflicting lock is held" in message:
        return BusyError(message.partition(". See also")[0])
    kind = MissingTableError if _NO_TABLE.match(message) else DatabaseError
    if excerpt := _EXCERPT.search(message):
        return kind(message[: excerpt.start()], int(excerpt[1]))
    return kind(message)
