"""Defines what a comparison needs from each of its two sides: the source and the target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from dawnline.core.interfaces.connector import Connector
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.splitting import split
from dawnline.core.tasks.compare.columns import CompareError, TableColumn
from dawnline.core.tasks.compare.definition import CsvOptions
from dawnline.core.tasks.compare.result_sql import ResultTableSql

if TYPE_CHECKING:
    from dawnline.core.tasks.compare.scratch_database import ScratchDatabase

AggregateFunction = Literal[
    "count", "sum", "size", "min", "max"
]  # `size` is the sum of absolute values, as a double


@dataclass(frozen=True, slots=True)
class Origin:
    """Says where a side's rows are. Parameters and references are filled in, so it may hold secrets."""

    role: str  # source, target or store
    connector: Connector[Any] | None  # It is None for a file.
    settings: Mapping[str, str]
    dialect: SqlDialect  # the dialect of `where` and of custom SQL
    root: Path
    table: str | None  # the table or the file; None if the side only runs custom SQL.
    where: str | None = None
    shard_key: str | None = None  # The side may read several ranges of this column at once.
    file_format: str = "csv"  # or parquet
    csv: CsvOptions = CsvOptions()
    expected: tuple[str, ...] = ()  # the columns of the key, which a CSV's header should have
    file_pattern: str | None = None  # the file's name for `glob`, with outside data escaped

    @property
    def filter(self) -> str:
        """Return a WHERE clause to which `and ...` may be added.

        The user's condition is on its own lines, because it may end in a comment.
        """
        return f"where (\n{self.where}\n)" if self.where else "where 1 = 1"


class QueryAnswer(NamedTuple):
    """The one value that a custom query gave."""

    column: TableColumn
    text: str | None  # DuckDB can cast it to the column's type.


class Side(ABC):
    """Reads the source or the target of a comparison. It never writes, and its errors are DawnlineErrors.

    One thread uses it at a time, but any thread may call `interrupt`.
    """

    result_table_sql: ClassVar[type[ResultTableSql]] = ResultTableSql  # writes the SQL for `rows.store`

    def __init__(self, origin: Origin, scratch: "ScratchDatabase") -> None:
        self.origin = origin
        self.scratch = scratch
        self.role = origin.role
        self.dialect = origin.dialect
        self.columns: list[TableColumn] = []
        self.warnings: list[str] = []
        # A side whose queries another process can cancel calls this with the handle of each query, before it
        # sends the query. It calls it with None when they have all ended.
        self.record_query: Callable[[str | None], None] = lambda handle: None

    @abstractmethod
    def open(self) -> None:
        """Connect, and fill in `columns` if there is a table."""

    @abstractmethod
    def count(self) -> int:
        """Return the number of rows that pass the filter."""

    @abstractmethod
    def load(self, columns: Sequence[TableColumn]) -> str:
        """Return a relation of the scratch database that has all the rows, with each column as its `type`.

        Like any table, the relation also has a `rowid`. It is a row's position, or NULL in every row.
        """

    @abstractmethod
    def query_value(self, sql: str) -> QueryAnswer:
        """Run a user's query, and return its one value."""

    def with_actual_types(self, columns: Sequence[TableColumn]) -> list[TableColumn]:
        """Return the columns with the types that their data really has.

        The caller must pass these columns, and not the original ones, to the other methods.
        """
        return list(columns)

    def set_other_columns(self, others: Mapping[str, TableColumn]) -> None:  # noqa: B027
        """Receive the other side's columns, by this side's names. It is called before any rule runs."""

    def as_exported(self, column: TableColumn) -> TableColumn | None:
        """Return the column as text if the database has its own way to write it in a CSV, or else None."""
        return None

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        """Return whether the side's database is sure to give the same answer as the scratch database."""
        return False

    def compute_aggregates(
        self, wanted: Sequence[tuple[AggregateFunction, TableColumn]]
    ) -> tuple[str, list[TableColumn]]:
        """Compute aggregates that `can_aggregate` accepts. Return a relation of one row, and its columns."""
        raise NotImplementedError

    def aggregate_doubles(self, wanted: Sequence[tuple[str, TableColumn]]) -> Sequence[float]:
        """Run SQL aggregates, each with its column of floats in place of `{x}`. Return the results."""
        raise NotImplementedError

    def load_unequal_rows(
        self, target: "Side", key_width: int, pairs: Sequence[tuple[TableColumn, TableColumn]]
    ) -> "RowsToMatch | None":
        """Load both sides without the rows that are sure to be equal. Return None if that is not possible.

        The first `key_width` pairs are the key, to which no leniency applies.
        """
        return None

    def interrupt(self) -> None:  # noqa: B027
        """Make a running query raise. Another thread calls this, perhaps many times."""

    def close(self) -> None:  # noqa: B027
        """Disconnect. It is also called if `open` failed or was never called."""

    def one_query(self, sql: str) -> str:
        """Return a metric's query without its semicolon. Refuse several statements."""
        statements = split(sql, self.dialect)
        if len(statements) != 1:
            raise CompareError(f"a metric is one query, but this has {len(statements)} statements")
        return statements[0].text


class RowsToMatch(NamedTuple):
    """The rows of both sides that the scratch database has to match."""

    source: str  # a relation, like the one from `Side.load`
    target: str
    equal: int  # the number of equal pairs that were left out; their keys are unique and have no NULL


def check_one_value(columns: int, rows: int) -> None:
    """Refuse a result that is not exactly one value. The caller may stop counting `rows` at two."""
    if columns != 1:
        raise CompareError(f"the query must give one value, but gives {columns} columns")
    if rows != 1:
        raise CompareError(f"the query must give one value, but gives {'several rows' if rows else 'no row'}")
