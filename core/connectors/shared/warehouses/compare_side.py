"""Defines the base class of the comparison sides on a warehouse."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import pyarrow

from dawnline.core.connectors.shared.query_probes import WRITE_WORDS, reading_query
from dawnline.core.connectors.shared.warehouses.compare_join import join_in_warehouse
from dawnline.core.connectors.shared.warehouses.connector import WarehouseConnector
from dawnline.core.connectors.shared.warehouses.session import SessionOptions, WarehouseSession
from dawnline.core.connectors.shared.warehouses.type_rules import NUMERAL, TypeRule, fill, find_rule
from dawnline.core.interfaces.session import DatabaseError
from dawnline.core.sql.table_names import name_parts
from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.server import ServerSide
from dawnline.core.tasks.compare.sides.side import (
    AggregateFunction,
    Origin,
    QueryAnswer,
    RowsToMatch,
    Side,
    check_one_value,
)

_FEW_ROWS = 10_000
_ROW_COUNT_DIGITS = 12  # No table has 10^12 rows, so a sum has at most this many more digits than its values.
_SUM_TYPE = "an exact sum"  # This stands in place of the server's name for the type of a sum.
_INSERT_BYTES = 8_000_000


class WarehouseSide(ServerSide):
    """A table in a warehouse. A subclass states its types and its aggregates, and the rest is shared."""

    type_rules: ClassVar[Sequence[TypeRule]]  # The first rule that matches counts.
    bigint_type: ClassVar[str] = "bigint"  # the server's name for the type of a count
    double_type: ClassVar[str] = "double"
    is_nan: ClassVar[str] = "isnan({})"
    sum_digits: ClassVar[int] = 38  # `exact_sum` is right if the sum has at most this many digits.
    write_words: ClassVar[tuple[str, ...]] = WRITE_WORDS

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._session: WarehouseSession | None = None
        self._sum_fits: dict[TableColumn, bool] = {}

    def rule_for(self, declared: str) -> TypeRule:
        """Return the rule for one of the server's types."""
        return find_rule(self.type_rules, declared)

    def exact_sum(self, name: str, column: TableColumn) -> str | None:
        """Return SQL for the exact sum of integers or decimals, as text. Return None if there is none."""
        if column.kind is ColumnKind.NUMERAL:
            return None
        return f"cast(sum(cast({name} as decimal({self.sum_digits}, {column.digits[1]}))) as varchar)"

    def select_from_query(self, query: str, column_name: str) -> tuple[str, str]:
        """Return SQL for the only column of a user's query, and the FROM clause that goes with it."""
        return "v", f"from (\n{query}\n) as q (v)"

    @property
    def session(self) -> WarehouseSession:
        assert self._session
        return self._session

    def open(self) -> None:
        connector = self.origin.connector
        assert isinstance(connector, WarehouseConnector)
        settings = connector.parse_settings(self.origin.settings)
        self._session = connector.open_warehouse(settings, self.origin.root, SessionOptions(read_only=True))
        self._record_next_query()
        if self.origin.table:
            parts, types = self.session.describe_table(name_parts(self.origin.table, self.dialect))
            self.table = self.dialect.quote_name(*parts)
            self.columns = [self.column_of(name, declared) for name, declared in types]

    def column_of(self, name: str, declared: str) -> TableColumn:
        return self.rule_for(declared).column(name, declared)

    def query(self, sql: str) -> Sequence[Sequence[object]]:
        self._record_next_query()
        return self.session.run(sql, _FEW_ROWS, self._on_notice).rows

    def load(self, columns: Sequence[TableColumn]) -> str:
        """Run one query, whatever the shard key is. A warehouse may bill each query for the whole table."""
        return self.fetch([(self.name_of(column), column) for column in columns], [self.from_clause])

    def fetch(self, values: Sequence[tuple[str, TableColumn]], clauses: Sequence[str]) -> str:
        (clause,) = clauses
        rules = [self._rule_of(column) for _, column in values]
        cells = [f"{fill(rules[n].send, sql)} as dawnline_{n}" for n, (sql, _) in enumerate(values)]
        read_sql = [rule.read_sql(f"c{n}") for n, rule in enumerate(rules)]
        table = self.scratch.new_table([column for _, column in values])
        sql = f"select {', '.join(cells)} {clause}"
        self._record_next_query()
        with self.session.stream(sql, None, self._on_notice) as output:
            self.scratch.add_arrow(table, self._arrow_tables(output.batches), self.role, read_sql)
        return table

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        if function == "sum" and column.kind in (ColumnKind.EXACT, ColumnKind.NUMERAL):
            return self.exact_sum(self.name_of(column), column) is not None and self._can_hold_sum(column)
        if function in ("min", "max") and self._rule_of(column).has_same_order:
            return True
        return super().can_aggregate(function, column)

    def aggregate(self, function: AggregateFunction, column: TableColumn) -> tuple[str, TableColumn]:
        name = self.name_of(column)
        is_float = column.kind is ColumnKind.FLOATING
        if function == "sum" and not is_float:
            return str(self.exact_sum(name, column)), TableColumn.numeral(column.name, _SUM_TYPE)
        if function in ("min", "max") and is_float:
            # In the scratch database, NaN is the greatest value. Each server has its own rule.
            is_nan = fill(self.is_nan, name)
            preferred = is_nan if function == "max" else f"not ({is_nan})"
            return f"coalesce({function}(case when {preferred} then {name} end), {function}({name}))", column
        sql, result = super().aggregate(function, column)
        if function in ("min", "max"):
            return sql, result
        return sql, self.column_of(column.name, self.bigint_type if function == "count" else self.double_type)

    def aggregate_doubles(self, wanted: Sequence[tuple[str, TableColumn]]) -> Sequence[float]:
        double = self.column_of("", self.double_type)
        values = [(sql.format(x=self.double.format(self.name_of(column))), double) for sql, column in wanted]
        return self.scratch.row(f"from {self.one_row(values)}")

    def query_value(self, sql: str) -> QueryAnswer:
        query = reading_query(self.one_query(sql), self.dialect, self.write_words, "a metric")
        query = self.with_strict_names(query)
        self._record_next_query()
        types = self.session.describe_query(query)
        check_one_value(columns=len(types), rows=1)
        name, declared = types[0]
        column = self.column_of("", declared)
        if column.kind in (ColumnKind.NESTED, ColumnKind.UNREADABLE):
            raise CompareError(f"the query must give one value, but gives a {declared}")
        value, clause = self.select_from_query(query, name)
        table = self.fetch([(value, column)], [f"{clause} limit 2"])
        rows = self.scratch.run(f"select c0::varchar from {table}")
        check_one_value(columns=1, rows=len(rows))
        return QueryAnswer(column, rows[0][0])

    def load_unequal_rows(
        self, target: Side, key_width: int, pairs: Sequence[tuple[TableColumn, TableColumn]]
    ) -> RowsToMatch | None:
        is_same_type = target.origin.connector is self.origin.connector
        if (
            isinstance(target, WarehouseSide)
            and is_same_type
            and target.origin.settings == self.origin.settings
        ):
            return join_in_warehouse(self, target, key_width, pairs)
        return None

    def interrupt(self) -> None:
        if self._session:
            self._session.interrupt()

    def close(self) -> None:
        if self._session is None:
            return
        with suppress(DatabaseError):
            self._session.close()
        try:
            self._session.confirm_end()
        except DatabaseError as error:
            self.warnings.append(f"{self._session.label} may still be running: {error}")
        else:
            self.record_query(None)

    def _rule_of(self, column: TableColumn) -> TypeRule:
        return TypeRule("", NUMERAL) if column.declared == _SUM_TYPE else self.rule_for(column.declared)

    def _can_hold_sum(self, column: TableColumn) -> bool:
        """Return whether the server's sum cannot overflow. Some servers give no error when it does."""
        whole_digits, places = column.digits
        if column.kind is ColumnKind.EXACT and whole_digits + places + _ROW_COUNT_DIGITS <= self.sum_digits:
            return True
        if column not in self._sum_fits:
            # If the sum of the absolute values fits, the real sum cannot overflow at any step.
            (size,) = self.aggregate_doubles([("sum(abs({x}))", column)])
            self._sum_fits[column] = (size or 0) < 0.99 * 10 ** (self.sum_digits - places)
        return self._sum_fits[column]

    def _record_next_query(self) -> None:
        """Store the handle of the next query, so that it can be cancelled even if this process dies."""
        self.scratch.progress.raise_if_stopped()
        self.record_query(self.session.handle)

    def _on_notice(self, notice: str) -> None:
        self.record_query(self.session.handle)
        if notice == self.session.label:  # Any other notice may quote a secret.
            self.scratch.progress.steps.append(f"the {self.role}: {notice}")

    def _arrow_tables(self, batches: Iterable[Any]) -> Iterator[Any]:
        """Yield the batches as Arrow tables of several megabytes, because each INSERT has a fixed cost."""
        pending: list[Any] = []
        pending_bytes = 0
        for batch in batches:
            self.scratch.progress.raise_if_stopped()
            if not len(batch):
                continue
            table = _as_arrow(batch)
            if pending and (pending_bytes > _INSERT_BYTES or table.schema != pending[0].schema):
                yield pyarrow.concat_tables(pending)
                pending = []
                pending_bytes = 0
            pending.append(table)
            pending_bytes += table.nbytes
        if pending:
            yield pyarrow.concat_tables(pending)


def _as_arrow(batch: Any) -> Any:
    if isinstance(batch, pyarrow.Table | pyarrow.RecordBatch):
        return pyarrow.table(batch)
    arrays = [pyarrow.array(values) for values in zip(*batch, strict=True)]
    return pyarrow.table(arrays, [f"c{n}" for n in range(len(arrays))])
