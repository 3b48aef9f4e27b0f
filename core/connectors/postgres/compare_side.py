"""Reads a PostgreSQL table as a side of a comparison."""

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

from dawnline.core.connectors.postgres.compare_join import ServerJoin
from dawnline.core.connectors.postgres.compare_types import column_of, from_text, literal_of, transfer_sql
from dawnline.core.connectors.postgres.connector import CONNECTOR
from dawnline.core.connectors.postgres.dialect import REDSHIFT
from dawnline.core.sql.table_names import find_known_name, name_parts
from dawnline.core.tasks.compare.columns import (
    ColumnKind,
    CompareError,
    Spelling,
    TableColumn,
    literal,
)
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.server import SHARDS, ServerSide
from dawnline.core.tasks.compare.sides.side import Origin, QueryAnswer, RowsToMatch, Side, check_one_value

_BATCH_BYTES = 8_000_000
_BEGIN = "begin isolation level repeatable read read only"
# client_connection_check_interval ends a query even if this process is killed. It is new in PostgreSQL 14.
# The other settings fix how values are written as text. The join skips any setting that the server lacks.
_SETTINGS = """select count(set_config(name, value, false)) from pg_settings join (values
    ('extra_float_digits', '3'), ('client_connection_check_interval', '250'), ('DateStyle', 'ISO'),
    ('standard_conforming_strings', 'on'), ('bytea_output', 'hex'), ('IntervalStyle', 'postgres')
) wanted (name, value) using (name)"""
# This subquery gives the name of the type whose OID is {0}, in the form that `column_of` expects.
# It follows a domain (typtype 'd') to its base type. Category 'A' is an array, and 'C' is a composite type.
_BASE_TYPE = """(with recursive chain as (
    select typname, typtype, typbasetype, typcategory, typelem from pg_type where oid = {0} union all
    select t.typname, t.typtype, t.typbasetype, t.typcategory, t.typelem
    from pg_type t join chain on t.oid = chain.typbasetype
) select case typcategory when 'A' then (select i.typname || '[]' from pg_type i where i.oid = chain.typelem)
    when 'C' then 'record' else typname::text end
from chain where typtype <> 'd')"""
_SECURED_TABLE = re.compile(r'row-level security policy for table (".*?")')
# This matches what the driver puts around the server's message: a prefix up to "ERROR:" or "[libpq]",
# and an ending that quotes the query or gives the SQLSTATE.
_ERROR_DECORATION = re.compile(
    r"\A.*?(ERROR|FATAL):  |\A.*?\[libpq\] |\s*(^LINE \d+:|Query was:|\. SQLSTATE:).*",
    re.DOTALL | re.MULTILINE,
)


class PostgresSide(ServerSide):
    """A table in PostgreSQL, which is read as Arrow through ADBC. All its queries see one snapshot."""

    double = "{}::float8"  # SQL that converts the value {} to a double

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._database: AdbcDatabase | None = None
        self._connections: list[AdbcConnection] = []
        self._base_types: dict[str, str] = {}

    def open(self) -> None:
        if self.dialect is REDSHIFT:  # It has no binary COPY, and its catalog is that of PostgreSQL 8.
            raise CompareError(
                "a comparison cannot read Redshift: UNLOAD the table to Parquet, and compare that"
            )
        options = CONNECTOR.parse_settings(self.origin.settings).libpq_options()
        options["client_encoding"] = "utf8"
        with _as_compare_errors():
            address = f"postgresql://{options.pop('hosts')}?{urlencode(options, quote_via=quote)}"
            self._database = adbc_driver_postgresql.connect(address)
        self._connect()
        if self.origin.table:
            self.table = self.dialect.quote_name(*self._actual_name(name_parts(self.origin.table)))
            # This reads no rows. It raises an error if the table cannot be read, or its `where` is wrong.
            self.query(f"select 1 {self.from_clause} limit 0")
            self._warn_of_hidden_rows(f"select 1 {self.from_clause}")
            described = self.query(
                f"""select attname::text, format_type(atttypid, atttypmod), {_BASE_TYPE.format("atttypid")}
                from pg_attribute where attrelid = {literal_of(self.table)}::regclass and attnum > 0
                and not attisdropped order by attnum"""
            )
            self.columns = [column_of(*map(str, row)) for row in described]
            self._base_types = {str(name): str(base) for name, _, base in described}

    def set_other_columns(self, others: Mapping[str, TableColumn]) -> None:
        """If a column is a PostgreSQL array on both sides, compare the arrays' starting indexes too."""
        for position, column in enumerate(self.columns):
            if column.item_type and column.name in others and others[column.name].item_type:
                self.columns[position] = replace(column, spelling=Spelling.WITH_BOUNDS)

    def as_exported(self, column: TableColumn) -> TableColumn | None:
        base = self._base_types[column.name]
        is_exported_as_text = base in ("record", "money", "xml") or base.endswith("[]")
        return column.as_exported_text() if is_exported_as_text else None

    def query(self, sql: str) -> Sequence[Sequence[object]]:
        rows: list[Sequence[object]] = []
        for batch in self._batches(self._connections[0], sql):
            rows += zip(*(column.to_pylist() for column in batch.columns), strict=True)
        return rows

    def fetch(self, values: Sequence[tuple[str, TableColumn]], clauses: Sequence[str]) -> str:
        table = self.scratch.new_table([column for _, column in values])
        send_sql: list[str] = []
        read_sql: list[str] = []
        for sql, column in values:
            cells, value = transfer_sql(sql, column, len(send_sql))
            send_sql += cells
            read_sql.append(value)
        select = ", ".join(f"{sql} as c{n}" for n, sql in enumerate(send_sql))
        while len(self._connections) < len(clauses):
            self._connect(snapshot=self._exported_snapshot())

        def load_shard(connection: AdbcConnection, clause: str) -> None:
            with closing(self._batches(connection, f"select {select} {clause}")) as batches:
                self.scratch.add_arrow(table, batches, self.role, read_sql)

        with ThreadPoolExecutor(SHARDS) as pool:
            list(pool.map(load_shard, self._connections, clauses))
        return table

    def bounds(self, column: TableColumn) -> list[str]:
        """Return SQL literals that cut the column into shards: parts that are read at the same time.

        For four shards, these are the values at 25%, 50% and 75% of the sorted column.
        """
        fractions = ", ".join(str(n / SHARDS) for n in range(1, SHARDS))
        order = f"within group (order by {self.name_of(column)})"
        percentiles = f"select percentile_disc(array[{fractions}]) {order} {self.from_clause}"
        return [
            literal_of(str(text))
            for (text,) in self.query(f"select unnest(({percentiles}))::text")
            if text is not None
        ]

    def query_value(self, sql: str) -> QueryAnswer:
        query = f"(\n{self.one_query(sql)}\n)"
        # Check the number of columns before the query runs, and the number of rows after it.
        with self._statement(self._connections[0], f"select * from {query} q") as statement:
            check_one_value(columns=len(pyarrow.schema(statement.execute_schema())), rows=1)
        base_sql = _BASE_TYPE.format("pg_typeof(v)")
        rows = self.query(f"select pg_typeof(v)::text, {base_sql}, v::text from {query} q (v) limit 2")
        check_one_value(columns=1, rows=len(rows))
        declared, base, text = rows[0]
        self._warn_of_hidden_rows(f"select * from {query} q")
        column = column_of("", str(declared), str(base))
        if column.kind is ColumnKind.BINARY or column.item_type or base in ("record", "money"):
            column = TableColumn.of_type("", "VARCHAR")
        if text is None:
            return QueryAnswer(column, None)
        if column.kind in (ColumnKind.DATETIME, ColumnKind.DURATION):
            (text,) = self.scratch.row(f"select ({from_text(literal(str(text)), column)})::varchar")
        return QueryAnswer(column, str(text))

    def load_unequal_rows(
        self, target: Side, key_width: int, pairs: Sequence[tuple[TableColumn, TableColumn]]
    ) -> RowsToMatch | None:
        """If both tables are in one database, let the server join them and send only rows that may differ.

        `pairs` holds each source column with its target column. The first `key_width` pairs are the key.
        Return None if the server cannot do the join. The caller then loads both tables in full.
        """
        if isinstance(target, PostgresSide) and target.origin.settings == self.origin.settings:
            return ServerJoin(self, target, key_width, pairs).unequal_rows()
        return None

    def plan_of(self, sql: str) -> str:
        """Return the text of the server's plan for a query."""
        with self._statement(self._connections[0], f"explain {sql}") as statement:
            statement.set_options(**{"adbc.postgresql.use_copy": "false"})  # COPY cannot wrap an EXPLAIN.
            with pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                return "\n".join(reader.read_all().column(0).to_pylist())

    def enter_snapshot_of(self, other: "PostgresSide") -> bool:
        """Begin a new transaction that sees the same data as `other`. Return whether that was possible.

        It is not possible if a load balancer has connected the two sides to different replicas.
        """
        snapshot = literal_of(other._exported_snapshot())
        try:
            self._execute(self._connections[0], "rollback", _BEGIN, f"set transaction snapshot {snapshot}")
        except CompareError:
            self._execute(self._connections[0], "rollback", _BEGIN)
            return False
        return True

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
        """Add a warning if row-level security may hide rows.

        With row_security off, the server refuses a query that a policy would filter, even through a view.
        """
        self._execute(self._connections[0], "savepoint probe", "set local row_security = off")
        try:
            self._execute(self._connections[0], f"explain {query}")
        except CompareError as error:
            # The same query has just run with row_security on, so nothing else can be wrong with it.
            self.scratch.progress.raise_if_stopped()
            found = _SECURED_TABLE.search(str(error))
            where = f" on the table {found[1]}" if found else ""
            warning = f"row-level security{where} may hide rows from this user; those were not compared"
            if warning not in self.warnings:
                self.warnings.append(warning)
        self._execute(self._connections[0], "rollback to savepoint probe", "release savepoint probe")

    def _actual_name(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        """Return the table's name with the upper and lower case that the server uses."""
        # A name without a schema can only mean a table on the search path, which PostgreSQL calls visible.
        has_schema = len(parts) > 1
        candidates = self.query(
            f"""select nspname::text, relname::text
            from pg_class c join pg_namespace n on n.oid = relnamespace
            where lower(relname) = lower({literal_of(parts[-1])})
            and ({has_schema} or pg_table_is_visible(c.oid))"""
        )
        full_names = [(*parts[:-2], *map(str, row)) for row in candidates]
        return find_known_name(parts, [name[-len(parts) :] for name in full_names]) or parts

    def _exported_snapshot(self) -> str:
        return str(self.query("select pg_export_snapshot()")[0][0])

    def _connect(self, snapshot: str | None = None) -> None:
        """Open one more connection. With `snapshot`, it sees the same data as the first connection."""
        assert self._database
        with _as_compare_errors():
            connection = AdbcConnection(self._database)
        self._connections.append(connection)
        self._execute(connection, _SETTINGS, _BEGIN)
        if snapshot:
            self._execute(connection, f"set transaction snapshot {literal_of(snapshot)}")

    def _execute(self, connection: AdbcConnection, *statements: str) -> None:
        for sql in statements:
            with self._statement(connection, sql) as statement:
                statement.execute_update()

    @contextmanager
    def _statement(self, connection: AdbcConnection, sql: str) -> Iterator[AdbcStatement]:
        self.scratch.progress.raise_if_stopped()
        with _as_compare_errors(), AdbcStatement(connection) as statement:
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
def _as_compare_errors() -> Iterator[None]:
    try:
        yield
    except (Error, pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise CompareError(" ".join(_ERROR_DECORATION.sub("", str(error)).split())) from None


SIDE = PostgresSide
