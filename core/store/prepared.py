"""Compiles the statements of the engine's tick only once."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Insert, Update


class Prepared:
    """A statement that skips SQLAlchemy's work for each call, which costs as much as the commit itself.

    Values go to the driver as they are, so they must be numbers, text or None.
    """

    def __init__(self, statement: Insert | Update) -> None:
        self._statement = statement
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
            to_parameters = itemgetter(*order) if order else dict
            self._compiled[dialect.name] = str(compiled), to_parameters
        text, arrange = self._compiled[dialect.name]
        with closing(connection.connection.cursor()) as cursor:
            cursor.executemany(text, [arrange(row) for row in rows])
            return cursor.rowcount
