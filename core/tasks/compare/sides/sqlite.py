"""Tables in SQLite files. A column there has no one type, so its kind follows from the values in it."""

import csv
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dawnline.core.connections.database import BusyError
from dawnline.core.connections.sqlite import SYNTAX
from dawnline.core.connections.table_names import name_parts
from dawnline.core.connections.table_probes import existing_file
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, blob_text, quoted
from dawnline.core.tasks.compare.sides.server import ServerSide, one_query
from dawnline.core.tasks.compare.sides.side import Answer, Function, Origin, check_one_value
from dawnline.core.tasks.compare.workbench import Workbench

_BATCH_ROWS = 2000
_TYPES = {"integer": "BIGINT", "real": "DOUBLE", "text": "VARCHAR", "blob": "BLOB"}
_CLASSES = {int: "integer", float: "real", str: "text", bytes: "blob", type(None): "null"}


class SqliteSide(ServerSide):
    loose_syntax = SYNTAX
    double = "{}"  # A column of floats holds only reals, and a cast would be slow.

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._connection: sqlite3.Connection | None = None
        self._settled: dict[str, Column] = {}

    def open(self) -> None:
        self.close()
        file = existing_file(self.origin.settings["path"], self.origin.root)
        with _explained():
            self._connection = sqlite3.connect(
                f"{file.as_uri()}?mode=ro",
                timeout=0.2,
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
        self.texts("begin")
        self.texts("select count(*) from sqlite_master")  # from here on it sees one state
        if self.origin.table:
            self.table = quoted(*name_parts(self.origin.table))
            declared = {
                row[1]: row[2]
                for row in self.texts(f"pragma table_xinfo({quoted(name_parts(self.origin.table)[-1])})")
            }
            with self.explaining_quotes(self.origin.filter), _explained():
                names = [each[0] for each in self._execute(f"select * {self.rows} limit 0").description]
            self.columns = [_declared(name, str(declared.get(name, ""))) for name in names]

    def settled(self, columns: Sequence[Column]) -> list[Column]:
        if new := [column for column in columns if column.name not in self._settled]:
            surveys = ", ".join(f"group_concat(distinct typeof({self.name_of(column)}))" for column in new)
            for column, classes in zip(new, self.texts(f"select {surveys} {self.rows}")[0], strict=True):
                self._settled[column.name] = _holding(column, set(str(classes or "null").split(",")))
        return [self._settled[column.name] for column in columns]

    def texts(self, sql: str) -> Sequence[Sequence[object]]:
        with _explained():
            return self._execute(sql).fetchall()

    def load(self, columns: Sequence[Column]) -> str:
        return self.fetch([(self.name_of(column), column) for column in columns], [self.rows])

    def fetch(self, values: Sequence[tuple[str, Column]], clauses: Sequence[str]) -> str:
        table, spool = self.workbench.new_table([column for _, column in values]), self.workbench.new_file()
        sent, read = zip(
            *(_carriage(sql, column, f"c{n}") for n, (sql, column) in enumerate(values)), strict=True
        )
        with _explained(), spool.open("w", encoding="utf-8", newline="") as file:
            cursor, writer = self._execute(f"select 0, {', '.join(sent)} {clauses[0]}"), csv.writer(file)
            while rows := cursor.fetchmany(_BATCH_ROWS):
                writer.writerows(rows)
                self.workbench.progress.read(self.role, len(rows))
        self.workbench.add_spool(table, spool, read)
        return table

    def summarizes(self, function: Function, column: Column) -> bool:
        """Its sum of integers overflows, and one of integers and reals is a float."""
        return (
            function == "count" or column.kind is Kind.FLOATING or (column.is_integer and function != "sum")
        )

    def ask(self, sql: str) -> Answer:
        with self.explaining_quotes(sql), _explained():
            cursor = self._execute(self.with_sure_names(one_query(sql, SYNTAX)))
            rows = cursor.fetchmany(2)
        check_one_value(len(cursor.description or ()), len(rows))
        ((value,),) = rows
        text = blob_text(value) if isinstance(value, bytes) else str(value)
        return Answer(_holding(_declared("", ""), {_CLASSES[type(value)]}), None if value is None else text)

    def interrupt(self) -> None:
        if self._connection:
            self._connection.interrupt()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _execute(self, sql: str) -> sqlite3.Cursor:
        assert self._connection
        return self._connection.execute(sql)


def _declared(name: str, declared: str) -> Column:
    """A guess, which is good enough for a CSV's `where`."""
    for pattern, type in (("int", "BIGINT"), ("real|floa|doub|num|dec", "DOUBLE")):
        if re.search(pattern, declared, re.IGNORECASE):
            return Column.carried_as(name, type, declared)
    return Column.carried_as(name, "VARCHAR", declared or "untyped")


def _holding(column: Column, classes: set[str]) -> Column:
    classes = classes - {"null"}
    declared = " and ".join(sorted(classes))
    if len(classes) < 2:
        return Column.carried_as(column.name, _TYPES.get(declared, "NULL"), declared)
    if classes == {"blob", "text"}:
        return Column(column.name, declared, Kind.BINARY, "BLOB")
    if classes == {"integer", "real"}:
        return Column.numeral(column.name, declared)
    return Column(column.name, declared, Kind.MIXED, "VARCHAR")


def _carriage(sql: str, column: Column, cell: str) -> tuple[str, str]:
    """SQL for what goes into the spool, and for what comes out. A mark tells empty text from NULL."""
    number = (
        f"case when regexp_matches({cell}, '[.en]') then dl_float_numeral({cell}::double) else {cell} end"
    )
    match column.kind:
        case Kind.TEXT:
            return f"'t' || {sql}", f"substr({cell}, 2)"
        case Kind.BINARY:
            return f"case when {sql} is not null then 'x' || hex({sql}) end", f"unhex(substr({cell}, 2))"
        case Kind.MIXED | Kind.NUMERAL:
            blob = f"'t' || char(65533) || quote({sql})"  # It must not look like a text.
            marked = (
                f"case typeof({sql}) when 'text' then 't' || {sql} when 'blob' then {blob} else {sql} end"
            )
            return marked, f"case when starts_with({cell}, 't') then substr({cell}, 2) else {number} end"
    return sql, f"{cell}::{column.type}"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        is_busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
        raise (BusyError if is_busy else CompareError)(str(error)) from error


SIDE = SqliteSide
