"""Runs table checks and query checks on SQL databases.

In these databases, a check's partition is a filter on rows. For example, the partition `dt=2025-03-10` is
ready when the table has a row with that value in the column `dt`.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from dawnline.core.common.wording import count
from dawnline.core.connectors.shared.database_files import MissingFileError
from dawnline.core.connectors.shared.partitions import (
    NUMBER,
    NUMBER_TYPE,
    parse_day,
    parse_timestamp,
    result_for_missing_table,
    wrong_type_error,
)
from dawnline.core.connectors.shared.query_probes import (
    WRITE_WORDS,
    reading_query,
    result_for_query,
    single_query,
    time_limit,
)
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.interfaces.session import BusyError, DatabaseError, MissingTableError, Session
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.parameters import fill_sql, string_literal
from dawnline.core.sql.quoted_names import QUOTING_HINT, with_backtick_names
from dawnline.core.sql.splitting import split
from dawnline.core.sql.table_names import column_named, find_known_name, name_parts

Returned = TypeVar("Returned")

_UNKNOWN_COLUMN = re.compile("no such column|Unknown column")
_MAX_METADATA_ROWS = 10_000
_BUSY_PAUSE_SECONDS = 0.05
_MIN_RETRY_SECONDS = 0.4  # A retry with less time left would report a busy database as a slow query.


@dataclass(frozen=True, slots=True)
class TableProbeSql:
    """Holds the SQL that differs between databases.

    In a query, `${table}` is the table's quoted name. `${schema}` and `${name}` are its parts.
    """

    dialect: SqlDialect
    version: str  # This query gives the database's name and version.
    checksum: Callable[[list[str]], str]  # Given the quoted columns, it returns SQL for a row's checksum.
    total: str = "sum({})"  # This aggregate combines the checksums of the rows.
    columns: str = ""  # This query gives the name and the type of each column. A warehouse needs none.
    # This query gives the schema and the name of each table whose name matches when case is ignored.
    # Only a database with case-sensitive names needs it.
    spellings: str | None = None
    loosely_typed: bool = False  # A column may hold values of any type.
    # Given a column's type in lower case, and a day or a time in ISO form, it returns SQL for that value.
    time_literal: Callable[[str, str], str] = lambda column_type, text: f"'{text}'"


class TableProber(ABC):
    """Probes tables and queries. A subclass provides the session for each probe."""

    def __init__(self, sql: TableProbeSql, seconds: float) -> None:
        self._sql = sql
        self._seconds = seconds

    def probe(self, target: ProbeTarget) -> ProbeResult:
        try:
            if target.sql is None:
                return self._run_with_retries(lambda session: self._probe_table(session, target))
            query = self._checked_query(target.sql)
            return self._run_with_retries(lambda session: _probe_query(session, self._sql.dialect, query))
        except MissingFileError as error:
            return ProbeResult(False, str(error))

    def test(self) -> str:
        return self._run_with_retries(lambda session: str(session.run(self._sql.version, keep=1).rows[0][0]))

    def _checked_query(self, sql: str) -> str:
        return single_query(split(sql, self._sql.dialect))

    def _probe_table(self, session: Session, target: ProbeTarget) -> ProbeResult:
        described = self._describe(session, name_parts(target.table or "", self._sql.dialect))
        if described is None:
            return result_for_missing_table(target)
        table, columns = described
        types = {name: column_type.lower() for name, column_type in columns}
        return probe_rows(session, self._sql, target, table, types)

    def _describe(
        self, session: Session, parts: tuple[str, ...]
    ) -> tuple[tuple[str, ...], list[tuple[str, str]]] | None:
        """Return the table's real name, and each column's name and type. Return None if it does not exist."""
        table = _find_table(session, self._sql, parts)
        if table is None:
            return None
        columns = _query_metadata(session, self._sql.dialect, self._sql.columns, table)
        return table, [(str(name), str(column_type)) for name, column_type, *_ in columns]

    def _run_with_retries(self, action: Callable[[Session], Returned]) -> Returned:
        """Run the action within the time limit, and try again while the database is busy."""
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                with (
                    self._read_only_session() as session,
                    time_limit(session, deadline - time.monotonic(), self._seconds),
                ):
                    return action(session)
            except BusyError as error:
                if time.monotonic() + _MIN_RETRY_SECONDS > deadline:
                    raise ProbeError(f"still busy after {self._seconds:g}s: {error}") from error
                time.sleep(_BUSY_PAUSE_SECONDS)
            except DatabaseError as error:
                raise ProbeError(" ".join(str(error).split())) from error

    @abstractmethod
    def _read_only_session(self) -> AbstractContextManager[Session]: ...


class FileProber(TableProber):
    """Probes a database file. It closes the file after each probe, so that writers can open it."""

    def __init__(self, sql: TableProbeSql, open_reader: Callable[[], Session], seconds: float) -> None:
        """`open_reader` returns a session that cannot write."""
        super().__init__(sql, seconds)
        self._open_reader = open_reader

    def close(self) -> None:
        pass

    def _read_only_session(self) -> AbstractContextManager[Session]:
        return closing(self._open_reader())


class ServerProber(TableProber):
    """Probes a database server. Each probe has its own transaction, so it leaves no locks behind."""

    def __init__(self, sql: TableProbeSql, session: Session, begin: str | None, seconds: float) -> None:
        """`begin` is the SQL that starts a transaction that cannot write, if the server has such."""
        super().__init__(sql, seconds)
        self._session = session
        self._begin = begin

    def close(self) -> None:
        self._session.close()

    def _checked_query(self, sql: str) -> str:
        if self._begin is None:
            return reading_query(sql, self._sql.dialect, WRITE_WORDS)
        return super()._checked_query(sql)

    @contextmanager
    def _read_only_session(self) -> Iterator[Session]:
        try:
            if self._begin:
                self._session.run(self._begin, keep=0)
            yield self._session
        finally:
            with suppress(DatabaseError):
                self._session.roll_back()


def _probe_query(session: Session, dialect: SqlDialect, written: str) -> ProbeResult:
    query = with_backtick_names(written, dialect)  # A misspelt "name" must not be read as a string.
    try:
        return result_for_query(session.run(query, keep=1))
    except DatabaseError as error:
        if query != written and _UNKNOWN_COLUMN.match(str(error)):
            raise DatabaseError(f"{error}; {QUOTING_HINT}") from error
        raise


def probe_rows(
    session: Session, sql: TableProbeSql, target: ProbeTarget, table: tuple[str, ...], types: dict[str, str]
) -> ProbeResult:
    """Test whether the table has a row with the target's partition values."""
    quote_name = sql.dialect.quote_name
    conditions = []
    for written, value in target.partition.items():
        column = column_named(written, types)
        conditions.append(_condition(sql, column, types[column], value))
    from_where = f"from {quote_name(*table)} where {' and '.join(conditions) or '1 = 1'}"
    if not session.run(f"select 1 {from_where} limit 1", keep=1).rows:
        return ProbeResult(False, "no rows")
    if not target.watch:
        return ProbeResult(True, "has rows")
    total = sql.total.format(sql.checksum([quote_name(column) for column in types]))
    count_value, checksum_sum = session.run(f"select count(*), {total} {from_where}", keep=1).rows[0]
    row_count = int(str(count_value))
    return ProbeResult(row_count > 0, count(row_count, "row"), f"{row_count}:{checksum_sum}")


def _find_table(session: Session, sql: TableProbeSql, parts: tuple[str, ...]) -> tuple[str, ...] | None:
    """Return the parts of the table's name as the database spells them, or None if it does not exist."""
    if sql.spellings:
        rows = _query_metadata(session, sql.dialect, sql.spellings, parts)
        full_names = [(*parts[:-2], *map(str, row)) for row in rows]
        parts = find_known_name(parts, [name[-len(parts) :] for name in full_names]) or parts
    try:
        _query_metadata(session, sql.dialect, "select 1 from ${table} limit 0", parts)
    except MissingTableError as error:
        if not names_table(error, parts):
            raise
        return None
    return parts


def names_table(error: MissingTableError, parts: tuple[str, ...]) -> bool:
    """Return whether the error is about this table. If not, this is a view that reads a missing table."""
    first_line = str(error).split("\n")[0]
    name_as_whole_word = rf"(?<!\w){re.escape(parts[-1])}(?!\w)"
    return bool(re.search(name_as_whole_word, first_line, re.IGNORECASE))


def _query_metadata(
    session: Session, dialect: SqlDialect, query: str, table: tuple[str, ...]
) -> Sequence[Sequence[object]]:
    """Fill the table's name into the query, and return the query's rows."""
    schema = table[-2] if len(table) > 1 else ""
    names = {"table": dialect.quote_name(*table), "schema": schema, "name": table[-1]}
    return session.run(fill_sql(query, names, dialect), _MAX_METADATA_ROWS).rows


def _condition(sql: TableProbeSql, column: str, column_type: str, value: str) -> str:
    """Return SQL that tests whether the column has the value. For a timestamp, a day matches the whole day.

    The SQL has no cast, so that the database can use an index or a partition.
    """
    name = sql.dialect.quote_name(column)
    text_test = f"{name} = {string_literal(value, sql.dialect)}"
    day = parse_day(value)
    typed_test = None
    if NUMBER_TYPE.match(column_type):
        expected = "numbers"
        if NUMBER.fullmatch(value):
            return f"{name} = {value}"
        if day:
            typed_test = f"{name} = {day:%Y%m%d}"
    elif column_type.startswith(("date", "timestamp")):
        expected = "dates"
        if day:
            start = sql.time_literal(column_type, str(day))
            end = sql.time_literal(column_type, str(day + timedelta(days=1)))
            typed_test = f"{name} >= {start} and {name} < {end}"
        elif timestamp := parse_timestamp(value):
            typed_test = f"{name} = {sql.time_literal(column_type, str(timestamp))}"
    else:
        is_text = "text" in column_type or "char" in column_type
        if sql.loosely_typed and NUMBER.fullmatch(value) and not is_text:
            return f"({text_test} or {name} = {value})"
        return text_test
    if sql.loosely_typed:
        return f"({text_test} or {typed_test})" if typed_test else text_test
    if not typed_test:  # Do not fall back to the text, because MySQL would read it as 0.
        raise wrong_type_error(column, expected, value)
    return typed_test
