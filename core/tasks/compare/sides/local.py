"""Defines the base class of the comparison sides that DuckDB reads directly, such as CSV files."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, quoted
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.side import Origin, QueryAnswer, Side, check_one_value

# A filter with one of these words must run only once. `select` and `from` show a subquery, whose tables
# exist only on the side's own connection. Functions like random() and now() may choose other rows each time.
_UNREPEATABLE = re.compile(
    r"\b(select|from|random|now|today|(get_)?current_\w+|localtime\w*)\b", re.IGNORECASE
)


class LocalSide(Side):
    """A side that DuckDB reads. It has its own connection, on which the user's SQL finds its tables."""

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self.connection = scratch.new_connection()

    @abstractmethod
    def relation(self) -> str:
        """Return SQL for the rows before the filter, with the columns under their own names."""

    def exposed_columns(self) -> str:
        """Return SQL for the columns of `relation` that custom SQL may see."""
        return "*"

    def value_of(self, column: TableColumn) -> str:
        """Return SQL that reads a column of `relation` as the column's `type`."""
        name = quoted(column.name)
        if column.kind is ColumnKind.TEXT:
            return f'{name}::varchar collate "binary"'
        return f"{name}::{column.type}" if column.kind in (ColumnKind.JSON, ColumnKind.ONLY_NULL) else name

    def described(self, relation: str) -> list[TableColumn]:
        """Return the columns of a relation."""
        found = self.scratch.run(f"describe from {relation}", self.connection)
        return [TableColumn.of_type(name, type) for name, type, *_ in found]

    def expose(self, *names: Sequence[str]) -> None:
        """Let custom SQL read the rows as `data`, and under each of these names."""
        for *schema, name in (["data"], *names):
            if schema:
                self.scratch.run(f"create schema if not exists {quoted(*schema)}", self.connection)
            view = quoted(*schema, name)
            query = f"select {self.exposed_columns()} from {self.relation()}"
            self.scratch.run(
                f"create or replace {'' if schema else 'temp'} view {view} as {query}", self.connection
            )

    def count(self) -> int:
        query = f"select count(*) from {self.relation()} {self.origin.filter}"
        return int(self.scratch.run(query, self.connection)[0][0])

    def load(self, columns: Sequence[TableColumn]) -> str:
        values = ", ".join(f"{self.value_of(column)} as c{n}" for n, column in enumerate(columns))
        rows = f"from {self.relation()} {self.origin.filter}"
        if not self.must_copy_rows():
            position = self.row_position()
            # A column of the user's with one of these names would be read in place of the position.
            if position and {"rowid", position}.isdisjoint(each.name.lower() for each in self.columns):
                query = f"select {values}, rowid from (select *, {position} as rowid {rows})"
            else:
                query = f"select {values}, null::bigint as rowid from ({rows})"
            # If the query is wrong, fail now, while the error can name this side.
            self.scratch.run(f"describe {query}", self.connection)
            return f"({query})"
        table = self.scratch.new_name()
        ((count,),) = self.scratch.run(
            f"create table {table} as select {values} from ({rows})", self.connection
        )
        self.scratch.progress.add_rows(self.role, count)
        return table

    def row_position(self) -> str | None:
        """Return the hidden column that numbers the rows of `relation`, if a range of it is quick to read."""
        return None

    def must_copy_rows(self) -> bool:
        """Return whether the rows must be copied first. If not, each step reads them where they are."""
        return bool(_UNREPEATABLE.search(self.origin.where or ""))

    def query_value(self, sql: str) -> QueryAnswer:
        query = f"(\n{self.one_query(sql)}\n)"
        columns = self.described(query)
        check_one_value(columns=len(columns), rows=1)
        if columns[0].kind is ColumnKind.NESTED:
            raise CompareError(f"the query must give one value, but gives a {columns[0].declared}")
        rows = self.scratch.run(
            f"select v::{columns[0].type}::varchar from {query} q(v) limit 2", self.connection
        )
        check_one_value(columns=1, rows=len(rows))
        return QueryAnswer(columns[0], rows[0][0])
