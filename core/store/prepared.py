"""Compiles a SQL statement once and reuses it. The engine does this for the statements of every tick."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Insert, Update


class PreparedStatement:
    """A statement that goes straight to the driver. SQLAlchemy's work per call costs as much as a commit.

    Values go to the driver as they are, so they must be numbers, text or None.
    """

    def __init__(self, statement: Insert | Update) -> None:
        self._statement = statement
        # For each dialect: the SQL text, and a function that turns a row into the driver's parameters.
        self._compiled: dict[str, tuple[str, Callable[[Any], Any]]] = {}

    def run(self, connection: Connection, rows: Sequence[Mapping[str, object]]) -> int:
        """Run the statement once for each row of values. Return how many stored rows it changed."""
        if not rows:
            return 0
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            compiled = self._statement.compile(dialect=dialect)
            # SQLite's driver takes values by position, and PostgreSQL's takes them by name.
            order = compiled.positiontup
            self._compiled[dialect.name] = (str(compiled), itemgetter(*order) if order else dict)
        text, to_parameters = self._compiled[dialect.name]
        with closing(connection.connection.cursor()) as cursor:
            if len(rows) == 1:  # For several rows, psycopg opens a pipeline, which costs a round trip more.
                cursor.execute(text, to_parameters(rows[0]))
            else:
                cursor.executemany(text, [to_parameters(row) for row in rows])
            return cursor.rowcount
