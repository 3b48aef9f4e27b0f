"""Reads a table in MySQL or MariaDB as a side of a comparison."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from pymysql.constants import FIELD_TYPE

from dawnline.core.connectors.mysql import compare_types as types
from dawnline.core.connectors.mysql.connector import CONNECTOR
from dawnline.core.connectors.mysql.dialect import DIALECT
from dawnline.core.connectors.mysql.options import driver_options
from dawnline.core.connectors.mysql.session import MySqlSession, handle_of
from dawnline.core.interfaces.session import DatabaseError
from dawnline.core.sql.parameters import string_literal
from dawnline.core.sql.table_names import find_known_name, name_parts
from dawnline.core.tasks.compare.columns import (
    ColumnKind,
    CompareError,
    TableColumn,
    blob_text,
    literal,
)
from dawnline.core.tasks.compare.result_sql import ResultTableSql
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.server import SHARDS, ServerSide
from dawnline.core.tasks.compare.sides.side import AggregateFunction, Origin, QueryAnswer, check_one_value

_BATCH_ROWS = 2000
_MAX_QUERY_ROWS = 10_000
# This matches a line of SHOW CREATE TABLE, like: `doc` longtext DEFAULT NULL CHECK (json_valid(`doc`))
_JSON_CHECK = re.compile(r"^  (`(?:[^`]|``)+`) longtext .* CHECK \(json_valid\(\1\)\)", re.MULTILINE)
# For a custom query's result, this maps the driver's type code to a type that `column_of` knows.
_TYPE_BY_FIELD_CODE = {
    FIELD_TYPE.DOUBLE: "double",
    **dict.fromkeys((FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "datetime"),
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG), "decimal"),
    **dict.fromkeys(
        (FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR, FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL), "decimal"
    ),
    FIELD_TYPE.TIME: "time",
}


class _MySqlResultSql(ResultTableSql):
    text_type = "longtext character set utf8mb4"


class MySqlSide(ServerSide):
    """A table in MySQL. The server turns each row into one line of CSV, so the driver has little to do."""

    double = "({} + 0e0)"
    unknown_column_error = ("Unknown column",)
    result_table_sql = _MySqlResultSql

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._sessions: list[MySqlSession] = []
        self._other_columns: Mapping[str, TableColumn] = {}
        self._was_interrupted = False

    def open(self) -> None:
        self._connect()
        if self.origin.table:
            self.table = self.dialect.quote_name(*self._actual_name(name_parts(self.origin.table)))
            with self.with_quoting_hint(self.origin.filter):
                self.query(f"select 1 {self.from_clause} limit 0")
            described = self.query(f"show full columns from {self.table}")
            self.columns = [
                # A collation's name begins with its character set, as in utf8mb4_general_ci.
                types.column_of(_text(name), _text(declared), _text(collation or "").partition("_")[0])
                for name, declared, collation, *_ in described
            ]
            self._mark_json_columns()

    def set_other_columns(self, others: Mapping[str, TableColumn]) -> None:
        self._other_columns = others

    def query(self, sql: str) -> Sequence[Sequence[object]]:
        self.scratch.progress.raise_if_stopped()
        return self._sessions[0].run(sql, _MAX_QUERY_ROWS).rows

    def fetch(self, values: Sequence[tuple[str, TableColumn]], clauses: Sequence[str]) -> str:
        table = self.scratch.new_table([column for _, column in values])
        cells = []
        read_sql = []
        for n, (sql, column) in enumerate(values):
            send, read = types.transfer_sql(sql, column, f"c{n}", self._other_columns.get(column.name))
            cells.append(f"if({sql} is null, '', {send})")
            read_sql.append(read)
        joined_cells = ", ',', ".join(cells)
        # `add_spool` loads the CSV file. It expects each line to start with an unused cell and end in CRLF.
        # The server gives NULL for a line only if the line is longer than max_allowed_packet.
        line = f"cast(concat('0,', {joined_cells}, x'0D0A') as binary)"
        while len(self._sessions) < len(clauses):
            self._connect()

        def load_shard(session: MySqlSession, clause: str) -> None:
            spool = self.scratch.new_file()
            with spool.open("wb") as file:
                for rows in session.stream(f"select {line} {clause}", _BATCH_ROWS):
                    if (None,) in rows:
                        raise CompareError("a row is larger than the server's max_allowed_packet")
                    file.writelines(chain.from_iterable(rows))
                    self.scratch.progress.add_rows(self.role, len(rows))
            self.scratch.add_spool(table, spool, read_sql)

        with ThreadPoolExecutor(SHARDS) as pool:
            list(pool.map(load_shard, self._sessions, clauses))
        return table

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        """MySQL aggregates bits, TIMESTAMPs and years through other types, so it may only count those."""
        is_converted = column.declared.startswith(("bit", "timestamp", "year"))
        return super().can_aggregate(function, column) and (function == "count" or not is_converted)

    def bounds(self, column: TableColumn) -> list[str]:
        name = self.name_of(column)
        row_count = self.count()
        literals = []
        for shard in range(1, SHARDS):
            offset = row_count * shard // SHARDS
            rows = self.query(f"select {name} {self.from_clause} order by 1 limit 1 offset {offset}")
            if rows and isinstance(rows[0][0], str):
                literals.append(string_literal(rows[0][0], self.dialect))
        return literals

    def query_value(self, sql: str) -> QueryAnswer:
        query = self.with_strict_names(self.one_query(sql))
        with self.with_quoting_hint(sql):
            result = self._sessions[0].run(query, keep=2)
        check_one_value(len(result.columns), len(result.rows))
        value = result.rows[0][0]
        field_type = self._sessions[0].last_type_codes[0]
        subquery = f"(\n{query}\n)"
        if field_type == FIELD_TYPE.FLOAT:  # A FLOAT arrives with only six digits, so ask for a double.
            answer = self.query_value(f"select {subquery} + 0e0")
            return answer._replace(column=types.column_of("", "float"))
        if field_type == FIELD_TYPE.BIT:
            return self.query_value(f"select {subquery} + 0")
        column = types.column_of("", _TYPE_BY_FIELD_CODE.get(field_type, "text"))
        if value is None:
            return QueryAnswer(column, None)
        if isinstance(value, bytes):
            try:
                return QueryAnswer(column, value.decode())
            except UnicodeDecodeError:
                return QueryAnswer(types.column_of("", "blob"), blob_text(value))
        if column.kind is ColumnKind.DATETIME:
            timestamp_sql = types.timestamp_from(literal(str(value)), column.type)
            (value,) = self.scratch.row(f"select {timestamp_sql}::text")
        # The conversion to Unicode may have lost a character. If so, fetch the text with its bytes.
        elif types.UNKNOWN_CHARACTER.search(str(value)):
            charset = _text(self.query(f"select charset({subquery})")[0][0])
            column = types.column_of("", "text", charset)
            if column.charset:
                value = self.query(f"select {types.unicode_text(subquery, column, None)}")[0][0]
        return QueryAnswer(column, _text(value))

    def interrupt(self) -> None:
        self._was_interrupted = True
        for session in list(self._sessions):
            session.interrupt()

    def close(self) -> None:
        may_be_running = any(session.is_unanswered for session in self._sessions)
        while self._sessions:
            self._sessions.pop().close()
        if not (may_be_running and self._was_interrupted):  # Otherwise a recovery process ends the sessions.
            self.record_query(None)

    def _connect(self) -> None:
        """Open one more session, and start a read-only transaction in it."""
        options = CONNECTOR.parse_settings(self.origin.settings).url_options()
        session = MySqlSession(driver_options(options | {"charset": "utf8mb4"}), self.dialect)
        self._sessions.append(session)
        self.record_query(handle_of(self._sessions))
        # The server may be configured to cut results short. This is the largest limit that all servers take.
        session.run(f"set sql_select_limit = {2**63 - 1}", keep=0)
        if self.dialect is not DIALECT:  # StarRocks and Doris have no snapshots across statements.
            return
        # With a short timeout, the server would disconnect while we are busy with the other side.
        # The change of sql_mode makes CHAR values arrive without their padding.
        session.run(
            "set net_write_timeout = 3600, sql_mode = replace(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '')",
            keep=0,
        )
        session.run("set transaction isolation level repeatable read", keep=0)
        session.run("start transaction with consistent snapshot, read only", keep=0)

    def _mark_json_columns(self) -> None:
        """Give JSON columns their type. MariaDB reports them as LONGTEXT, with a CHECK constraint."""
        if not any(column.declared == "longtext" for column in self.columns):
            return
        with suppress(DatabaseError):  # The user may not be allowed to see the definition.
            definition = _text(self.query(f"show create table {self.table}")[0][1])
            json_columns = _JSON_CHECK.findall(definition)
            for position, column in enumerate(self.columns):
                if self.name_of(column) in json_columns:
                    self.columns[position] = replace(
                        column, kind=ColumnKind.JSON, type="JSON", declared="json"
                    )

    def _actual_name(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        """Return the table's name with the upper and lower case that the server uses."""
        candidates = self.query(
            f"""select table_schema, table_name from information_schema.tables
            where lower(table_name) = lower({string_literal(parts[-1], self.dialect)})
            and ({len(parts) > 1} or table_schema = database())"""
        )
        full_names = [tuple(map(_text, row)) for row in candidates]
        return find_known_name(parts, [name[-len(parts) :] for name in full_names]) or parts


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


SIDE = MySqlSide
