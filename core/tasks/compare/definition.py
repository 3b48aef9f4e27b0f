"""Defines a comparison. The definition is stored as JSON, and its texts may hold `${name}`."""

from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Literal


class Ignore(StrEnum):
    """A kind of difference that counts as equal."""

    NULL_VS_ZERO = "null_vs_zero"
    NULL_VS_EMPTY = "null_vs_empty"
    TRAILING_ZEROS = "trailing_zeros"


class Aggregate(StrEnum):
    """An aggregate function that a metric can compare."""

    SUM = "sum"
    AVG = "avg"
    MIN = "min"
    MAX = "max"
    COUNT = "count"


class Mode(StrEnum):
    """Says whether the target may have rows that the source lacks."""

    ROW_BY_ROW = "row_by_row"
    CONTAINED = "contained"  # Every source row is in the target, which may have more.


@dataclass(frozen=True, slots=True)
class Threshold:
    """The largest difference that a rule allows."""

    amount: Decimal = Decimal(0)
    percent: bool = False  # The amount is a percentage of the source's value.
    strict: bool = False  # A metric's `within` was written as exact or 0.

    @property
    def is_explicit(self) -> bool:
        """Return whether the user set this threshold. If so, no tolerance is added for float rounding."""
        return self.strict or bool(self.amount)

    def __str__(self) -> str:
        if not self.amount:
            return "exact"
        return f"{self.amount:f}%" if self.percent else f"{self.amount:f}"


@dataclass(frozen=True, slots=True)
class Leniency:
    """The differences between two values that count as equal."""

    ignore: tuple[Ignore, ...] = ()
    precision: int | None = None  # decimal places

    def __bool__(self) -> bool:
        return bool(self.ignore) or self.precision is not None


@dataclass(frozen=True, slots=True)
class CsvOptions:
    """Says how to read a CSV file."""

    delimiter: str | None = None  # With None, it is found from the first lines.
    header_line: int | None = None
    encoding: str | None = None
    null: tuple[str, ...] = ()  # what stands for NULL, besides a blank
    decimal: str = "."
    date_format: tuple[str, ...] = ()
    header: bool | None = None  # With None, the file must have a header that can be recognised.


@dataclass(frozen=True, slots=True)
class Dataset:
    """One side: a table on a connection, a file, or only a connection for custom metrics."""

    connection: str | None = None
    table: str | None = None
    file: str | None = None
    format: str | None = None  # of the file: parquet, csv or tsv
    where: str | None = None  # the condition, without the word WHERE
    csv: CsvOptions = CsvOptions()


@dataclass(frozen=True, slots=True)
class ColumnMetric:
    """A metric that compares aggregates of columns."""

    of: tuple[Aggregate, ...]
    column: str | None = None  # None for every numeric column that both sides have
    target: str | None = None  # the column's name in the target, if it is different
    name: str | None = None
    within: Threshold = Threshold()
    leniency: Leniency = Leniency()
    kind: Literal["column"] = "column"


@dataclass(frozen=True, slots=True)
class SqlMetric:
    """A metric that compares the values of two queries."""

    name: str
    source_sql: str
    target_sql: str
    within: Threshold = Threshold()
    leniency: Leniency = Leniency()
    kind: Literal["sql"] = "sql"


@dataclass(frozen=True, slots=True)
class ColumnRule:
    """The settings of one column in a `rows` rule."""

    target: str | None = None  # the column's name in the target, if it is different
    leniency: Leniency = Leniency()


@dataclass(frozen=True, slots=True)
class RowsRule:
    """The rule that compares every row."""

    key: tuple[str, ...] = ()  # With no key, whole rows are matched.
    mode: Mode = Mode.ROW_BY_ROW
    within: Threshold = Threshold()
    columns: dict[str, ColumnRule] = field(default_factory=dict)  # by their names in the source
    exclude: tuple[str, ...] = ()
    leniency: Leniency = Leniency()
    store: Dataset | None = None  # where to write differing rows; by default, a table named after the node


@dataclass(frozen=True, slots=True)
class CompareTask:
    """A task that succeeds only if the source and the target hold the same data."""

    source: Dataset
    target: Dataset
    shard_key: str | None = None
    min_rows: int = 0
    row_count: Threshold | None = None
    metrics: tuple[ColumnMetric | SqlMetric, ...] = ()
    rows: RowsRule | None = None
    kind: Literal["compare"] = "compare"

    @property
    def connections(self) -> tuple[str, ...]:
        datasets = (self.source, self.target, self.rows and self.rows.store)
        return tuple(dict.fromkeys(each.connection for each in datasets if each and each.connection))
