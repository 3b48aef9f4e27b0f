"""Defines the state database and its two kinds of transaction."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from functools import cache
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Engine,
    Select,
    Table,
    any_,
    bindparam,
    func,
    select,
)
from sqlalchemy.exc import DBAPIError

from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.store import lease
from dawnline.core.store.migrations import FORMATS, upgrade

T = TypeVar("T")

BUSY_SECONDS = 30  # how long a writer waits for the write lock
_BATCH_SIZE = 5000


class StateGoneError(UnreachableError):
    """The database that was opened is no longer at its path."""


class OutageError(UnreachableError):
    """The database's server does not answer. It may be back soon."""


class Database(ABC):
    """The part of the store that differs between SQLite and PostgreSQL."""

    is_shared: ClassVar[bool]  # whether several machines can use it

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self.name = name

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """Begin a transaction that sees one consistent state, and blocks no writer."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """Wait for the write lock and begin a transaction. It is on disk when the block ends."""

    def can_run_engine(self) -> bool:
        """Return whether this database user has the rights that an engine needs."""
        return True

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _format(self) -> str | None:
        """Return the stored format, or None if the tables have not been created."""

    def _migrated(self) -> Self:
        """Migrate to the newest format. Refuse a database from a later release. Close on any failure."""
        try:
            stored = self._format()
            if stored is not None and stored not in FORMATS:
                raise RefusedError(f"{self.name} was written by a newer Dawnline (format {stored}): upgrade")
            if stored != FORMATS[-1]:
                with self.write() as connection:
                    if stored is not None:
                        lease.refuse_older_engine(connection)
                    upgrade(connection)
        except BaseException:
            self.close()
            raise
        return self


def driver_error(error: BaseException) -> BaseException:
    """Return the driver's own error. SQLAlchemy wraps it, except in prepared statements."""
    return error.orig if isinstance(error, DBAPIError) and error.orig else error


def is_database_trouble(connection: Connection, error: BaseException) -> bool:
    """Return whether the database itself has failed, and not only one statement."""
    driver = connection.dialect.loaded_dbapi
    return connection.invalidated or isinstance(driver_error(error), driver.OperationalError)


@cache
def is_among(dialect: str, column: Column[int]) -> ColumnElement[bool]:
    """Return the condition that the column has a value of the list in the parameter `among`.

    The database gets the list as one value, so the statement's text stays the same, and is parsed only once.
    """
    if dialect == "sqlite":
        listed = func.json_each(bindparam("among", type_=JSON)).table_valued("value")
        return column.in_(select(listed.c.value))
    return column == any_(bindparam("among", type_=ARRAY(BigInteger)))


def is_in_correlated(
    connection: Connection, column: ColumnElement[Any], subquery: Select[Any]
) -> ColumnElement[bool]:
    """Return the join condition `column IN (subquery)`, where the subquery depends on the other table.

    With a plain IN, PostgreSQL would run the subquery for each pair of rows. With an array, it uses an index.
    """
    if connection.dialect.name == "sqlite":
        return column.in_(subquery)
    return column == any_(func.array(subquery.scalar_subquery()))


def rows_where_in(
    connection: Connection, query: Select[Any], column: Column[int], values: Iterable[int]
) -> Iterator[Sequence[Any]]:
    """Yield the query's rows whose column has one of the values."""
    query = query.where(is_among(connection.dialect.name, column))
    for batch in batches(values):
        yield from connection.execute(query, {"among": batch}).all()


def insert_rows(
    connection: Connection, table: Table, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Insert many rows in the database's quickest way. The values go to the driver as they are."""
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(map(quote, columns))})"
    cursor: Any = connection.connection.cursor()
    with closing(cursor):
        if connection.dialect.name == "sqlite":
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
            return
        for batch in batches(rows):  # The connection must not look silent while many rows are computed.
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in batch:
                    copy.write_row(row)


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Split values into lists that are short enough for SQL's IN."""
    iterator = iter(items)
    while batch := list(islice(iterator, _BATCH_SIZE)):
        yield batch
