"""Runs checks on a DuckDB file."""

from pathlib import Path

from dawnline.core.connectors.duckdb.dialect import DIALECT
from dawnline.core.connectors.duckdb.session import DuckDbSession, open_file
from dawnline.core.connectors.shared.database_files import IN_MEMORY, DatabaseFileSettings, existing_file
from dawnline.core.connectors.shared.table_probes import FileProber, TableProbeSql

_SQL = TableProbeSql(
    DIALECT,
    version="select 'DuckDB ' || version()",
    columns="describe select * from ${table}",
    checksum=lambda columns: f"hash({', '.join(columns)})",
)


def open_prober(settings: DatabaseFileSettings, root: Path, seconds: float) -> FileProber:
    def open_reader() -> DuckDbSession:
        if settings.path == IN_MEMORY:
            session = open_file(IN_MEMORY, read_only=False)
        else:
            session = open_file(str(existing_file(settings.path, root)), read_only=True)
        # Otherwise DuckDB would look for a missing table among the variables of this program.
        session.run("set python_enable_replacements = false", keep=0)
        return session

    return FileProber(_SQL, open_reader, seconds)
