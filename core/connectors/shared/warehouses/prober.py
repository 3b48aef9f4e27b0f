"""Runs table checks and query checks on a warehouse, which has no read-only transactions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar

from dawnline.core.connectors.shared.query_probes import WRITE_WORDS, reading_query
from dawnline.core.connectors.shared.table_probes import TableProber, TableProbeSql, names_table
from dawnline.core.connectors.shared.warehouses.session import ColumnTypes, SessionOptions, WarehouseSession
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, Session


class WarehouseProber(TableProber):
    """Keeps one session for all its probes, and opens a new one after an error."""

    write_words: ClassVar[tuple[str, ...]] = WRITE_WORDS

    def __init__(
        self, sql: TableProbeSql, connect: Callable[[SessionOptions], WarehouseSession], seconds: float
    ) -> None:
        super().__init__(sql, seconds)
        self._connect = connect
        self._session: WarehouseSession | None = None

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.cancel_unconfirmed()
            with suppress(DatabaseError):
                session.close()

    def _checked_query(self, sql: str) -> str:
        return reading_query(sql, self._sql.dialect, self.write_words)

    def _describe(
        self, session: Session, parts: tuple[str, ...]
    ) -> tuple[tuple[str, ...], ColumnTypes] | None:
        assert isinstance(session, WarehouseSession)
        try:
            return session.describe_table(parts)
        except MissingTableError as error:
            if not names_table(error, parts):
                raise
            return None

    @contextmanager
    def _read_only_session(self) -> Iterator[Session]:
        if self._session is None:
            self._session = self._connect(SessionOptions(read_only=True, seconds=self._seconds))
        try:
            yield self._session
        except Exception:
            self.close()  # Its login may have expired, or its link may be broken.
            raise
