"""Sides that run SQL of their own: aggregates go to the data, and rows come back in ranges."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import ClassVar

from dawnline.core.connections.quoted_names import QUOTING_HINT, with_backtick_names
from dawnline.core.connections.statements import Syntax, split
from dawnline.core.errors import DawnlineError
from dawnline.core.tasks.compare.columns import NUMBERS, Column, CompareError, Kind, quoted
from dawnline.core.tasks.compare.sides.side import Function, Side

SHARDS = 4
_UNKNOWN_COLUMN = re.compile("no such column|Unknown column")


class ServerSide(Side):
    quote: ClassVar[str] = '"'
    double: ClassVar[str] = "cast({} as double)"
    # The syntax of a database that may read "name" as a string. Such names are given backticks.
    loose_syntax: ClassVar[Syntax | None] = None
    table = ""  # quoted, once it is open

    @abstractmethod
    def texts(self, sql: str) -> Sequence[Sequence[object]]:
        """The few rows of a query of ours."""

    @abstractmethod
    def fetch(self, values: Sequence[tuple[str, Column]], clauses: Sequence[str]) -> str:
        """A workbench table of these expressions, from each of the FROM clauses."""

    @property
    def rows(self) -> str:
        return f"from {self.table} {self.with_sure_names(self.origin.filter)}"

    def with_sure_names(self, sql: str) -> str:
        """Return a user's SQL in a form in which a misspelt "name" is an error."""
        return with_backtick_names(sql, self.loose_syntax) if self.loose_syntax else sql

    @contextmanager
    def explaining_quotes(self, sql: str) -> Iterator[None]:
        try:
            yield
        except DawnlineError as error:
            if _UNKNOWN_COLUMN.match(str(error)) and self.with_sure_names(sql) != sql:
                raise CompareError(f"{error}; {QUOTING_HINT}") from error
            raise

    def name_of(self, column: Column) -> str:
        return quoted(column.name, quote=self.quote)

    def count(self) -> int:
        return int(str(self.texts(f"select count(*) {self.rows}")[0][0]))

    def load(self, columns: Sequence[Column]) -> str:
        values = [(self.name_of(column), column) for column in columns]
        return self.fetch(values, [f"{self.rows} and {shard}" for shard in self._shards()])

    def summarizes(self, function: Function, column: Column) -> bool:
        orders_alike = column.kind is Kind.MOMENT and function in ("min", "max")
        return function == "count" or column.kind in NUMBERS or orders_alike

    def summary(self, wanted: Sequence[tuple[Function, Column]]) -> tuple[str, list[Column]]:
        values = [self.aggregate(function, column) for function, column in wanted]
        return self.one_row(values), [column for _, column in values]

    def aggregate_doubles(self, wanted: Sequence[tuple[str, Column]]) -> Sequence[float]:
        double = Column.carried_as("", "DOUBLE")
        values = [(sql.format(x=self.double.format(self.name_of(column))), double) for sql, column in wanted]
        return self.workbench.row(f"from {self.one_row(values)}")

    def one_row(self, values: Sequence[tuple[str, Column]]) -> str:
        """Return a workbench table that holds these aggregates."""
        return self.fetch(values, [self.rows])

    def aggregate(self, function: Function, column: Column) -> tuple[str, Column]:
        name = self.name_of(column)
        if function == "count":
            return f"count({name})", Column.carried_as(column.name, "BIGINT")
        if function in ("min", "max"):
            return f"{function}({name})", column
        if function == "sum" and column.kind is not Kind.FLOATING:
            return f"sum({name})", Column.numeral(column.name, "numeric")
        double = self.double.format(name)
        return f"sum({f'abs({double})' if function == 'size' else double})", Column.carried_as(
            column.name, "DOUBLE"
        )

    def bounds(self, column: Column) -> list[str]:
        """SQL for values that cut a column which is no number into about equal parts."""
        return []

    def _shards(self) -> list[str]:
        """Each row is in exactly one, whatever the bounds are."""
        column = next((each for each in self.columns if each.name == self.origin.shard_key), None)
        if column is None:
            return ["1 = 1"]
        name = self.name_of(column)
        is_plain_number = column.kind in NUMBERS and not column.declared.startswith(("bit", "money"))
        bounds = self._even_bounds(name) if is_plain_number else self.bounds(column)
        below = [f"{name} < {bound}" for bound in bounds]
        first = f"({name} is null or {' and '.join(below) or '1 = 1'})"
        return [first, *(" and ".join([f"{name} >= {b}", *below[n + 1 :]]) for n, b in enumerate(bounds))]

    def _even_bounds(self, name: str) -> list[str]:
        ends = self.texts(f"select min({name}), max({name}) {self.rows}")[0]
        low, high = (Decimal("NaN" if end is None else str(end)) for end in ends)
        if not (low.is_finite() and high.is_finite()):
            return []
        return list(dict.fromkeys(str(int(low + (high - low) * n / SHARDS)) for n in range(1, SHARDS)))


def one_query(sql: str, syntax: Syntax) -> str:
    statements = split(sql, syntax)
    if len(statements) != 1:
        raise CompareError(f"a metric is one query, but this has {len(statements)} statements")
    return statements[0].text
