"""Defines the base class of sessions on a warehouse, where a query keeps running until it is cancelled."""

import json
import os
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, field
from itertools import islice
from typing import Any, ClassVar

from dawnline.core.connectors.shared.database_servers import wait_for_end_of_session
from dawnline.core.interfaces.session import (
    DatabaseError,
    NoAnswerError,
    Notify,
    StatementResult,
    ignore_notice,
)
from dawnline.core.interfaces.sql_dialect import SqlDialect

_REPEAT_CANCEL_SECONDS = 0.5
_ARRIVAL_SECONDS = 0.5  # A statement that was just sent may take this long to appear on the server.

ColumnTypes = list[tuple[str, str]]  # the name of each column, and its type as the server spells it


@dataclass(frozen=True, slots=True)
class SessionOptions:
    """Says what a session is for. The defaults are those of a SQL task."""

    read_only: bool = False  # It is for a check or a comparison. Let the server refuse writes, if it can.
    seconds: float | None = None  # the time limit of a check, for connecting and for each query


TASK_OPTIONS = SessionOptions()


@dataclass(slots=True)
class ServerQuery:
    """Identifies one statement on the server, also to another process. It holds no secret."""

    token: str = field(default_factory=lambda: f"dawnline-{uuid.uuid4().hex}")  # known before it is sent
    server_id: str = ""  # the server's own id, as soon as that is known
    details: str = ""  # anything else that is needed to cancel it, such as a region

    @classmethod
    def of(cls, handle: str) -> "ServerQuery":
        return cls(*json.loads(handle))


@dataclass(slots=True)
class QueryOutput:
    """Holds what a statement returns. The statement has ended when `batches` is exhausted."""

    columns: tuple[str, ...] = ()  # This is empty if the statement is not a query.
    batches: Iterable[Any] = ()  # Each is a list of rows, or an Arrow batch or table.
    changed: int | None = None  # the number of rows written; it may be set while `batches` is read


@dataclass(frozen=True, slots=True)
class StatementRequest:
    """Holds one statement to send."""

    text: str
    query: ServerQuery
    # Only this many rows are wanted. None means that a comparison wants all the rows, with exact values.
    keep: int | None
    notify: Notify


def query_tag() -> str:
    """Return the text that labels this process's queries on the server. It may hold outside data."""
    return os.environ.get("DAWNLINE_INSTANCE") or "dawnline"


class WarehouseSession(ABC):
    """Runs one statement at a time. A subclass says how to send it, cancel it and ask whether it runs."""

    query_noun: ClassVar[str]  # what the log calls a query, such as "Trino query"
    dialect: ClassVar[SqlDialect]
    driver_errors: ClassVar[tuple[type[Exception], ...]]  # what `_translate_error` is given

    def __init__(self) -> None:
        """Call this when `_new_query` can work."""
        self._query = self._new_query()  # the running statement, or else the next one
        self._is_active = False
        self._is_unconfirmed = False
        self._interrupted = threading.Event()
        self._next_cancel_at = 0.0

    @abstractmethod
    def _execute(self, request: StatementRequest) -> QueryOutput:
        """Send the statement exactly once. Call `_report_id` as soon as the server's id is known."""

    @abstractmethod
    def _cancel(self, query: ServerQuery) -> None:
        """Ask the server to stop the query. A query that has ended, or never arrived, is not an error.

        This and `_is_running` must work from another thread, in another process, and after `close`.
        """

    @abstractmethod
    def _is_running(self, query: ServerQuery) -> bool:
        """Return whether the server has the query queued or running."""

    @abstractmethod
    def _translate_error(self, error: Exception) -> DatabaseError:
        """Return NoAnswerError unless the statement has surely ended, or surely never started."""

    @abstractmethod
    def describe_query(self, sql: str) -> ColumnTypes:
        """Return the columns of a query's result, without reading any rows."""

    @abstractmethod
    def close(self) -> None: ...

    def describe_table(self, parts: tuple[str, ...]) -> tuple[tuple[str, ...], ColumnTypes]:
        """Return a table's name as the server spells it, and its columns. Raise MissingTableError."""
        return parts, self.describe_query(f"select * from {self.dialect.quote_name(*parts)}")

    def roll_back(self) -> bool:
        return False

    @property
    def label(self) -> str:
        return f"{self.query_noun} {self._query.server_id or self._query.token}"

    @property
    def handle(self) -> str:
        return json.dumps(astuple(self._query))

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        rows: list[Sequence[object]] = []
        with self.stream(statement, keep, notify) as output:
            for batch in output.batches:
                rows += _first_rows(batch, keep - len(rows))
        return StatementResult(output.columns, rows, output.changed)

    @contextmanager
    def stream(self, statement: str, keep: int | None, notify: Notify) -> Iterator[QueryOutput]:
        """Run a statement, all of whose batches the caller must read. If the caller raises, cancel it."""
        self.confirm_end()
        self._interrupted.clear()
        self._next_cancel_at = 0.0
        self._is_active = True
        self._is_unconfirmed = True
        try:
            with self._as_database_errors():
                output = self._execute(StatementRequest(statement, self._query, keep, notify))
            output.batches = self._with_database_errors(output.batches)
            yield output
            if self._interrupted.is_set():  # After a cancel, a driver may end the rows early with no error.
                raise DatabaseError("the statement was cancelled, or had just ended")
        except BaseException as error:
            has_answer = isinstance(error, DatabaseError) and not isinstance(error, NoAnswerError)
            if has_answer and not self._interrupted.is_set():
                self._prepare_next_query()
            elif self._interrupted.is_set() or not isinstance(error, NoAnswerError):
                self._stop_or_raise_no_answer()
            raise
        else:
            self._prepare_next_query()
        finally:
            self._is_active = False

    def interrupt(self) -> None:
        query = self._query
        if not self._is_active:
            return
        self._interrupted.set()
        if time.monotonic() >= self._next_cancel_at:
            self._next_cancel_at = time.monotonic() + _REPEAT_CANCEL_SECONDS
            with self._as_database_errors():
                self._cancel(query)

    def terminate(self) -> None:
        self.interrupt()

    def confirm_end(self) -> None:
        """Cancel the last statement unless its end is known, and wait until the server shows its end."""
        if self._is_unconfirmed:
            self._stop(self._query)
            self._prepare_next_query()

    def cancel_unconfirmed(self) -> None:
        """Try once to cancel the last statement, unless its end is known. This neither waits nor raises."""
        if self._is_unconfirmed:
            with suppress(DatabaseError), self._as_database_errors():
                self._cancel(self._query)

    def cancel_handle(self, handle: str) -> None:
        """Cancel the statement of another process's session, and wait until the server shows its end."""
        self._stop(ServerQuery.of(handle))

    def _new_query(self) -> ServerQuery:
        """Return the identity of the next statement. It must not raise."""
        return ServerQuery()

    def _report_id(self, request: StatementRequest, server_id: str) -> None:
        """Log the server's id of the statement, and let the caller store it."""
        request.query.server_id = server_id
        request.notify(self.label)
        if self._interrupted.is_set():  # An earlier cancel may have come before the statement.
            with suppress(DatabaseError, *self.driver_errors):
                self._cancel(request.query)

    def _prepare_next_query(self) -> None:
        self._is_unconfirmed = False
        self._query = self._new_query()

    def _stop_or_raise_no_answer(self) -> None:
        try:
            self.confirm_end()
        except DatabaseError as error:
            raise NoAnswerError(f"{self.label} may still be running: {error}") from error

    def _stop(self, query: ServerQuery) -> None:
        """Cancel the query until the server no longer runs it. Raise DatabaseError if that takes too long."""

        def cancel_and_ask() -> bool:
            refusal = None
            try:
                with self._as_database_errors():
                    self._cancel(query)
            except DatabaseError as error:  # Some servers refuse to cancel a query that has ended.
                refusal = error
            with self._as_database_errors():
                is_running = self._is_running(query)
            if is_running and refusal:
                raise refusal
            return is_running

        if not query.server_id:
            with suppress(DatabaseError):
                cancel_and_ask()
            time.sleep(_ARRIVAL_SECONDS)
        wait_for_end_of_session(cancel_and_ask, "query")

    def _with_database_errors(self, batches: Iterable[Any]) -> Iterator[Any]:
        with self._as_database_errors():
            yield from batches

    @contextmanager
    def _as_database_errors(self) -> Iterator[None]:
        try:
            yield
        except self.driver_errors as error:
            raise self._translate_error(error) from error


def _first_rows(batch: Any, limit: int) -> Iterable[Sequence[object]]:
    if hasattr(batch, "num_rows"):  # It is Arrow.
        return zip(*(column.to_pylist() for column in batch.slice(0, limit).columns), strict=True)
    return islice(batch, limit)
