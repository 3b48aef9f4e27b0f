"""What a comparison needs from one side, whatever its type."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from dawnline.core.project.compare_definitions import CsvOptions
from dawnline.core.tasks.compare.columns import Column, CompareError

if TYPE_CHECKING:
    from dawnline.core.tasks.compare.workbench import Workbench

Function = Literal["count", "sum", "size", "min", "max"]  # `size` is the sum of absolute values, as a double


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a side's rows are. All is filled in and resolved, so it may hold secrets."""

    role: str  # source or target
    type: str  # of the connection, or parquet or csv
    settings: Mapping[str, str]
    root: Path
    table: str | None  # or the file; None if the side has only custom SQL to answer
    where: str | None = None
    shard_key: str | None = None  # read in parallel ranges of this column, if that helps
    csv: CsvOptions = CsvOptions()
    expected: tuple[str, ...] = ()  # columns that the rules name

    @property
    def filter(self) -> str:
        """A WHERE clause that more may be added to. The condition may end in a comment."""
        return f"where (\n{self.where}\n)" if self.where else "where 1 = 1"


class Answer(NamedTuple):
    column: Column
    text: str | None  # which DuckDB casts to the column's type


class Side(ABC):
    """One thread at a time uses it, but for `interrupt`. It only reads, and raises DawnlineError."""

    def __init__(self, origin: Origin, workbench: "Workbench") -> None:
        self.origin, self.workbench, self.role = origin, workbench, origin.role
        self.columns: list[Column] = []
        self.warnings: list[str] = []

    @abstractmethod
    def open(self) -> None:
        """Connects, and fills in `columns` if there is a table."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def load(self, columns: Sequence[Column]) -> str:
        """All its rows, as something to select from in the workbench, with each column as its `type`."""

    @abstractmethod
    def ask(self, sql: str) -> Answer:
        """The one value of a user's query."""

    def settled(self, columns: Sequence[Column]) -> list[Column]:
        """With their true kinds, where those depend on the data. Only these are passed in later."""
        return list(columns)

    def learn(self, others: Mapping[str, Column]) -> None:  # noqa: B027
        """Is told, before any reading, the other side's column for each of its own that has one."""

    def as_exported(self, column: Column) -> Column | None:
        """Return the column as text, if its database exports it in a spelling of its own."""
        return None

    def summarizes(self, function: Function, column: Column) -> bool:
        """Whether the side itself can work this out, with provably the workbench's answer."""
        return False

    def summary(self, wanted: Sequence[tuple[Function, Column]]) -> tuple[str, list[Column]]:
        """Of what it `summarizes`: a relation of one row in the workbench, and its columns."""
        raise NotImplementedError

    def aggregate_doubles(self, wanted: Sequence[tuple[str, Column]]) -> Sequence[float]:
        """Run SQL aggregates in which `{x}` stands for a column of floats whose sum it `summarizes`."""
        raise NotImplementedError

    def narrow(self, target: "Side", key: int, pairs: Sequence[tuple[Column, Column]]) -> "Narrowed | None":
        """Leaves out the rows that are provably equal, if both sides are in one place.

        The first `key` pairs are the key, to which no leniency applies.
        """
        return None

    def interrupt(self) -> None:  # noqa: B027
        """Called from another thread, perhaps often: makes a query that is under way raise."""

    def close(self) -> None:  # noqa: B027
        """Also if `open` failed, or was never called."""


class Narrowed(NamedTuple):
    source: str  # as from `load`
    target: str
    equal: int  # the pairs that were left out, whose keys are unique and have no NULL


def check_one_value(columns: int, rows: int) -> None:
    """`rows` need not count beyond two."""
    if columns != 1:
        raise CompareError(f"the query must give one value, but gives {columns} columns")
    if rows != 1:
        raise CompareError(f"the query must give one value, but gives {'several rows' if rows else 'no row'}")
