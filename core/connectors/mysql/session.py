"""Runs SQL on a MySQL or MariaDB server."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import SERVER_STATUS
from pymysql.cursors import SSCursor

from dawnline.core.connectors.mysql import backend
from dawnline.core.connectors.mysql.connector import CONNECTOR, MySqlSettings
from dawnline.core.connectors.mysql.dialect import with_plain_comments
from dawnline.core.connectors.mysql.options import driver_options
from dawnline.core.connectors.shared.database_servers import (
    UNIDENTIFIED_SESSION,
    instance_tag,
    refuse_backslashes,
    wait_for_end_of_session,
)
from dawnline.core.connectors.shared.private_names import require_private_names
from dawnline.core.interfaces.session import (
    DatabaseError,
    NoAnswerError,
    Notify,
    StatementResult,
    ignore_notice,
)
from dawnline.core.interfaces.sql_dialect import SqlDialect

_WRITE_STATEMENT = re.compile(r"(insert|update|delete|replace|load)\b", re.IGNORECASE)


class MySqlSession:
    """Runs statements on one MySQL connection, and stops them through a second connection."""

    def __init__(self, options: dict[str, Any], dialect: SqlDialect, *, is_recoverable: bool = True) -> None:
        self._options = options
        self._dialect = dialect
        self._connection = backend.open_connection(options, options["connect_timeout"])
        self.identity = backend.identify(self._connection, with_lock=is_recoverable)
        require_private_names("PyMySQL", self._connection, "_read_timeout", "_result")
        # The connection has a read timeout, because `connect_timeout` does not cover the login.
        # Remove it, so that a statement may run for any length of time.
        self._connection._read_timeout = None
        labels = [instance_tag()]
        if self.identity is None:  # Then a kill finds the session by its comment.
            labels.append(os.urandom(8).hex())
        else:
            require_private_names("PyMySQL", self._connection._result, "unbuffered_active")
        # This goes before each statement. It has no line break, so the lines of errors stay right.
        self._comment = f"/* dawnline {' '.join(labels)} */ " if any(labels) else ""
        self._running = False
        self._killed = False  # A KILL was sent during the current statement.
        self._terminated = False  # A KILL was sent for the whole session.
        self.is_unanswered = False  # The server did not say how the last statement ended.
        self.last_type_codes: list[int] = []  # the protocol's type code for each column of the last result

    @property
    def label(self) -> str:
        return f"session {self.identity.id if self.identity else self._connection.thread_id()}"

    @property
    def handle(self) -> str:
        return handle_of([self])

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        with self._running_statement(statement):
            return self._run(statement, keep, notify)

    def stream(self, query: str, size: int) -> Iterator[Sequence[Any]]:
        """Yield all the rows of a query, in batches."""
        with self._running_statement(query):
            cursor = self._connection.cursor(SSCursor)
            cursor.execute(self._as_sent(query))
            try:
                while rows := cursor.fetchmany(size):
                    yield rows
            except GeneratorExit:  # Otherwise the driver would read all the remaining rows.
                self._connection._result.unbuffered_active = False
                self._connection.close()
                raise

    def _as_sent(self, statement: str) -> str:
        return self._comment + with_plain_comments(statement, self._dialect)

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
                self.is_unanswered = True
                raise NoAnswerError(str(backend.database_error(error))) from error
            raise backend.database_error(error) from error
        finally:
            self._running = False
        if self._terminated:
            raise NoAnswerError("interrupted")
        if self._killed:  # After a KILL, functions such as SLEEP() return early with no error.
            raise DatabaseError("interrupted")

    def _run(self, statement: str, keep: int, notify: Notify) -> StatementResult:
        result = StatementResult()
        cursor = self._connection.cursor(SSCursor)
        cursor.execute(self._as_sent(statement))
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
        # But only an identified session can be shown to be gone. Any other must stay to give its answer.
        self._kill(whole_session=self.identity is not None)

    def confirm_end(self) -> None:
        wait_for_end_of_session(partial(backend.is_listed, self._options, self.identity))

    def _kill(self, *, whole_session: bool) -> None:
        if not self._running:
            return
        session_id = self._connection.thread_id()
        with backend.second_connection(self._options, self.identity) as cursor:
            if self.identity is None and not backend.is_running(cursor, session_id, self._comment):
                raise DatabaseError("a second connection does not show the statement")
            if not self._running:  # The statement ended while we were connecting.
                return
            self._killed = True
            self._terminated = whole_session
            backend.kill(cursor, session_id, whole_session=whole_session)

    def roll_back(self) -> bool:
        with self._running_statement(""):
            # The driver updates the server's status only from a reply without rows.
            self._connection.ping(reconnect=False)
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
    return MySqlSession(driver_options(settings.url_options()), CONNECTOR.dialect_named(settings.dialect))


def handle_of(sessions: Sequence[MySqlSession]) -> str:
    return json.dumps([session.identity for session in sessions])


def cancel(settings: MySqlSettings, root: Path, handle: str) -> None:
    """End the sessions of a process that has died, and wait until they are gone."""
    options = driver_options(settings.url_options())
    for fields in json.loads(handle):
        identity = fields and backend.SessionIdentity(*fields)
        if identity is None or identity.lock is None:
            raise DatabaseError(UNIDENTIFIED_SESSION)
        wait_for_end_of_session(partial(backend.is_listed, options, identity, end_it=True))
