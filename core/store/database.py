"""Defines the state database and its two kinds of transaction."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar

from sqlalchemy import Column, Connection, Engine, Select, bindparam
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


def rows_where_in(
    connection: Connection, query: Select[Any], column: Column[int], values: Iterable[int]
) -> Iterator[Sequence[Any]]:
    """Yield the query's rows whose column has one of the values.

    The list is passed as one parameter, because SQLAlchemy would examine each literal value.
    """
    query = query.where(column.in_(bindparam("among", expanding=True)))
    for batch in batches(values):
        yield from connection.execute(query, {"among": batch}).all()


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Split values into lists that are short enough for SQL's IN."""
    iterator = iter(items)
    while batch := list(islice(iterator, _BATCH_SIZE)):
        yield batch
