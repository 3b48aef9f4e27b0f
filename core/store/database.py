"""The state database, and its two kinds of transaction."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar

from sqlalchemy import Column, Connection, Engine, Select, bindparam
from sqlalchemy.exc import DBAPIError

from dawnline.core.errors import RefusedError, UnreachableError
from dawnline.core.store import lease
from dawnline.core.store.migrations import FORMATS, upgrade

T = TypeVar("T")

BUSY_SECONDS = 30  # how long a writer waits for its turn


class StateGoneError(UnreachableError):
    """The database that was opened is no longer at its path."""


class OutageError(UnreachableError):
    """The database's server does not answer, and may well be back soon."""


class Database(ABC):
    is_shared: ClassVar[bool]  # between machines

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self.name = engine, name

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view, which holds up no writer."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """Waits its turn among writers, and is on disk when the block ends."""

    def lets_us_lead(self) -> bool:
        """Whether we have the rights that an engine needs."""
        return True

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _format(self) -> str | None:
        """None if its tables are yet to be created."""

    def _migrated(self) -> Self:
        """One from a later release is refused untouched. On any failure it is closed."""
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
    """Prepared statements raise the driver's own errors, which SQLAlchemy otherwise wraps."""
    return error.orig if isinstance(error, DBAPIError) and error.orig else error


def is_database_trouble(connection: Connection, error: BaseException) -> bool:
    """As against a fault in what was asked of it."""
    driver = connection.dialect.loaded_dbapi
    return connection.invalidated or isinstance(driver_error(error), driver.OperationalError)


def rows_among(
    connection: Connection, query: Select[Any], column: Column[int], values: Iterable[int]
) -> Iterator[Sequence[Any]]:
    """As a parameter, a long list is spared the look that SQLAlchemy takes at each literal value."""
    query = query.where(column.in_(bindparam("among", expanding=True)))
    for batch in batches(values):
        yield from connection.execute(query, {"among": batch}).all()


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Split values for an IN list, which databases limit."""
    iterator = iter(items)
    while batch := list(islice(iterator, 5000)):
        yield batch
