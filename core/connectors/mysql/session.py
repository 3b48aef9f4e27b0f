"""Runs SQL on a MySQL or MariaDB server."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT, ER, SERVER_STATUS
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from dawnline.core.connectors.mysql.connector import MySqlSettings
from dawnline.core.connectors.mysql.dialect import with_plain_comments
from dawnline.core.connectors.mysql.options import driver_options
from dawnline.core.connectors.shared.database_servers import (
    CANCEL_SECONDS,
    refuse_backslashes,
    wait_for_end_of_session,
)
from dawnline.core.connectors.shared.private_names import require_private_names
from dawnline.core.interfaces.session import (
    DatabaseError,
    MissingTableError,
    NoAnswerError,
    Notify,
    StatementResult,
    ignore_notice,
)

_WRITE_STATEMENT = re.compile(r"(insert|update|delete|replace|load)\b", re.IGNORECASE)
_ERROR_LINE = re.compile(r" at line (\d+)$")


class MySqlSession:
    """Runs statements on one MySQL connection, and stops them through a second connection."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._connection, self._server_identity, self._session_id = _open(options, options["connect_timeout"])
        require_private_names("PyMySQL", self._connection, "_read_timeout", "_result")
        require_private_names("PyMySQL", self._connection._result, "unbuffered_active")
        # `_open` set a read timeout, because `connect_timeout` does not cover the greeting and the login.
        # Remove it, so that a statement may run for any length of time.
        self._connection._read_timeout = None
        self._running = False
        self._killed = False  # A KILL was sent during the current statement.
        self._terminated = False  # A KILL was sent for the whole session.
        self.last_type_codes: list[int] = []  # the protocol's type code for each column of the last result

    @property
    def label(self) -> str:
        return f"session {self._session_id}"

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        with self._running_statement(statement):
            return self._run(statement, keep, notify)

    def stream(self, query: str, size: int) -> Iterator[Sequence[Any]]:
        """Yield all the rows of a query, in batches."""
        with self._running_statement(query):
            cursor = self._connection.cursor(SSCursor)
            cursor.execute(with_plain_comments(query))
            try:
                while rows := cursor.fetchmany(size):
                    yield rows
            except GeneratorExit:  # Otherwise the driver would read all the remaining rows.
                self._connection._result.unbuffered_active = False
                self._connection.close()
                raise

    @contextmanager
    def _running_statement(self, statement: str) -> Iterator[None]:
        """Mark the session as busy. Turn a driver's error, or a KILL, into a DatabaseError."""
        if self._connection.server_status & SERVER_STATUS.SERVER_STATUS_NO_BACKSLASH_ESCAPES:
            refuse_backslashes(statement, "the sql_mode NO_BACKSLASH_ESCAPES")
        self._killed = False
        self._running = True
        try:
            yield
        except (pymysql.Error, UnicodeError) as error:
            if not self._connection.open and self._connection._result:
                # Otherwise the driver's finalisers would read from the closed socket, and print a traceback.
                self._connection._result.unbuffered_active = False
            if self._terminated or not self._connection.open:
                raise NoAnswerError(str(_database_error(error))) from error
            raise _database_error(error) from error
        finally:
            self._running = False
        if self._terminated:
            raise NoAnswerError("interrupted")
        if self._killed:  # After a KILL, functions such as SLEEP() return early with no error.
            raise DatabaseError("interrupted")

    def _run(self, statement: str, keep: int, notify: Notify) -> StatementResult:
        result = StatementResult()
        cursor = self._connection.cursor(SSCursor)
        cursor.execute(with_plain_comments(statement))
        while True:  # A procedure gives a result for each of its queries, and then one for the call.
            if cursor.description:
                self.last_type_codes = [column[1] for column in cursor.description]
                result = StatementResult(
                    tuple(column[0] for column in cursor.description), cursor.fetchmany(keep)
                )
                deque(cursor.fetchall_unbuffered(), maxlen=0)  # Read and drop the other rows.
            elif not result.columns and (cursor.rowcount or _WRITE_STATEMENT.match(statement)):
                result = StatementResult(changed=cursor.rowcount)
            has_warnings = cursor.warning_count > 0
            if not cursor.nextset():
                break
        if has_warnings:
            for level, code, message in self._connection.show_warnings():
                notify(f"{level} {code}: {message}")
        return result

    def interrupt(self) -> None:
        self._kill(whole_session=False)

    def terminate(self) -> None:
        # KILL QUERY is not enough, because a procedure can catch it and go on to its next statement.
        self._kill(whole_session=True)

    def confirm_end(self) -> None:
        wait_for_end_of_session(self._is_listed)

    def _kill(self, *, whole_session: bool) -> None:
        if not self._running:
            return
        with self._second_connection() as cursor:
            if not self._running:  # The statement ended while we were connecting.
                return
            self._killed = True
            self._terminated = whole_session
            target = "connection" if whole_session else "query"
            try:
                cursor.execute(f"kill {target} {self._connection.thread_id():d}")
            except pymysql.Error as error:
                if error.args[0] != ER.NO_SUCH_THREAD:
                    raise

    def _is_listed(self) -> bool:
        """Return whether the server still has this session in its process list."""
        with self._second_connection() as cursor:
            cursor.execute("select id from information_schema.processlist where id = %s", [self._session_id])
            return cursor.fetchone() is not None

    @contextmanager
    def _second_connection(self) -> Iterator[Any]:
        """Yield a cursor of another session on the same server."""
        connection, server, _ = _open(self._options, CANCEL_SECONDS)
        try:
            with connection, connection.cursor() as cursor:
                # Behind a load balancer, the same session id on another server belongs to somebody else.
                if server != self._server_identity:
                    raise DatabaseError("a second connection reached another server")
                yield cursor
        except pymysql.Error as error:
            raise _database_error(error) from error

    def roll_back(self) -> bool:
        self.run("do 0", keep=0)  # The driver updates the server's status only from a reply without rows.
        was_open = bool(self._connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)
        if was_open:
            self.run("rollback", keep=0)
        return was_open

    def close(self) -> None:
        # If we left the rollback to the server, it could still be running after the task had ended.
        with suppress(pymysql.Error):
            self._connection.rollback()
        with suppress(pymysql.Error):
            self._connection.close()


def connect(settings: MySqlSettings, root: Path) -> MySqlSession:
    return MySqlSession(driver_options(settings.url_options()))


def _open(options: dict[str, Any], seconds: float) -> tuple[Any, object, int]:
    """Return a connection, the identity of its server, and the id of its session."""
    # `conv` has no decoders, so values stay as the server writes them.
    options = options | {"connect_timeout": seconds, "read_timeout": seconds, "conv": encoders}
    try:
        connection = pymysql.connect(
            **options,
            autocommit=True,
            # There may be several statements between two custom delimiters.
            client_flag=CLIENT.MULTI_STATEMENTS,
            program_name="dawnline",
        )
        with connection.cursor() as cursor:
            cursor.execute("select @@hostname, @@port, connection_id()")
            hostname, port, session_id = cursor.fetchall()[0]
            return connection, (hostname, port), int(session_id)
    except (pymysql.Error, OSError, ValueError, RuntimeError) as error:
        raise _database_error(error) from None


def _database_error(error: Exception) -> DatabaseError:
    if not isinstance(error, pymysql.Error) or len(error.args) < 2:
        return DatabaseError(str(error))
    code, message = error.args[:2]
    found = _ERROR_LINE.search(message) if code == ER.PARSE_ERROR else None
    line = int(found[1]) if found else None
    error_class = MissingTableError if code == ER.NO_SUCH_TABLE else DatabaseError
    return error_class(f"{message or 'the connection is closed'} ({code})", line)
