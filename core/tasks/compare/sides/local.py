"""Sides that the workbench reads itself."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from dawnline.core.connections.duckdb import SYNTAX
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, quoted
from dawnline.core.tasks.compare.sides.server import one_query
from dawnline.core.tasks.compare.sides.side import Answer, Origin, Side, check_one_value
from dawnline.core.tasks.compare.workbench import Workbench

# A subquery's names mean something only to its side, and the rest may choose other rows each time.
_UNREPEATABLE = re.compile(
    r"\b(select|from|random|now|today|(get_)?current_\w+|localtime\w*)\b", re.IGNORECASE
)


class LocalSide(Side):
    """Its own connection is where the user's SQL finds the side's names."""

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self.connection = workbench.new_connection()

    @abstractmethod
    def relation(self) -> str:
        """Before the filter, with the columns under their own names."""

    def exposed_columns(self) -> str:
        """Return SQL for the columns of `relation` that custom SQL may see."""
        return "*"

    def value_of(self, column: Column) -> str:
        name = quoted(column.name)
        if column.kind is Kind.TEXT:
            return f'{name}::varchar collate "binary"'
        return f"{name}::{column.type}" if column.kind in (Kind.JSON, Kind.NOTHING) else name

    def described(self, relation: str) -> list[Column]:
        found = self.workbench.run(f"describe from {relation}", self.connection)
        return [Column.carried_as(name, type) for name, type, *_ in found]

    def expose(self, *names: Sequence[str]) -> None:
        """To custom SQL, as `data` and under these names."""
        for *schema, name in (["data"], *names):
            if schema:
                self.workbench.run(f"create schema if not exists {quoted(*schema)}", self.connection)
            view = quoted(*schema, name)
            query = f"select {self.exposed_columns()} from {self.relation()}"
            self.workbench.run(
                f"create or replace {'' if schema else 'temp'} view {view} as {query}", self.connection
            )

    def count(self) -> int:
        query = f"select count(*) from {self.relation()} {self.origin.filter}"
        return int(self.workbench.run(query, self.connection)[0][0])

    def load(self, columns: Sequence[Column]) -> str:
        values = ", ".join(f"{self.value_of(column)} as c{n}" for n, column in enumerate(columns))
        query = f"select {values} from (from {self.relation()} {self.origin.filter})"
        if not self.is_read_once():
            self.workbench.run(f"describe {query}", self.connection)  # so that a mistake names its side
            return f"({query})"
        table = self.workbench.new_name()
        ((rows,),) = self.workbench.run(f"create table {table} as {query}", self.connection)
        self.workbench.progress.read(self.role, rows)
        return table

    def is_read_once(self) -> bool:
        """Otherwise each step reads it where it is."""
        return bool(_UNREPEATABLE.search(self.origin.where or ""))

    def ask(self, sql: str) -> Answer:
        query = f"(\n{one_query(sql, SYNTAX)}\n)"
        columns = self.described(query)
        check_one_value(len(columns), 1)
        if columns[0].kind is Kind.NESTED:
            raise CompareError(f"the query must give one value, but gives a {columns[0].declared}")
        rows = self.workbench.run(
            f"select v::{columns[0].type}::varchar from {query} q(v) limit 2", self.connection
        )
        check_one_value(1, len(rows))
        return Answer(columns[0], rows[0][0])
