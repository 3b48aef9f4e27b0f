"""Runs checks on a SQLite file."""

import zlib
from pathlib import Path

from dawnline.core.connectors.shared.database_files import IN_MEMORY, DatabaseFileSettings, existing_file
from dawnline.core.connectors.shared.table_probes import FileProber, TableProbeSql
from dawnline.core.connectors.sqlite.dialect import DIALECT
from dawnline.core.connectors.sqlite.session import SqliteSession, open_file

_MAX_ARGUMENTS = 100  # SQLite limits the number of arguments of a function.


def _checksum(columns: list[str]) -> str:
    values = [f"quote({column})" for column in columns]
    groups = [values[start : start + _MAX_ARGUMENTS] for start in range(0, len(values), _MAX_ARGUMENTS)]
    arrays = " || ".join(f"json_array({', '.join(group)})" for group in groups)
    return f"crc32(cast({arrays} as blob))"


_SQL = TableProbeSql(
    DIALECT,
    # The query reads sqlite_master, so that it fails if the file is not a database.
    version="select 'SQLite ' || sqlite_version() from (select count(*) from sqlite_master)",
    columns="select name, type from pragma_table_xinfo('${name}')",
    checksum=_checksum,
    loosely_typed=True,
)


def open_prober(settings: DatabaseFileSettings, root: Path, seconds: float) -> FileProber:
    def open_reader() -> SqliteSession:
        if settings.path == IN_MEMORY:
            connection = open_file(IN_MEMORY)
        else:
            connection = open_file(f"{existing_file(settings.path, root).as_uri()}?mode=ro", uri=True)
        connection.create_function("crc32", 1, zlib.crc32)
        return SqliteSession(connection)

    return FileProber(_SQL, open_reader, seconds)
