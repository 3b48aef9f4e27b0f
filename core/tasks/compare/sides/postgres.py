"""Tables in PostgreSQL, read as Arrow through ADBC. All of a side's queries see one snapshot."""

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import adbc_driver_postgresql
import pyarrow
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement, Error

from dawnline.core.connections.server import server_settings
from dawnline.core.connections.statements import POSTGRES_QUOTED, Syntax
from dawnline.core.connections.table_names import name_parts, spelling
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, Spelling, literal, quoted
from dawnline.core.tasks.compare.sides.postgres_join import sift
from dawnline.core.tasks.compare.sides.postgres_types import carriage, column_of, from_text, literal_of
from dawnline.core.tasks.compare.sides.server import SHARDS, ServerSide, one_query
from dawnline.core.tasks.compare.sides.side import Answer, Narrowed, Origin, Side, check_one_value
from dawnline.core.tasks.compare.workbench import Workbench

_SYNTAX = Syntax(quoted=POSTGRES_QUOTED, nested_comments=True)
_BATCH_BYTES = 8_000_000
_BEGIN = "begin isolation level repeatable read read only"
# The second ends a query even if this process is killed outright. Servers before 14 do not have it.
_SETTINGS = """select count(set_config(name, value, false)) from pg_settings join (values
    ('extra_float_digits', '3'), ('client_connection_check_interval', '250'), ('DateStyle', 'ISO'),
    ('standard_conforming_strings', 'on'), ('bytea_output', 'hex'), ('IntervalStyle', 'postgres')
) wanted (name, value) using (name)"""
_BASE_TYPE = """(with recursive chain as (
    select typname, typtype, typbasetype, typcategory, typelem from pg_type where oid = {0} union all
    select t.typname, t.typtype, t.typbasetype, t.typcategory, t.typelem
    from pg_type t join chain on t.oid = chain.typbasetype
) select case typcategory when 'A' then (select i.typname || '[]' from pg_type i where i.oid = chain.typelem)
    when 'C' then 'record' else typname::text end
from chain where typtype <> 'd')"""
_SECURED_TABLE = re.compile(r'row-level security policy for table (".*?")')
_NOISE = re.compile(
    r"\A.*?(ERROR|FATAL):  |\A.*?\[libpq\] |\s*(^LINE \d+:|Query was:|\. SQLSTATE:).*",
    re.DOTALL | re.MULTILINE,
)


class PostgresSide(ServerSide):
    double = "{}::float8"

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._database: AdbcDatabase | None = None
        self._connections: list[AdbcConnection] = []
        self._base_types: dict[str, str] = {}

    def open(self) -> None:
        options = {"fallback_application_name": "dawnline"} | server_settings(
            self.origin.settings, "postgres"
        )
        options |= {"client_encoding": "utf8"} | (
            {"dbname": options.pop("database")} if "database" in options else {}
        )
        with _explained():
            address = f"postgresql://{options.pop('hosts')}?{urlencode(options, quote_via=quote)}"
            self._database = adbc_driver_postgresql.connect(address)
        self._connect()
        if self.origin.table:
            self.table = quoted(*self._spelt(name_parts(self.origin.table)))
            self.texts(f"select 1 {self.rows} limit 0")
            self._warn_of_hidden_rows(f"select 1 {self.rows}")
            described = self.texts(
                f"""select attname::text, format_type(atttypid, atttypmod), {_BASE_TYPE.format("atttypid")}
                from pg_attribute where attrelid = {literal_of(self.table)}::regclass and attnum > 0
                and not attisdropped order by attnum"""
            )
            self.columns = [column_of(*map(str, row)) for row in described]
            self._base_types = {str(name): str(base) for name, _, base in described}

    def learn(self, others: Mapping[str, Column]) -> None:
        for position, column in enumerate(self.columns):
            if column.item_type and column.name in others and others[column.name].item_type:
                self.columns[position] = replace(column, spelling=Spelling.WITH_BOUNDS)

    def as_exported(self, column: Column) -> Column | None:
        base = self._base_types[column.name]
        is_special = base in ("record", "money", "xml") or base.endswith("[]")
        return column.as_exported_text() if is_special else None

    def texts(self, sql: str) -> Sequence[Sequence[object]]:
        batches = self._batches(self._connections[0], sql)
        return [row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)]

    def fetch(self, values: Sequence[tuple[str, Column]], clauses: Sequence[str]) -> str:
        table = self.workbench.new_table([column for _, column in values])
        sent: list[str] = []
        read: list[str] = []
        for sql, column in values:
            cells, value = carriage(sql, column, len(sent))
            sent += cells
            read.append(value)
        select = ", ".join(f"{sql} as c{n}" for n, sql in enumerate(sent))
        while len(self._connections) < len(clauses):
            self._connect(snapshot=str(self.texts("select pg_export_snapshot()")[0][0]))

        def add(connection: AdbcConnection, clause: str) -> None:
            with closing(self._batches(connection, f"select {select} {clause}")) as batches:
                self.workbench.add_arrow(table, batches, self.role, read)

        with ThreadPoolExecutor(SHARDS) as pool:
            list(pool.map(add, self._connections, clauses))
        return table

    def bounds(self, column: Column) -> list[str]:
        shares = ", ".join(str(n / SHARDS) for n in range(1, SHARDS))
        order = f"within group (order by {self.name_of(column)})"
        cuts = f"select percentile_disc(array[{shares}]) {order} {self.rows}"
        return [
            literal_of(str(text))
            for (text,) in self.texts(f"select unnest(({cuts}))::text")
            if text is not None
        ]

    def ask(self, sql: str) -> Answer:
        query = f"(\n{one_query(sql, _SYNTAX)}\n)"
        with self._statement(self._connections[0], f"select * from {query} q") as statement:
            check_one_value(len(pyarrow.schema(statement.execute_schema())), 1)
        base = _BASE_TYPE.format("pg_typeof(v)")
        rows = self.texts(f"select pg_typeof(v)::text, {base}, v::text from {query} q (v) limit 2")
        check_one_value(1, len(rows))
        declared, name, text = rows[0]
        self._warn_of_hidden_rows(f"select * from {query} q")
        column = column_of("", str(declared), str(name))
        if column.kind is Kind.BINARY or column.item_type or name in ("record", "money"):
            column = Column.carried_as("", "VARCHAR")
        if text is None:
            return Answer(column, None)
        if column.kind in (Kind.MOMENT, Kind.SPAN):
            (text,) = self.workbench.row(f"select ({from_text(literal(str(text)), column)})::varchar")
        return Answer(column, str(text))

    def narrow(self, target: Side, key: int, pairs: Sequence[tuple[Column, Column]]) -> Narrowed | None:
        is_beside = isinstance(target, PostgresSide) and target.origin.settings == self.origin.settings
        return sift(self, target, key, pairs) if isinstance(target, ServerSide) and is_beside else None

    def interrupt(self) -> None:
        for connection in list(self._connections):
            connection.cancel()

    def close(self) -> None:
        while self._connections:
            with suppress(Error):
                self._connections.pop().close()
        if self._database:
            with suppress(Error, RuntimeError):
                self._database.close()

    def _warn_of_hidden_rows(self, query: str) -> None:
        """With row_security off, the server refuses a query that a policy would filter, also in a view."""
        self._execute(self._connections[0], "savepoint probe", "set local row_security = off")
        try:
            self._execute(self._connections[0], f"explain {query}")
        except CompareError as error:
            # The same query has just run with row_security on, so nothing else can be wrong with it.
            self.workbench.progress.go_on()
            found = _SECURED_TABLE.search(str(error))
            where = f" on the table {found[1]}" if found else ""
            warning = f"row-level security{where} may hide rows from this user; those were not compared"
            if warning not in self.warnings:
                self.warnings.append(warning)
        self._execute(self._connections[0], "rollback to savepoint probe", "release savepoint probe")

    def _spelt(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        alike = self.texts(
            f"""select nspname::text, relname::text
            from pg_class c join pg_namespace n on n.oid = relnamespace
            where lower(relname) = lower({literal_of(parts[-1])})
            and ({len(parts) > 1} or pg_table_is_visible(c.oid))"""
        )
        return spelling(parts, [(*parts[:-2], *map(str, row))[-len(parts) :] for row in alike]) or parts

    def _connect(self, snapshot: str | None = None) -> None:
        assert self._database
        with _explained():
            self._connections.append(connection := AdbcConnection(self._database))
        self._execute(connection, _SETTINGS, _BEGIN)
        if snapshot:
            self._execute(connection, f"set transaction snapshot {literal_of(snapshot)}")

    def _execute(self, connection: AdbcConnection, *statements: str) -> None:
        for sql in statements:
            with self._statement(connection, sql) as statement:
                statement.execute_update()

    @contextmanager
    def _statement(self, connection: AdbcConnection, sql: str) -> Iterator[AdbcStatement]:
        self.workbench.progress.go_on()
        with _explained(), AdbcStatement(connection) as statement:
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            statement.set_sql_query(sql)
            yield statement

    def _batches(self, connection: AdbcConnection, sql: str) -> Generator[Any]:
        with (
            self._statement(connection, sql) as statement,
            pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader,
        ):
            yield from reader


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (Error, pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise CompareError(" ".join(_NOISE.sub("", str(error)).split())) from None


SIDE = PostgresSide
