"""Holds the rows of a comparison's source and target in a temporary DuckDB.

The database has a memory limit, and writes the data that does not fit to disk.
"""

import glob
import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from dawnline.core.tasks.compare.columns import CompareError, TableColumn, literal
from dawnline.core.tasks.compare.macros import MACROS
from dawnline.core.tasks.compare.progress import CompareProgress

_MEMORY = "550MB"  # With Python, the drivers and their batches, the process then stays under 1 GB.
_MOST_THREADS = 4  # Each thread needs its own share of that memory.
_BATCH_ROWS = 10_000
_LONGEST_LINE = 32_000_000  # bytes, in a CSV
_MANY_COLUMNS = 100
# The time that these steps of DuckDB's optimizer take grows with the square of the number of columns.
SLOW_OPTIMIZERS = "common_subexpressions,projection_placement"

_opened_in_advance: list[duckdb.DuckDBPyConnection] = []


def open_duckdb(settings: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    fixed = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    connection = duckdb.connect(":memory:", config=fixed | settings)
    connection.execute("set enable_progress_bar = false")
    return connection


def open_in_advance() -> None:
    """Open the next comparison's database now, while this process has nothing else to do."""
    _opened_in_advance.append(_open_empty_database())


def _open_empty_database() -> duckdb.DuckDBPyConnection:
    database = open_duckdb(
        {
            "memory_limit": _MEMORY,
            "threads": min(os.cpu_count() or 1, _MOST_THREADS),
            "preserve_insertion_order": False,
            "enable_external_file_cache": False,
        }
    )
    database.execute(MACROS)
    return database


def escape_glob(path: Path) -> str:
    """Escape a path for DuckDB, which reads every path as a pattern."""
    return glob.escape(str(path))


def csv_reader(file: Path, cells: Sequence[str], options: str) -> str:
    """Return a call of read_csv that reads every cell as text. It guesses nothing, and skips no row."""
    columns = ", ".join(f"{cell}: 'varchar'" for cell in cells)
    return f"""read_csv({literal(escape_glob(file))}, columns = {{{columns}}}, {options}, auto_detect = false,
        quote = '"', escape = '"', compression = 'none', hive_partitioning = false,
        max_line_size = {_LONGEST_LINE}, buffer_size = {_LONGEST_LINE})"""


class ScratchDatabase:
    """The temporary DuckDB of one comparison.

    Each thread gets a connection of its own. A relation's columns are named c0, c1 and so on.
    """

    def __init__(self, folder: Path, root: Path, zone: str, progress: CompareProgress) -> None:
        self.folder = folder
        self.zone = zone
        self.progress = progress
        self._numbers = count()
        self._connections: list[duckdb.DuckDBPyConnection] = []
        self._thread_local = threading.local()
        self._database = _opened_in_advance.pop() if _opened_in_advance else _open_empty_database()
        self._root = root
        self.run(
            f"set global temp_directory = {literal(str(folder / 'spill'))};"
            f"set global TimeZone = {literal(zone)}; set global Calendar = 'gregorian'"
        )

    def prepare_for_columns(self, columns: int) -> None:
        """Keep queries quick to plan if a side has very many columns."""
        if columns >= _MANY_COLUMNS:
            self.run(f"set global disabled_optimizers = '{SLOW_OPTIMIZERS}'")

    def new_name(self) -> str:
        """Return an unused name for a table or a view."""
        return f"memory.main.dawnline_{next(self._numbers)}"

    def new_file(self) -> Path:
        return self.folder / f"spool{next(self._numbers)}"

    def new_connection(self) -> duckdb.DuckDBPyConnection:
        connection = self._database.cursor()
        # A plain error quotes a part of the query, cut to a fixed width. That can leave a part of a secret,
        # which no mask would recognise. An error in JSON has no such quote.
        connection.execute(
            "set enable_progress_bar = false; set errors_as_json = true;"
            f"set file_search_path = {literal(str(self._root))}"
        )
        self._connections.append(connection)
        return connection

    def run(self, sql: str, connection: duckdb.DuckDBPyConnection | None = None) -> list[tuple[Any, ...]]:
        self.progress.raise_if_stopped()
        with _as_compare_errors():
            return (connection or self._connection).execute(sql).fetchall()

    def stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of a query that may have too many to hold in memory."""
        with _as_compare_errors():
            cursor = self._connection.execute(sql)
            while rows := cursor.fetchmany(_BATCH_ROWS):
                self.progress.raise_if_stopped()
                yield from rows

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.run(sql)[0]

    def new_table(self, columns: Sequence[TableColumn]) -> str:
        table = self.new_name()
        definitions = ", ".join(f"c{n} {column.type}" for n, column in enumerate(columns))
        self.run(f"create table {table} ({definitions})")
        return table

    def add_arrow(self, table: str, batches: Iterable[Any], role: str, values: Sequence[str] = ()) -> None:
        """Insert Arrow batches. `values` are SQL for the table's columns, over the batches' c0, c1..."""
        for batch in batches:
            self._connection.register("batch", _ArrowStream(batch))
            names = ", ".join(f"c{n}" for n in range(batch.num_columns))
            self.run(f"insert into {table} select {', '.join(values) or '*'} from batch b({names})")
            self._connection.unregister("batch")
            self.progress.add_rows(role, batch.num_rows)

    def add_spool(self, table: str, file: Path, values: Sequence[str]) -> None:
        """Insert the rows of a CSV that has CRLF line ends and no header, and then delete the file.

        Each line begins with a spare cell, so that a row of NULLs is not an empty line.
        """
        cells = ["spare", *(f"c{n}" for n in range(len(values)))]
        if file.stat().st_size:
            options = r"header = false, delim = ',', new_line = '\r\n', allow_quoted_nulls = false"
            self.run(
                f"insert into {table} select {', '.join(values)} from {csv_reader(file, cells, options)}"
            )
        file.unlink()

    def interrupt(self) -> None:
        for connection in list(self._connections):
            connection.interrupt()

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()
        self._database.close()

    @property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        if not hasattr(self._thread_local, "connection"):
            self._thread_local.connection = self.new_connection()
        connection: duckdb.DuckDBPyConnection = self._thread_local.connection
        return connection


@contextmanager
def _as_compare_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise CompareError(_message_of(error)) from error


def _message_of(error: duckdb.Error) -> str:
    _, _, details = str(error).partition(": ")
    try:
        return str(json.loads(details)["exception_message"])
    except ValueError:  # An error that does not come from a query is not JSON.
        return str(error)


class _ArrowStream:
    """Wraps a pyarrow object, so that DuckDB sees only an Arrow stream.

    Given the object itself, DuckDB would import pandas, which takes longer than inserting a million rows.
    """

    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batch.__arrow_c_stream__()
