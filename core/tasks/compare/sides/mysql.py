"""Tables in MySQL and MariaDB. The server makes each row one line of CSV, so the driver has little to do."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from pymysql.constants import FIELD_TYPE

from dawnline.core.connections.database import DatabaseError
from dawnline.core.connections.mysql import SYNTAX, MySqlSession, connect
from dawnline.core.connections.table_names import name_parts, spelling
from dawnline.core.project.sql_text import fill_sql
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, blob_text, literal, quoted
from dawnline.core.tasks.compare.sides import mysql_types as types
from dawnline.core.tasks.compare.sides.server import SHARDS, ServerSide, one_query
from dawnline.core.tasks.compare.sides.side import Answer, Function, Origin, check_one_value
from dawnline.core.tasks.compare.workbench import Workbench

_BATCH_ROWS = 2000
_MOST_LISTED = 10_000
_JSON_CHECK = re.compile(r"^  (`(?:[^`]|``)+`) longtext .* CHECK \(json_valid\(\1\)\)", re.MULTILINE)
_ANSWERS = {
    FIELD_TYPE.DOUBLE: "double",
    **dict.fromkeys((FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "datetime"),
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG), "decimal"),
    **dict.fromkeys(
        (FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR, FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL), "decimal"
    ),
    FIELD_TYPE.TIME: "time",
}


class MySqlSide(ServerSide):
    quote, double = "`", "({} + 0e0)"
    loose_syntax = SYNTAX

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._sessions: list[MySqlSession] = []
        self._others: Mapping[str, Column] = {}

    def open(self) -> None:
        self._connect()
        if self.origin.table:
            self.table = quoted(*self._spelt(name_parts(self.origin.table)), quote="`")
            with self.explaining_quotes(self.origin.filter):
                self.texts(f"select 1 {self.rows} limit 0")
            described = self.texts(f"show full columns from {self.table}")
            self.columns = [
                types.column_of(_text(name), _text(declared), _text(collation or "").partition("_")[0])
                for name, declared, collation, *_ in described
            ]
            self._find_json_columns()

    def learn(self, others: Mapping[str, Column]) -> None:
        self._others = others

    def texts(self, sql: str) -> Sequence[Sequence[object]]:
        self.workbench.progress.go_on()
        return self._sessions[0].run(sql, _MOST_LISTED).rows

    def fetch(self, values: Sequence[tuple[str, Column]], clauses: Sequence[str]) -> str:
        table = self.workbench.new_table([column for _, column in values])
        sent, read = zip(
            *(
                types.carriage(sql, column, f"c{n}", self._others.get(column.name))
                for n, (sql, column) in enumerate(values)
            ),
            strict=True,
        )
        # NULL only if the line is longer than the server allows.
        cells = ", ',', ".join(
            f"if({sql} is null, '', {text})" for (sql, _), text in zip(values, sent, strict=True)
        )
        line = f"cast(concat('0,', {cells}, x'0D0A') as binary)"
        while len(self._sessions) < len(clauses):
            self._connect()

        def add(session: MySqlSession, clause: str) -> None:
            spool = self.workbench.new_file()
            with spool.open("wb") as file:
                for rows in session.stream(f"select {line} {clause}", _BATCH_ROWS):
                    if (None,) in rows:
                        raise CompareError("a row is larger than the server's max_allowed_packet")
                    file.writelines(chain.from_iterable(rows))
                    self.workbench.progress.read(self.role, len(rows))
            self.workbench.add_spool(table, spool, read)

        with ThreadPoolExecutor(SHARDS) as pool:
            list(pool.map(add, self._sessions, clauses))
        return table

    def summarizes(self, function: Function, column: Column) -> bool:
        """Its aggregates of bits and of TIMESTAMPs go through other types."""
        is_odd = column.declared.startswith(("bit", "timestamp", "year"))
        return super().summarizes(function, column) and (function == "count" or not is_odd)

    def bounds(self, column: Column) -> list[str]:
        name, rows = self.name_of(column), self.count()
        found = (
            self.texts(f"select {name} {self.rows} order by 1 limit 1 offset {rows * n // SHARDS}")
            for n in range(1, SHARDS)
        )
        return [_literal(row[0][0]) for row in found if row and isinstance(row[0][0], str)]

    def ask(self, sql: str) -> Answer:
        query = self.with_sure_names(one_query(sql, SYNTAX))
        with self.explaining_quotes(sql):
            result = self._sessions[0].run(query, keep=2)
        check_one_value(len(result.columns), len(result.rows))
        value = result.rows[0][0]
        field_type = self._sessions[0].last_types[0]
        subquery = f"(\n{query}\n)"
        if field_type == FIELD_TYPE.FLOAT:  # The server has sent only six digits.
            answer = self.ask(f"select {subquery} + 0e0")
            return answer._replace(column=types.column_of("", "float"))
        if field_type == FIELD_TYPE.BIT:
            return self.ask(f"select {subquery} + 0")
        column = types.column_of("", _ANSWERS.get(field_type, "text"))
        if value is None:
            return Answer(column, None)
        if isinstance(value, bytes):
            try:
                return Answer(column, value.decode())
            except UnicodeDecodeError:
                return Answer(types.column_of("", "blob"), blob_text(value))
        if column.kind is Kind.MOMENT:
            (value,) = self.workbench.row(
                f"select {types.moment_from(literal(str(value)), column.type)}::text"
            )
        elif types.UNKNOWN_CHARACTER.search(str(value)):
            column = types.column_of("", "text", _text(self.texts(f"select charset({subquery})")[0][0]))
            if column.charset:
                value = self.texts(f"select {types.unicode_text(subquery, column, None)}")[0][0]
        return Answer(column, _text(value))

    def interrupt(self) -> None:
        for session in list(self._sessions):
            session.interrupt()

    def close(self) -> None:
        while self._sessions:
            self._sessions.pop().close()

    def _connect(self) -> None:
        self._sessions.append(
            session := connect({**self.origin.settings, "charset": "utf8mb4"}, self.origin.root)
        )
        # The server would give up on a reader that is busy with the other side.
        session.run(
            "set net_write_timeout = 3600, sql_mode = replace(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '')",
            keep=0,
        )
        session.run("set sql_select_limit = 18446744073709551615", keep=0)
        session.run("set transaction isolation level repeatable read", keep=0)
        session.run("start transaction with consistent snapshot, read only", keep=0)

    def _find_json_columns(self) -> None:
        """MariaDB's JSON type is a LONGTEXT with a check."""
        if not any(column.declared == "longtext" for column in self.columns):
            return
        with suppress(DatabaseError):  # The user may not be allowed to see the definition.
            checked = _JSON_CHECK.findall(_text(self.texts(f"show create table {self.table}")[0][1]))
            self.columns = [
                replace(each, kind=Kind.JSON, type="JSON", declared="json")
                if self.name_of(each) in checked
                else each
                for each in self.columns
            ]

    def _spelt(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        alike = self.texts(
            f"""select table_schema, table_name from information_schema.tables
            where lower(table_name) = lower({_literal(parts[-1])})
            and ({len(parts) > 1} or table_schema = database())"""
        )
        return spelling(parts, [tuple(map(_text, row))[-len(parts) :] for row in alike]) or parts


def _literal(text: str) -> str:
    return fill_sql("'${text}'", {"text": text}, "mysql")


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


SIDE = MySqlSide
