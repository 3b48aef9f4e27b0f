"""Runs statements on Snowflake. Each is submitted and then polled, so its id is known while it runs."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from snowflake.connector import IntegrityError, ProgrammingError, SnowflakeConnection
from snowflake.connector.cursor import SnowflakeCursor

from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS, CONNECT_SECONDS
from dawnline.core.connectors.shared.warehouses.session import (
    TASK_OPTIONS,
    ColumnTypes,
    QueryOutput,
    ServerQuery,
    SessionOptions,
    StatementRequest,
    WarehouseSession,
)
from dawnline.core.connectors.snowflake.connector import SnowflakeSettings
from dawnline.core.connectors.snowflake.dialect import DIALECT
from dawnline.core.connectors.snowflake.login import DRIVER_ERRORS, cause_of, log_in
from dawnline.core.connectors.snowflake.results import output_of, type_name
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, NoAnswerError
from dawnline.core.sql.lexer import scan_code
from dawnline.core.sql.parameters import string_literal

# Every other status counts as running. That includes ABORTING, which the driver counts as ended.
_END_STATUSES = ("SUCCESS", "FAILED_WITH_ERROR", "FAILED_WITH_INCIDENT", "ABORTED")
_UNFINISHED_IN_SESSION = """select count(*)
from table(snowflake.information_schema.query_history_by_session(session_id => {}))
where upper(execution_status) not in {}"""
_MISSING_OBJECT = 2003
_ERROR_LINE = re.compile(r"error line (\d+) at position")
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1
_UNKNOWN_QUERY_SECONDS = 120  # The server may need a moment before it has a status for a new query.


class SnowflakeSession(WarehouseSession):
    """Holds one session on the server. The `details` of each query are that session's id, if it has one."""

    query_noun = "Snowflake query"
    dialect = DIALECT
    driver_errors = DRIVER_ERRORS

    def __init__(self, settings: SnowflakeSettings, root: Path, options: SessionOptions) -> None:
        self._settings = settings
        self._root = root
        self._connection = log_in(settings, root, options)
        self._session_id = str(self._connection.session_id or "")
        self._has_begun_transaction = False
        self._has_set_autocommit = False
        super().__init__()

    @property
    def label(self) -> str:
        if self._query.server_id:
            return super().label
        return f"Snowflake session {self._session_id or 'without an id'}"

    def describe_query(self, sql: str) -> ColumnTypes:
        with self._as_database_errors():
            return [(column.name, type_name(column)) for column in self._connection.cursor().describe(sql)]

    def roll_back(self) -> bool:
        if not (self._has_begun_transaction or self._has_set_autocommit):
            return False
        # Only the server knows, because a statement such as CREATE TABLE also commits.
        if self.run("select current_transaction()", keep=1).rows[0][0] is None:
            return False
        self.run("rollback", keep=0)
        return True

    def cancel_handle(self, handle: str) -> None:
        """Also end the dead process's session. An open transaction there would keep its locks."""
        super().cancel_handle(handle)
        if session_id := ServerQuery.of(handle).details:
            with suppress(*DRIVER_ERRORS):
                _value(self._connection, f"select system$abort_session({int(session_id)})")

    def close(self) -> None:
        self._connection.close(retry=False)  # The server then rolls back an open transaction.

    def _new_query(self) -> ServerQuery:
        return ServerQuery(details=self._session_id)

    def _execute(self, request: StatementRequest) -> QueryOutput:
        text = request.text
        first_word = next((text[token.start : token.end].lower() for token in scan_code(text, DIALECT)), "")
        self._note_transaction(first_word, text)
        cursor = self._connection.cursor()
        try:
            if first_word in ("put", "get"):  # The driver moves the files, so there is nothing to poll.
                cursor.execute(text, _no_retry=True)
                self._report_id(request, str(cursor.sfqid))
                return output_of(cursor, request, first_word)
            # This is `execute_async`, except that `close` always ends the session.
            reply: Any = cursor.execute(text, _no_results=True, _no_retry=True)
        except ProgrammingError as error:
            if error.sfqid:
                self._report_id(request, error.sfqid)
            raise
        self._report_id(request, reply["queryId"])
        if "rowtype" in reply:  # The server has answered with the result at once.
            cursor._init_result_and_meta(reply)
        else:
            self._wait_for_result(cursor, reply["queryId"])
        return output_of(cursor, request, first_word)

    def _note_transaction(self, first_word: str, text: str) -> None:
        if first_word in ("begin", "start", "declare", "execute"):
            self._has_begun_transaction = True
        elif first_word in ("commit", "rollback"):
            self._has_begun_transaction = False
        elif first_word == "alter" and "autocommit" in text.lower():
            self._has_set_autocommit = True

    def _wait_for_result(self, cursor: SnowflakeCursor, query_id: str) -> None:
        pause = _FIRST_PAUSE_SECONDS
        deadline_for_status = time.monotonic() + _UNKNOWN_QUERY_SECONDS
        while (status := _status(self._connection, query_id)) not in _END_STATUSES:
            if status is None and time.monotonic() > deadline_for_status:
                raise NoAnswerError(f"the server has no status for {self.label}")
            if self._interrupted.wait(pause):
                raise DatabaseError("the statement was cancelled")  # The base class waits for its end.
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
        try:
            cursor.query_result(query_id)
        except DRIVER_ERRORS as error:
            if status != "SUCCESS":
                raise
            raise DatabaseError(
                f"the statement succeeded, but its result was lost: {cause_of(error)}"
            ) from error

    def _cancel(self, query: ServerQuery) -> None:
        with self._connection_to_stop(query) as connection:
            if query.server_id:
                _value(connection, f"select system$cancel_query({string_literal(query.server_id, DIALECT)})")
            else:
                _value(connection, f"select system$cancel_all_queries({int(query.details)})")

    def _is_running(self, query: ServerQuery) -> bool:
        with self._connection_to_stop(query) as connection:
            if query.server_id:
                return _status(connection, query.server_id, CANCEL_SECONDS) not in _END_STATUSES
            return bool(_value(connection, _UNFINISHED_IN_SESSION.format(int(query.details), _END_STATUSES)))

    @contextmanager
    def _connection_to_stop(self, query: ServerQuery) -> Iterator[SnowflakeConnection]:
        """Yield the open connection if possible, because an OAuth token may be too old for a new login.

        A session cannot cancel or count all its own queries, because that statement is one of them.
        """
        if not (query.server_id or query.details):
            raise DatabaseError("neither the query nor its session has an id yet")
        if not self._connection.is_closed() and (query.server_id or query.details != self._session_id):
            yield self._connection
        else:
            with closing(
                log_in(self._settings, self._root, SessionOptions(seconds=CONNECT_SECONDS))
            ) as other:
                yield other

    def _translate_error(self, error: Exception) -> DatabaseError:
        message = cause_of(error)
        if not isinstance(error, ProgrammingError | IntegrityError):
            return NoAnswerError(message)
        if error.errno == _MISSING_OBJECT:
            return MissingTableError(message)
        line = _ERROR_LINE.search(message)
        return DatabaseError(message, int(line[1]) if line and int(line[1]) else None)


def connect(
    settings: SnowflakeSettings, root: Path, options: SessionOptions = TASK_OPTIONS
) -> SnowflakeSession:
    return SnowflakeSession(settings, root, options)


def _value(connection: SnowflakeConnection, sql: str) -> object:
    """Run a quick query of Dawnline's own, and return its only value."""
    cursor = connection.cursor()
    cursor.execute(sql, timeout=CONNECT_SECONDS)
    row: Any = cursor.fetchone()
    return row[0]


def _status(connection: SnowflakeConnection, query_id: str, seconds: int | None = None) -> str | None:
    """Return a query's status, or None if the server has none yet. Raise NoAnswerError if it does not say.

    The driver's `get_query_status` is not used, because it reports a refused request as a failed query.
    """
    rest: Any = connection.rest
    try:
        reply = rest.request(f"/monitoring/queries/{query_id}", method="get", client="rest", timeout=seconds)
        if reply.get("success"):
            return next((str(query["status"]) for query in reply["data"]["queries"]), None)
        cause = reply.get("message")
    except (*DRIVER_ERRORS, AttributeError) as error:  # `rest` is None if another thread has closed it.
        cause = cause_of(error)
    raise NoAnswerError(f"cannot get the query's status: {cause}")
