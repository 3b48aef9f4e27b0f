"""Writes the differing rows to a user's table, in place of those from the instance's earlier attempts."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from dawnline.core.interfaces.session import (
    BusyError,
    DatabaseError,
    NoAnswerError,
    RecoverableSession,
    Session,
    StatementResult,
)
from dawnline.core.sql.parameters import string_literal
from dawnline.core.sql.table_names import name_parts
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.differences import Difference, Differences, DifferingRow
from dawnline.core.tasks.compare.progress import CompareProgress
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.tasks.compare.sides.side import Origin, Side

_STATEMENT_LENGTH = 400_000  # An INSERT has about this many characters. Some databases take only 2 MB.


class ResultTableWriter:
    """Stores the differing rows of one instance on the connection that `rows.store` names."""

    def __init__(self, origin: Origin, work: CompareWork, record_query: Callable[[str | None], None]) -> None:
        """`record_query` is like that of a Side."""
        assert origin.connector
        self._origin = origin
        self._record_query = record_query
        self._connector = origin.connector
        self._session: Session | None = None
        default_name = "data_comparison_" + re.sub(r"\W", "_", work.node).lower()
        name = origin.table or default_name
        table = origin.dialect.quote_name(*name_parts(name, origin.dialect))
        side_class = self._connector.compare_side_class() if self._connector.can_compare else Side
        self._sql = side_class.result_table_sql(table, work.instance, origin.dialect)

    def store(self, differences: Differences, progress: CompareProgress) -> None:
        try:
            self._session = self._connector.open_session(self._origin.settings, self._origin.root)
            is_unanswered = False
            try:
                for statement in self._statements(differences):
                    progress.raise_if_stopped()
                    progress.add_rows("stored", self._run(statement).changed or 0)
            except NoAnswerError:
                is_unanswered = True
                raise
            finally:
                self._close(self._session, is_unanswered)
        except BusyError:
            raise
        except DatabaseError as error:
            raise CompareError(f"cannot store the differences in {self._sql.table}: {error}") from error

    def interrupt(self) -> None:
        if self._session:
            self._session.interrupt()

    def _run(self, statement: str) -> StatementResult:
        assert self._session
        self._record_handle()
        return self._session.run(statement, keep=1, notify=lambda notice: self._record_handle())

    def _record_handle(self) -> None:
        if isinstance(self._session, RecoverableSession):
            self._record_query(self._session.handle)

    def _close(self, session: Session, is_unanswered: bool) -> None:
        session.close()
        if isinstance(session, RecoverableSession):
            with suppress(DatabaseError):  # The handle then stays in the record, for a recovery process.
                if is_unanswered:
                    session.confirm_end()
                self._record_query(None)

    def _statements(self, differences: Differences) -> Iterator[str]:
        yield from self._sql.before()
        if conditional := self._sql.conditional_delete():
            query, delete = conditional
            if self._run(query).rows:
                yield delete
        rows: list[str] = []
        length = 0
        for row in differences.all_rows():
            rows.append(", ".join(map(self._literal, _cells(row, differences))))
            length += len(rows[-1]) + len(self._sql.instance)
            if length > _STATEMENT_LENGTH:
                yield self._sql.insert(rows)
                rows = []
                length = 0
        if rows:
            yield self._sql.insert(rows)
        yield from self._sql.after()

    def _literal(self, text: str | None) -> str:
        return "null" if text is None else string_literal(text, self._origin.dialect)


def _cells(row: DifferingRow, differences: Differences) -> tuple[str | None, ...]:
    """Return the row's values in the order of RESULT_COLUMNS."""
    rows = differences.rows
    return (
        row.difference,
        _json_object(rows.key, row.key),
        json.dumps(row.changed, ensure_ascii=False),
        None if row.difference is Difference.ONLY_TARGET else _json_object(rows.columns, row.source),
        None if row.difference is Difference.ONLY_SOURCE else _json_object(rows.columns, row.target),
    )


def _json_object(names: Sequence[str], values: Sequence[str | None]) -> str:
    return json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)
