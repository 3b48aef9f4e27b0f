"""Checks on a plain database, where a partition is the rows that have certain values."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from dawnline.core.connections.database import BusyError, DatabaseError, Session
from dawnline.core.connections.partitions import NUMBER, NUMBER_TYPE, day_of, moment_of, no_table, unfit
from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.connections.query_probes import only_query, sight_of_result, time_limit
from dawnline.core.connections.quoted_names import QUOTING_HINT, with_backtick_names
from dawnline.core.connections.statements import Syntax, split
from dawnline.core.connections.table_names import column_named, name_parts, spelling
from dawnline.core.project.sql_text import fill_sql
from dawnline.core.wording import count

_UNKNOWN_COLUMN = re.compile("no such column|Unknown column")
_MOST_LISTED = 10_000
_BUSY_PAUSE_SECONDS = 0.05
_LAST_TRY_SECONDS = 0.4  # with less left, a busy database would be reported as a slow query


class MissingTableError(DatabaseError):
    """The database's own word that a table does not exist."""


class MissingFileError(ProbeError):
    """An embedded database that nothing has written yet."""


@dataclass(frozen=True, slots=True)
class Dialect:
    """Where databases differ. `${table}` is a quoted name; `${schema}` and `${name}` are its parts."""

    type: str
    syntax: Syntax
    version: str  # a query for what answers
    columns: str  # a query for the name and type of each column
    checksum: Callable[[list[str]], str]  # a number for a row, from its quoted columns
    spellings: str | None = None  # where case matters, a query for the schemas and names that are alike
    quote: str = '"'  # around a name; a backtick where the database may read "name" as a string
    loosely_typed: bool = False  # a column may hold values of any type

    def quoted(self, *parts: str) -> str:
        return ".".join(self.quote + part.replace(self.quote, self.quote * 2) + self.quote for part in parts)

    def literal(self, value: str) -> str:
        return fill_sql("'${value}'", {"value": value}, self.type)


def existing_file(path: str, root: Path) -> Path:
    file = root / Path(path).expanduser()
    try:
        file.stat()
    except FileNotFoundError:
        raise MissingFileError(f"the database file {path} does not exist") from None
    except OSError as error:
        raise ProbeError(f"{path}: {error.strerror}") from error
    return file.absolute()


class _TableProber(ABC):
    def __init__(self, dialect: Dialect, seconds: float) -> None:
        self._dialect, self._seconds = dialect, seconds

    def look(self, target: Target) -> Sight:
        try:
            if target.sql is None:
                return self._read(lambda session: _look_at_rows(session, self._dialect, target))
            query = only_query(split(target.sql, self._dialect.syntax))
            return self._read(lambda session: _look_at_query(session, self._dialect, query))
        except MissingFileError as error:
            return Sight(False, str(error))

    def test(self) -> str:
        version = self._dialect.version
        return self._read(lambda session: Sight(True, str(session.run(version, keep=1).rows[0][0]))).detail

    def _read(self, action: Callable[[Session], Sight]) -> Sight:
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                with (
                    self._reader() as session,
                    time_limit(session, deadline - time.monotonic(), self._seconds),
                ):
                    return action(session)
            except BusyError as error:
                if time.monotonic() + _LAST_TRY_SECONDS > deadline:
                    raise ProbeError(f"still busy after {self._seconds:g}s: {error}") from error
                time.sleep(_BUSY_PAUSE_SECONDS)
            except DatabaseError as error:
                raise ProbeError(" ".join(str(error).split())) from error

    @abstractmethod
    def _reader(self) -> AbstractContextManager[Session]: ...


class FileProber(_TableProber):
    """`open_reader` gives a session that cannot write. It is closed after each probe, to let writers in."""

    def __init__(self, dialect: Dialect, open_reader: Callable[[], Session], seconds: float) -> None:
        super().__init__(dialect, seconds)
        self._open_reader = open_reader

    def close(self) -> None:
        pass

    def _reader(self) -> AbstractContextManager[Session]:
        return closing(self._open_reader())


class ServerProber(_TableProber):
    """`begin` starts the transaction of each probe, which cannot write and leaves no locks behind."""

    def __init__(self, dialect: Dialect, session: Session, begin: str, seconds: float) -> None:
        super().__init__(dialect, seconds)
        self._session, self._begin = session, begin

    def close(self) -> None:
        self._session.close()

    @contextmanager
    def _reader(self) -> Iterator[Session]:
        try:
            self._session.run(self._begin, keep=0)
            yield self._session
        finally:
            with suppress(DatabaseError):
                self._session.roll_back()


def _look_at_query(session: Session, dialect: Dialect, written: str) -> Sight:
    query = with_backtick_names(written, dialect.syntax) if dialect.quote == "`" else written
    try:
        return sight_of_result(session.run(query, keep=1))
    except DatabaseError as error:
        if query != written and _UNKNOWN_COLUMN.match(str(error)):
            raise DatabaseError(f"{error}; {QUOTING_HINT}") from error
        raise


def _look_at_rows(session: Session, dialect: Dialect, target: Target) -> Sight:
    def ask(query: str, parts: tuple[str, ...]) -> Sequence[Sequence[object]]:
        names = {"table": dialect.quoted(*parts), "schema": ("", *parts)[-2], "name": parts[-1]}
        return session.run(fill_sql(query, names, dialect.type), _MOST_LISTED).rows

    parts = name_parts(target.table or "")
    if dialect.spellings:
        known = [(*parts[:-2], *map(str, row))[-len(parts) :] for row in ask(dialect.spellings, parts)]
        parts = spelling(parts, known) or parts
    try:
        ask("select 1 from ${table} limit 0", parts)
    except MissingTableError as error:
        if not re.search(rf"(?<!\w){re.escape(parts[-1])}(?!\w)", str(error).split("\n")[0], re.IGNORECASE):
            raise  # it is a table behind a view
        return no_table(target)
    types = {str(name): str(kind).lower() for name, kind, *_ in ask(dialect.columns, parts)}
    conditions = []
    for written, value in target.partition.items():
        column = column_named(written, types)
        conditions.append(_condition(dialect, column, types[column], value))
    rows = f"from {dialect.quoted(*parts)} where {' and '.join(conditions) or '1 = 1'}"
    if not session.run(f"select 1 {rows} limit 1", keep=1).rows:
        return Sight(False, "no rows")
    if not target.watch:
        return Sight(True, "has rows")
    checksum = dialect.checksum([dialect.quoted(column) for column in types])
    counted, total = session.run(f"select count(*), sum({checksum}) {rows}", keep=1).rows[0]
    size = int(str(counted))
    return Sight(size > 0, count(size, "row"), f"{size}:{total}")


def _condition(dialect: Dialect, column: str, kind: str, value: str) -> str:
    """The column stands bare where it can, so that its index or the table's partitioning is used."""
    name, day = dialect.quoted(column), day_of(value)
    same = f"{name} = {dialect.literal(value)}"
    if NUMBER_TYPE.match(kind):
        if NUMBER.fullmatch(value):
            return f"{name} = {value}"
        typed, holds = day and f"{name} = {day:%Y%m%d}", "numbers"
    elif kind.startswith(("date", "timestamp")):
        moment = moment_of(value)
        if day:
            typed = f"{name} >= '{day}' and {name} < '{day + timedelta(days=1)}'"
        else:
            typed = moment and f"{name} = '{moment}'"
        holds = "dates"
    elif dialect.loosely_typed and NUMBER.fullmatch(value) and "text" not in kind and "char" not in kind:
        return f"({same} or {name} = {value})"
    else:
        return same
    if dialect.loosely_typed:
        return f"({same} or {typed})" if typed else same
    if not typed:  # MySQL would take any such text for 0
        raise unfit(column, holds, value)
    return typed
