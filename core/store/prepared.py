"""Statements of the engine's tick, compiled once."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Insert, Update


class Prepared:
    """Skips what SQLAlchemy does per call, which costs as much as the commit itself.

    Values go to the driver as they are, so they must be numbers, text or None.
    """

    def __init__(self, statement: Insert | Update) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, Callable[[Any], Any]]] = {}

    def run(self, connection: Connection, rows: Sequence[Mapping[str, object]]) -> int:
        if not rows:
            return 0
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            compiled = self._statement.compile(dialect=dialect)
            order = compiled.positiontup
            self._compiled[dialect.name] = str(compiled), itemgetter(*order) if order else dict
        text, arrange = self._compiled[dialect.name]
        with closing(connection.connection.cursor()) as cursor:
            cursor.executemany(text, [arrange(row) for row in rows])
            return cursor.rowcount
