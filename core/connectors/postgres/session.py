"""Runs SQL on a PostgreSQL server."""

import os
import select
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import Diagnostic
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from dawnline.core.connectors.postgres.backend import PostgresBackend
from dawnline.core.connectors.postgres.connector import CONNECTOR, PostgresSettings
from dawnline.core.connectors.postgres.dialect import REDSHIFT
from dawnline.core.connectors.shared.database_servers import (
    CANCEL_SECONDS,
    refuse_backslashes,
    wait_for_end_of_session,
)
from dawnline.core.interfaces.session import (
    DatabaseError,
    MissingTableError,
    NoAnswerError,
    Notify,
    StatementResult,
    ignore_notice,
)
from dawnline.core.interfaces.sql_dialect import SqlDialect

# The server's status for a statement that writes rows starts with one of these. CREATE TABLE AS gives SELECT.
_WRITE_STATUSES = (b"INSERT", b"UPDATE", b"DELETE", b"MERGE", b"COPY", b"SELECT")
_HANG_UP_AFTER_SECONDS = 1
_BOOLEAN_TYPE = 16  # its id in pg_type
_UNDEFINED_TABLE = "42P01"
_CONNECTION_ERRORS = "08"  # A pooler uses this class of SQLSTATE to report that it lost its server.


class PostgresSession:
    """Runs statements on one PostgreSQL connection.

    It calls libpq directly, because the driver's cursors cannot stream a statement that may return no rows.
    """

    def __init__(self, connection: psycopg.Connection, backend: PostgresBackend, dialect: SqlDialect) -> None:
        self._connection = connection
        self._backend = backend
        self._dialect = dialect
        self._tried_to_terminate = False
        # This is our own handle on the socket. The server closes its end only when the session is gone.
        self._socket = socket.socket(fileno=os.dup(connection.fileno()))
        self._notify: Notify = ignore_notice
        self._running = False
        self._first_cancel_at: float | None = None
        connection.add_notice_handler(
            lambda notice: self._notify(f"{notice.severity}: {_message_of(notice)}")
        )

    @property
    def label(self) -> str:
        identity = self._backend.identity
        return f"session {identity.pid}" if identity else ""

    @property
    def handle(self) -> str:
        return self._backend.handle

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        self._notify = notify
        self._first_cancel_at = None
        self._running = True
        try:
            reads_backslashes = self._connection.info.parameter_status("standard_conforming_strings") == "off"
            if reads_backslashes and self._dialect is not REDSHIFT:
                refuse_backslashes(statement, "standard_conforming_strings = off")
            return self._run(statement, keep)
        except psycopg.Error as error:
            raise NoAnswerError(str(error).strip()) from error
        except UnicodeError as error:
            raise DatabaseError(str(error).strip()) from error
        finally:
            self._running = False

    def _run(self, statement: str, keep: int) -> StatementResult:
        encoding = self._connection.info.encoding
        rows: list[list[str | None]] = []
        outcome = StatementResult()
        failure = None
        for result in self._results(statement.encode(encoding)):
            if result.status == ExecStatus.SINGLE_TUPLE:
                if len(rows) < keep:
                    cells = (result.get_value(0, column) for column in range(result.nfields))
                    rows.append(
                        [None if cell is None else cell.decode(encoding, "replace") for cell in cells]
                    )
            elif result.status == ExecStatus.TUPLES_OK:
                names = (result.fname(column) or b"" for column in range(result.nfields))
                columns = tuple(name.decode(encoding, "replace") for name in names)
                booleans = tuple(
                    each for each in range(result.nfields) if result.ftype(each) == _BOOLEAN_TYPE
                )
                outcome = StatementResult(columns, rows, boolean_columns=booleans)
                rows = []
            elif result.status in (ExecStatus.COPY_IN, ExecStatus.COPY_OUT):
                raise DatabaseError("COPY with STDIN or STDOUT needs psql: use a shell task")
            elif result.status == ExecStatus.FATAL_ERROR:
                report = Diagnostic(result, encoding)
                position = int(report.statement_position or 0)
                line = statement.count("\n", 0, position - 1) + 1 if position else None
                if failure is None:
                    error_class = _error_class(report)
                    failure = error_class(_message_of(report) or result.get_error_message(encoding), line)
                if report.severity_nonlocalized == "FATAL":
                    break
            elif (result.command_status or b"").startswith(_WRITE_STATUSES):
                outcome = StatementResult(changed=result.command_tuples)
        if failure:
            raise failure
        return outcome

    def _results(self, statement: bytes) -> Iterator[PGresult]:
        """Send the statement, and yield libpq's results. Each row is a separate result."""
        server = self._connection.pgconn
        server.send_query(statement)
        server.set_single_row_mode()
        while server.flush():
            select.select([self._socket], [self._socket], [])
            server.consume_input()
        while True:
            while server.is_busy():
                select.select([self._socket], [], [])
                server.consume_input()
            if (result := server.get_result()) is None:
                return
            yield result

    def interrupt(self) -> None:
        if not self._running:
            return
        self._first_cancel_at = self._first_cancel_at or time.monotonic()
        if time.monotonic() - self._first_cancel_at > _HANG_UP_AFTER_SECONDS:
            # The statement is still running, so a function may be catching the cancel requests.
            # Close our end of the socket. The server then ends the session, which no function can catch.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
        try:
            self._connection.cancel_safe(timeout=CANCEL_SECONDS)
        except psycopg.Error as error:
            raise DatabaseError(str(error)) from error

    def terminate(self) -> None:
        if not self._running:
            return
        if not self._tried_to_terminate:
            self._tried_to_terminate = True
            with suppress(DatabaseError):  # If the server has no free connection, we can still cancel.
                if self._backend.terminate():
                    return
        self.interrupt()

    def confirm_end(self) -> None:
        wait_for_end_of_session(self._backend.is_listed)

    def roll_back(self) -> bool:
        was_open = self._connection.info.transaction_status != TransactionStatus.IDLE
        if was_open:
            self.run("rollback", keep=0)
        return was_open

    def close(self) -> None:
        self._connection.close()
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.settimeout(CANCEL_SECONDS)
            while self._socket.recv(65536):  # Wait until the server closes its end.
                pass


def connect(settings: PostgresSettings, root: Path) -> PostgresSession:
    return connect_with(settings.libpq_options(), CONNECTOR.dialect_named(settings.dialect))


def connect_with(libpq_options: Mapping[str, str], dialect: SqlDialect) -> PostgresSession:
    address = _address(libpq_options)
    try:
        connection = psycopg.connect(address, autocommit=True)
    except (psycopg.Error, UnicodeError) as error:
        raise DatabaseError(str(error).strip()) from None
    # This ends the query even if our process gets SIGKILL. Servers before version 14 do not have it.
    with suppress(psycopg.Error):
        connection.execute("set client_connection_check_interval = 250")
    if dialect is REDSHIFT:
        # Redshift always reads backslashes as escapes. A server that has this setting must do so too.
        with suppress(psycopg.Error):
            connection.execute("set standard_conforming_strings = off; set escape_string_warning = off")
    backend = PostgresBackend.of_connection(address, connection)
    if connection.closed:
        raise DatabaseError("the server closed the connection")
    return PostgresSession(connection, backend, dialect)


def cancel(settings: PostgresSettings, root: Path, handle: str) -> None:
    """End the session of a process that has died, and wait until it is gone."""
    backend = PostgresBackend.of_handle(_address(settings.libpq_options()), handle)

    def is_listed_after_signal() -> bool:
        backend.terminate()
        return backend.is_listed()

    wait_for_end_of_session(is_listed_after_signal)


def _address(libpq_options: Mapping[str, str]) -> str:
    options = dict(libpq_options)
    try:
        return make_conninfo(f"postgresql://{options.pop('hosts')}", **options)
    except (psycopg.Error, UnicodeError) as error:
        raise DatabaseError(str(error).strip()) from None


def warm_up() -> None:
    """Make libpq load OpenSSL's algorithms, as a login does. The address is invalid, so nothing is contacted.

    OpenSSL notices a fork, and then seeds its random numbers again.
    """
    with suppress(psycopg.Error):
        unconnected = psycopg.pq.PGconn.connect_start(b"invalid")
        unconnected.encrypt_password(b"", b"", b"scram-sha-256")
        unconnected.finish()


def _error_class(report: Diagnostic) -> type[DatabaseError]:
    if report.sqlstate is None:  # The error comes from the client library, and not from the server.
        return NoAnswerError
    if report.sqlstate.startswith(_CONNECTION_ERRORS) and report.severity_nonlocalized != "ERROR":
        return NoAnswerError
    return MissingTableError if report.sqlstate == _UNDEFINED_TABLE else DatabaseError


def _message_of(report: Diagnostic) -> str:
    extra_fields = {"DETAIL": report.message_detail, "HINT": report.message_hint}
    if report.severity_nonlocalized == "ERROR":
        extra_fields["CONTEXT"] = report.context
    lines = [f"{label}: {text}" for label, text in extra_fields.items() if text]
    return "\n".join([report.message_primary or "", *lines])
