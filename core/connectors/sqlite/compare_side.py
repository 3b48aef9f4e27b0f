"""Reads a table in a SQLite file as a side of a comparison."""

import csv
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dawnline.core.connectors.shared.database_files import existing_file
from dawnline.core.connectors.sqlite.connector import CONNECTOR
from dawnline.core.interfaces.session import BusyError
from dawnline.core.sql.table_names import name_parts
from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, blob_text, quoted
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.server import ServerSide
from dawnline.core.tasks.compare.sides.side import AggregateFunction, Origin, QueryAnswer, check_one_value

_BATCH_ROWS = 2000
# SQLite calls the type of a single value its "storage class". typeof() returns it.
_DUCKDB_TYPES = {"integer": "BIGINT", "real": "DOUBLE", "text": "VARCHAR", "blob": "BLOB"}
_STORAGE_CLASSES = {int: "integer", float: "real", str: "text", bytes: "blob", type(None): "null"}


class SqliteSide(ServerSide):
    """A table in SQLite. A column there has no fixed type, so its kind follows from the values in it."""

    unknown_column_error = ("no such column",)
    double = "{}"  # A column of floats holds only reals, and a cast would be slow.

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._connection: sqlite3.Connection | None = None
        self._actual_columns: dict[str, TableColumn] = {}

    def open(self) -> None:
        self.close()
        file = existing_file(CONNECTOR.parse_settings(self.origin.settings).path, self.origin.root)
        with _as_compare_errors():
            self._connection = sqlite3.connect(
                f"{file.as_uri()}?mode=ro",
                timeout=0.2,
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
        self.query("begin")
        self.query("select count(*) from sqlite_master")  # The first read fixes the snapshot.
        if self.origin.table:
            parts = name_parts(self.origin.table)
            self.table = quoted(*parts)
            described = self.query(f"pragma table_xinfo({quoted(parts[-1])})")
            declared = {name: declared_type for _, name, declared_type, *_ in described}
            with self.with_quoting_hint(self.origin.filter), _as_compare_errors():
                cursor = self._execute(f"select * {self.from_clause} limit 0")
            names = [each[0] for each in cursor.description]
            self.columns = [_column_from_declaration(name, str(declared.get(name, ""))) for name in names]

    def with_actual_types(self, columns: Sequence[TableColumn]) -> list[TableColumn]:
        if unchecked := [column for column in columns if column.name not in self._actual_columns]:
            # For each column, the query gives the storage classes of its values, such as "integer,null".
            class_lists = ", ".join(
                f"group_concat(distinct typeof({self.name_of(column)}))" for column in unchecked
            )
            row = self.query(f"select {class_lists} {self.from_clause}")[0]
            for column, class_list in zip(unchecked, row, strict=True):
                classes = set(str(class_list or "null").split(","))
                self._actual_columns[column.name] = _column_holding(column, classes)
        return [self._actual_columns[column.name] for column in columns]

    def query(self, sql: str) -> Sequence[Sequence[object]]:
        with _as_compare_errors():
            return self._execute(sql).fetchall()

    def load(self, columns: Sequence[TableColumn]) -> str:
        return self.fetch([(self.name_of(column), column) for column in columns], [self.from_clause])

    def fetch(self, values: Sequence[tuple[str, TableColumn]], clauses: Sequence[str]) -> str:
        table = self.scratch.new_table([column for _, column in values])
        spool = self.scratch.new_file()
        transfers = [_transfer_sql(sql, column, f"c{n}") for n, (sql, column) in enumerate(values)]
        send_sql, read_sql = zip(*transfers, strict=True)
        with _as_compare_errors(), spool.open("w", encoding="utf-8", newline="") as file:
            # `add_spool` loads the CSV file. It expects each line to start with an unused cell, here the 0.
            cursor = self._execute(f"select 0, {', '.join(send_sql)} {clauses[0]}")
            writer = csv.writer(file)
            while rows := cursor.fetchmany(_BATCH_ROWS):
                writer.writerows(rows)
                self.scratch.progress.add_rows(self.role, len(rows))
        self.scratch.add_spool(table, spool, read_sql)
        return table

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        """Do not let SQLite sum integers. The sum can overflow, and one real value makes it a float."""
        return (
            function == "count"
            or column.kind is ColumnKind.FLOATING
            or (column.is_integer and function != "sum")
        )

    def query_value(self, sql: str) -> QueryAnswer:
        with self.with_quoting_hint(sql), _as_compare_errors():
            cursor = self._execute(self.with_strict_names(self.one_query(sql)))
            rows = cursor.fetchmany(2)
        check_one_value(len(cursor.description or ()), len(rows))
        value = rows[0][0]
        column = _column_holding(_column_from_declaration("", ""), {_STORAGE_CLASSES[type(value)]})
        if value is None:
            return QueryAnswer(column, None)
        return QueryAnswer(column, blob_text(value) if isinstance(value, bytes) else str(value))

    def interrupt(self) -> None:
        if self._connection:
            self._connection.interrupt()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _execute(self, sql: str) -> sqlite3.Cursor:
        assert self._connection
        return self._connection.execute(sql)


def _column_from_declaration(name: str, declared: str) -> TableColumn:
    """Guess a column's type from its declaration.

    If the other side is a CSV file, which has no types, its `where` filter uses this guess.
    """
    for pattern, type in (("int", "BIGINT"), ("real|floa|doub|num|dec", "DOUBLE")):
        if re.search(pattern, declared, re.IGNORECASE):
            return TableColumn.of_type(name, type, declared)
    return TableColumn.of_type(name, "VARCHAR", declared or "untyped")


def _column_holding(column: TableColumn, classes: set[str]) -> TableColumn:
    """Return the column with the type that holds values of these storage classes."""
    classes = classes - {"null"}
    declared = " and ".join(sorted(classes))
    if len(classes) < 2:
        return TableColumn.of_type(column.name, _DUCKDB_TYPES.get(declared, "NULL"), declared)
    if classes == {"blob", "text"}:
        return TableColumn(column.name, declared, ColumnKind.BINARY, "BLOB")
    if classes == {"integer", "real"}:
        return TableColumn.numeral(column.name, declared)
    return TableColumn(column.name, declared, ColumnKind.MIXED, "VARCHAR")


def _transfer_sql(sql: str, column: TableColumn, cell: str) -> tuple[str, str]:
    """Return SQL that writes a value to the CSV file, and SQL that reads it in the scratch database.

    A text or a blob gets a letter in front, so that an empty one differs from NULL.
    """
    # The text of a float has a point, an exponent or the n of "inf". The text of an integer has none.
    number = (
        f"case when regexp_matches({cell}, '[.en]') then dl_float_numeral({cell}::double) else {cell} end"
    )
    match column.kind:
        case ColumnKind.TEXT:
            return f"'t' || {sql}", f"substr({cell}, 2)"
        case ColumnKind.BINARY:
            return f"case when {sql} is not null then 'x' || hex({sql}) end", f"unhex(substr({cell}, 2))"
        case ColumnKind.MIXED | ColumnKind.NUMERAL:
            blob = f"'t' || char(65533) || quote({sql})"  # U+FFFD makes a blob differ from a text.
            marked = (
                f"case typeof({sql}) when 'text' then 't' || {sql} when 'blob' then {blob} else {sql} end"
            )
            return marked, f"case when starts_with({cell}, 't') then substr({cell}, 2) else {number} end"
    return sql, f"{cell}::{column.type}"


@contextmanager
def _as_compare_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        is_busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
        if is_busy:
            raise BusyError(str(error)) from error
        raise CompareError(str(error)) from error


SIDE = SqliteSide
