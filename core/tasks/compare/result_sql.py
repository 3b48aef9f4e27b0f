"""Writes the statements that prepare a user's table for the differing rows of one instance."""

from typing import ClassVar

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.parameters import string_literal

RESULT_COLUMNS = ("difference", "row_key", "changed_columns", "source_row", "target_row")


class ResultTableSql:
    """Replaces an instance's rows in one transaction. A database that needs other SQL has a subclass."""

    text_type: ClassVar[str] = "text"

    def __init__(self, table: str, instance: str, dialect: SqlDialect) -> None:
        """`table` is already quoted."""
        self.table = table
        self.instance = string_literal(instance, dialect)

    def before(self) -> list[str]:
        """Return the statements that create the table and remove the instance's earlier rows."""
        columns = ", ".join(f"{name} {self.text_type}" for name in ("instance", *RESULT_COLUMNS))
        return [
            f"create table if not exists {self.table} ({columns})",
            "begin",
            f"delete from {self.table} where instance = {self.instance}",
        ]

    def conditional_delete(self) -> tuple[str, str] | None:
        """Return a query, and a statement that runs after `before` only if the query gives a row.

        This lets a first attempt store its rows in a table that does not allow DELETE.
        """
        return None

    def insert(self, rows: list[str]) -> str:
        """Return one INSERT. Each row is the literals for RESULT_COLUMNS, with commas between them."""
        values = ", ".join(f"({self.instance}, {row})" for row in rows)
        return f"insert into {self.table} (instance, {', '.join(RESULT_COLUMNS)}) values {values}"

    def after(self) -> list[str]:
        """Return the statements that follow the last INSERT."""
        return ["commit"]
