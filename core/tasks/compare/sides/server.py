"""Defines the base class of the comparison sides whose own database runs the SQL, such as PostgreSQL."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import ClassVar

from dawnline.core.common.errors import DawnlineError
from dawnline.core.sql.quoted_names import QUOTING_HINT, with_backtick_names
from dawnline.core.tasks.compare.columns import NUMBERS, ColumnKind, CompareError, TableColumn
from dawnline.core.tasks.compare.sides.side import AggregateFunction, Side

SHARDS = 4  # With a shard key, this many ranges of its values are read at once.


class ServerSide(Side):
    """A side whose database computes the aggregates itself, and sends its rows in ranges of the shard key."""

    double: ClassVar[str] = "cast({} as double)"  # SQL that converts a value to a double
    unknown_column_error: ClassVar[tuple[str, ...]] = ()  # how the error for an unknown column begins
    table = ""  # `open` sets it to the table's quoted name.

    @abstractmethod
    def query(self, sql: str) -> Sequence[Sequence[object]]:
        """Run one of Dawnline's own queries, and return its few rows."""

    @abstractmethod
    def fetch(self, values: Sequence[tuple[str, TableColumn]], clauses: Sequence[str]) -> str:
        """Select these expressions with each FROM clause, and return a scratch table of all the rows."""

    @property
    def from_clause(self) -> str:
        """Return the FROM and WHERE clauses that select the side's rows."""
        return f"from {self.table} {self.with_strict_names(self.origin.filter)}"

    def with_strict_names(self, sql: str) -> str:
        """Rewrite a user's SQL so that a misspelt "name" is an error, and is not read as a string."""
        return with_backtick_names(sql, self.dialect)

    @contextmanager
    def with_quoting_hint(self, sql: str) -> Iterator[None]:
        """Add a hint to an error about an unknown column, if the user may have meant a string."""
        try:
            yield
        except DawnlineError as error:
            if str(error).startswith(self.unknown_column_error) and self.with_strict_names(sql) != sql:
                raise CompareError(f"{error}; {QUOTING_HINT}") from error
            raise

    def name_of(self, column: TableColumn) -> str:
        return self.dialect.quote_name(column.name)

    def count(self) -> int:
        return int(str(self.query(f"select count(*) {self.from_clause}")[0][0]))

    def load(self, columns: Sequence[TableColumn]) -> str:
        values = [(self.name_of(column), column) for column in columns]
        return self.fetch(values, [f"{self.from_clause} and {shard}" for shard in self._shard_conditions()])

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        has_same_order = column.kind is ColumnKind.DATETIME and function in ("min", "max")
        return function == "count" or column.kind in NUMBERS or has_same_order

    def compute_aggregates(
        self, wanted: Sequence[tuple[AggregateFunction, TableColumn]]
    ) -> tuple[str, list[TableColumn]]:
        values = [self.aggregate(function, column) for function, column in wanted]
        return self.one_row(values), [column for _, column in values]

    def aggregate_doubles(self, wanted: Sequence[tuple[str, TableColumn]]) -> Sequence[float]:
        double = TableColumn.of_type("", "DOUBLE")
        values = [(sql.format(x=self.double.format(self.name_of(column))), double) for sql, column in wanted]
        return self.scratch.row(f"from {self.one_row(values)}")

    def one_row(self, values: Sequence[tuple[str, TableColumn]]) -> str:
        """Return a scratch table that holds these aggregates."""
        return self.fetch(values, [self.from_clause])

    def aggregate(self, function: AggregateFunction, column: TableColumn) -> tuple[str, TableColumn]:
        """Return the SQL of an aggregate, and a column that describes its result."""
        name = self.name_of(column)
        if function == "count":
            return f"count({name})", TableColumn.of_type(column.name, "BIGINT")
        if function in ("min", "max"):
            return f"{function}({name})", column
        if function == "sum" and column.kind is not ColumnKind.FLOATING:
            return f"sum({name})", TableColumn.numeral(column.name, "numeric")
        value = self.double.format(name)
        if function == "size":  # the sum of absolute values
            value = f"abs({value})"
        return f"sum({value})", TableColumn.of_type(column.name, "DOUBLE")

    def bounds(self, column: TableColumn) -> list[str]:
        """Return literals that cut a column which is not numeric into parts of about equal size."""
        return []

    def _shard_conditions(self) -> list[str]:
        """Return the conditions of the ranges. Each row is in exactly one, whatever the bounds are."""
        column = next((each for each in self.columns if each.name == self.origin.shard_key), None)
        if column is None:
            return ["1 = 1"]
        name = self.name_of(column)
        is_plain_number = column.kind in NUMBERS and not column.declared.startswith(("bit", "money"))
        bounds = self._even_bounds(name) if is_plain_number else self.bounds(column)
        # For the bounds 10 and 20, the ranges are: NULL or below both; from 10 and below 20; from 20.
        below = [f"{name} < {bound}" for bound in bounds]
        first = f"({name} is null or {' and '.join(below) or '1 = 1'})"
        rest = [" and ".join([f"{name} >= {bound}", *below[n + 1 :]]) for n, bound in enumerate(bounds)]
        return [first, *rest]

    def _even_bounds(self, name: str) -> list[str]:
        """Return integers that cut a numeric column's range into parts of equal width."""
        ends = self.query(f"select min({name}), max({name}) {self.from_clause}")[0]
        low, high = (Decimal("NaN" if end is None else str(end)) for end in ends)
        if not (low.is_finite() and high.is_finite()):
            return []
        return list(dict.fromkeys(str(int(low + (high - low) * n / SHARDS)) for n in range(1, SHARDS)))
