"""Reads a MaxCompute table as a side of a comparison."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow

from dawnline.core.connectors.maxcompute import compare_types as types
from dawnline.core.connectors.maxcompute.compare_tunnel import Download
from dawnline.core.connectors.maxcompute.connector import CONNECTOR
from dawnline.core.connectors.maxcompute.prober import find_table, is_write
from dawnline.core.connectors.maxcompute.session import (
    QUERY,
    REQUEST_SECONDS,
    SDK_ERRORS,
    SET_STATEMENT,
    MaxComputeSession,
    error_message,
    open_client,
)
from dawnline.core.connectors.shared.partitioned_results import PartitionedResultSql
from dawnline.core.interfaces.prober import ProbeError
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError, StatementResult
from dawnline.core.sql.splitting import split
from dawnline.core.sql.table_names import name_parts
from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.batches import join_batches
from dawnline.core.tasks.compare.sides.server import SHARDS, ServerSide
from dawnline.core.tasks.compare.sides.side import AggregateFunction, Origin, QueryAnswer, check_one_value

# An integer is summed in groups of seven digits. A BIGINT can hold the sum of 900 billion such groups.
_PART_BASE = 10**7
_EXACT_PLACES = 18  # MaxCompute cuts results to this many decimal places.
_EXACT_WHOLE_DIGITS = 20  # A decimal has 38 digits, so this many are left before the point.
_EXTRA_SUM_DIGITS = 10  # A sum has this many more digits than its column.

Value = tuple[str, TableColumn]  # a SQL expression, and a column that describes its result


class _AggregatePlan(NamedTuple):
    """Says how to compute one aggregate. In the SQL, {0}, {1} and {2} stand for the results of `parts`."""

    parts: list[Value]  # the aggregates that MaxCompute computes
    answer_sql: str = "{0}"  # DuckDB SQL that gives the answer
    is_exact_sql: str = "true"  # DuckDB SQL that tells whether the answer can be trusted


class MaxComputeSide(ServerSide):
    """A table in MaxCompute. The result of each query is downloaded from MaxCompute's Tunnel service."""

    result_table_sql = PartitionedResultSql

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._client: Any = None
        self._session: MaxComputeSession | None = None
        self._actual_columns: dict[TableColumn, TableColumn] = {}

    def open(self) -> None:
        with _as_compare_errors():
            self._client = open_client(CONNECTOR.parse_settings(self.origin.settings), REQUEST_SECONDS)
            if self.origin.table:
                table = find_table(self._client, self.origin.table)
                if table is None:
                    raise CompareError(f"the table {self.origin.table} does not exist")
                self.table = self.dialect.quote_name(*name_parts(self.origin.table))
                self.columns = [types.column_of(each.name, each.type) for each in table.table_schema.columns]

    def query(self, sql: str) -> Sequence[Sequence[object]]:
        result, _ = self._run(sql)
        return result.rows

    def count(self) -> int:
        table = self.one_row([("count(*)", TableColumn.of_type("", "BIGINT"))])
        return int(self.scratch.row(f"from {table}")[0])

    def with_actual_types(self, columns: Sequence[TableColumn]) -> list[TableColumn]:
        """Read a timestamp column in microseconds if its values are out of range for nanoseconds.

        64 bits of nanoseconds do not reach the year 9999, which tables often use to mean "no end".
        """
        nanosecond_columns = [column for column in dict.fromkeys(columns) if column.type.endswith("_NS")]
        unchecked = [column for column in nanosecond_columns if column not in self._actual_columns]
        if unchecked:
            min_and_max = ", ".join(f"min({name}), max({name})" for name in map(self.name_of, unchecked))
            (batch,) = self._download(f"select {min_and_max} {self.from_clause}", limited=True).batches(1)
            for n, column in enumerate(unchecked):
                # Each minimum and maximum arrives as a struct, whose first field is the seconds since 1970.
                seconds = [batch[2 * n + end].flatten()[0][0].as_py() or 0 for end in (0, 1)]
                fits_nanoseconds = max(map(abs, seconds)) < 2**63 // 10**9
                self._actual_columns[column] = column if fits_nanoseconds else types.in_microseconds(column)
        return [self._actual_columns.get(column, column) for column in columns]

    def load(self, columns: Sequence[TableColumn]) -> str:
        """Run one query, whatever the shard key is. MaxCompute bills each query for reading the table."""
        return self.fetch([(self.name_of(column), column) for column in columns], [self.from_clause])

    def fetch(self, values: Sequence[Value], clauses: Sequence[str], *, limited: bool = False) -> str:
        columns = [column for _, column in values]
        select = ", ".join(f"{types.send_sql(*value)} as c{n}" for n, value in enumerate(values))
        (clause,) = clauses
        download = self._download(f"select {select} {clause}", limited=limited)
        return self._store_batches(download.batches(SHARDS if self.origin.shard_key else 1), columns)

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        _, places = _digits(column)
        loses_places = function == "sum" and places > _EXACT_PLACES
        return super().can_aggregate(function, column) and not loses_places

    def compute_aggregates(
        self, wanted: Sequence[tuple[AggregateFunction, TableColumn]]
    ) -> tuple[str, list[TableColumn]]:
        """Check each aggregate for overflow and NaN. If one may be wrong, compute it from the rows."""
        plans = [self._plan(function, column) for function, column in wanted]
        values = list(dict.fromkeys(value for plan in plans for value in plan.parts))
        table = self.one_row(values)
        answers = []
        for (function, column), plan in zip(wanted, plans, strict=True):
            cells = [f"c{values.index(part)}" for part in plan.parts]
            is_exact = self.scratch.row(f"select {plan.is_exact_sql.format(*cells)} from {table}")[0]
            if is_exact is not False:  # It is NULL if the column has no values.
                answers.append(plan.answer_sql.format(*cells))
            elif column.kind is ColumnKind.NUMERAL:
                raise CompareError(f"the sum of {column.name} may be too large to be exact: compare its rows")
            else:
                answers.append(f"(select {function}(x.c0) from {self.load([column])} x)")
        result_columns = [self.aggregate(function, column)[1] for function, column in wanted]
        select = ", ".join(
            f"({sql})::{c.type} as c{n}"
            for n, (sql, c) in enumerate(zip(answers, result_columns, strict=True))
        )
        return f"(select {select} from {table})", result_columns

    def one_row(self, values: Sequence[Value]) -> str:
        table = self.fetch(values, [self.from_clause], limited=True)
        check_one_value(1, self.scratch.row(f"select count(*) from {table}")[0])
        return table

    def query_value(self, sql: str) -> QueryAnswer:
        statements = [each.text for each in split(sql, self.dialect)]
        queries = [each for each in statements if not SET_STATEMENT.fullmatch(each)]
        if len(queries) != 1 or not QUERY.match(queries[0]) or is_write(queries[0]):
            raise CompareError("a metric is one query that only reads, after any SET statements")
        result, instance = self._run(*filter(SET_STATEMENT.fullmatch, statements), queries[0])
        download = Download(self._client, instance, self.scratch.progress, limited=True)
        check_one_value(len(download.types), download.rows)
        column = types.column_of("", download.types[0])
        if column.kind in (ColumnKind.NESTED, ColumnKind.UNREADABLE):
            raise CompareError(f"the query must give one value, but gives a {column.declared}")
        if types.is_sent_as_text(column):
            check_one_value(1, len(result.rows))
            batch = pyarrow.record_batch([pyarrow.array(result.rows[0], "string")], ["c0"])
        else:
            (batch,) = download.batches(1)
            if column.type.endswith("_NS"):
                # The value is a struct of seconds and nanoseconds. Use microseconds if they lose nothing.
                nanoseconds = batch[0].flatten()[1][0].as_py() or 0
                if nanoseconds % 1000 == 0:
                    column = types.in_microseconds(column)
        table = self._store_batches([batch], [column])
        return QueryAnswer(column, self.scratch.row(f"select c0::varchar from {table}")[0])

    def interrupt(self) -> None:
        if session := self._session:
            try:
                session.interrupt()
            except DatabaseError as error:
                self.warnings[:] = [str(error)]
                session.abandon()

    def close(self) -> None:
        if self._client:
            self._client.rest.session.close()

    def _plan(self, function: AggregateFunction, column: TableColumn) -> _AggregatePlan:
        name = self.name_of(column)
        absolute_sum = self.aggregate("size", column)
        if function == "sum" and column.is_integer:
            # The sum of a BIGINT can overflow silently. So each integer is cut into three groups of digits,
            # MaxCompute sums each group, and DuckDB combines the three sums in 128 bits.
            whole = f"cast({name} as bigint)"
            without_low = f"({whole} div {_PART_BASE})"
            high = f"({whole} div {_PART_BASE**2})"
            middle = f"{without_low} - {high} * {_PART_BASE}"
            low = f"{whole} - {without_low} * {_PART_BASE}"
            bigint = TableColumn.of_type(column.name, "BIGINT")
            parts = [(f"sum({group})", bigint) for group in (high, middle, low)]
            return _AggregatePlan(parts, f"({{0}}::hugeint * {_PART_BASE} + {{1}}) * {_PART_BASE} + {{2}}")
        if function == "sum" and column.kind is not ColumnKind.FLOATING:
            # If the sum of the absolute values fits the type, the real sum cannot overflow at any step.
            whole_digits, _ = _digits(column)
            digits = min(whole_digits + _EXTRA_SUM_DIGITS, _EXACT_WHOLE_DIGITS)
            total = f"sum({name})", TableColumn.numeral(column.name, "DECIMAL")
            return _AggregatePlan([total, absolute_sum], is_exact_sql=f"{{1}} < 0.99e{digits}")
        if function in ("min", "max") and column.kind is ColumnKind.FLOATING:
            # We do not know where MaxCompute sorts a NaN. The sum is NaN if any value is, so check the sum.
            parts = [self.aggregate(function, column), absolute_sum]
            return _AggregatePlan(parts, is_exact_sql="not isnan({1})")
        return _AggregatePlan([self.aggregate(function, column)])

    def _store_batches(self, batches: Iterable[Any], columns: Sequence[TableColumn]) -> str:
        """Insert downloaded batches into a new scratch table, and return the table's name."""
        table = self.scratch.new_table(columns)
        names = [f"c{n}" for n in range(len(columns))]
        checked_batches = (
            pyarrow.record_batch(list(map(types.checked_array, batch.columns, columns)), names)
            for batch in batches
        )
        with _as_compare_errors():
            self.scratch.add_arrow(
                table,
                join_batches(checked_batches, self.scratch.progress),
                self.role,
                list(map(types.read_sql, names, columns)),
            )
        return table

    def _download(self, sql: str, *, limited: bool) -> Download:
        _, instance = self._run(sql)
        return Download(self._client, instance, self.scratch.progress, limited=limited)

    def _run(self, *statements: str) -> tuple[StatementResult, str]:
        """Run the statements. Return the first rows of the last one, as text, and the id of its job."""
        progress = self.scratch.progress
        self._session = session = MaxComputeSession(self._client, types.hints_for(self.columns))

        def note(notice: str) -> None:
            self.record_query(session.handle)  # It now has the job's id.
            progress.steps.append(f"the {self.role}: {notice}")

        with _as_compare_errors():
            for statement in statements:
                progress.raise_if_stopped()
                self.record_query(session.handle)
                try:
                    result = session.run(statement, keep=2, notify=note)
                except DatabaseError as error:
                    if not isinstance(error, NoAnswerError):
                        self.record_query(None)
                    raise
                self.record_query(None)
        return result, session.last_instance


def _digits(column: TableColumn) -> tuple[int, int]:
    """Return how many digits a decimal has before and after the point. DECIMAL(10,2) gives (8, 2)."""
    found = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", column.declared)
    if not found:
        return _EXACT_WHOLE_DIGITS, 0
    precision, scale = map(int, found.groups())
    return precision - scale, scale


@contextmanager
def _as_compare_errors() -> Iterator[None]:
    try:
        yield
    except (*SDK_ERRORS, DatabaseError, ProbeError, pyarrow.ArrowException, ValueError) as error:
        cause = error_message(error)
        hint = "; name its partitions in 'where'" if "full scan" in cause else ""
        raise CompareError(cause + hint) from error


SIDE = MaxComputeSide
