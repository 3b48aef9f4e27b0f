"""PostgreSQL servers."""

import math
import os
import re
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

from dawnline.core.connections.database import DatabaseError, NoAnswerError, Notify, Result, unheard
from dawnline.core.connections.postgres_backend import Backend
from dawnline.core.connections.server import (
    CANCEL_SECONDS,
    refuse_backslashes,
    server_settings,
    wait_for_end_of_session,
)
from dawnline.core.connections.statements import POSTGRES_QUOTED, Syntax, words
from dawnline.core.connections.table_probes import Dialect, MissingTableError, ServerProber

_HAS_BODY = re.compile(r"create\b.*\b(?:atomic|rule)\b", re.IGNORECASE | re.DOTALL)
_WRITES = (b"INSERT", b"UPDATE", b"DELETE", b"MERGE", b"COPY", b"SELECT")  # the last is CREATE TABLE AS
_PATIENCE_SECONDS = 1
_UNDEFINED_TABLE = "42P01"
_CONNECTION_ERRORS = "08"  # the class of SQLSTATE in which a pooler reports that it lost its server


def _is_complete(text: str) -> bool:
    """Not inside BEGIN ATOMIC ... END, or the brackets around a rule's actions."""
    if not _HAS_BODY.match(text):
        return True
    depth = 0
    for before, word, _ in words(text, SYNTAX):
        depth += word in ("(", "case") or (before, word) == ("begin", "atomic")
        depth -= word in (")", "end")
    return depth <= 0


SYNTAX = Syntax(quoted=POSTGRES_QUOTED, nested_comments=True, is_complete=_is_complete)
_DIALECT = Dialect(
    "postgres",
    SYNTAX,
    version="select 'PostgreSQL ' || current_setting('server_version')",
    columns="""select attname, format_type(atttypid, atttypmod) from pg_attribute
        where attrelid = '${table}'::regclass and attnum > 0 and not attisdropped order by attnum""",
    checksum=lambda columns: f"hashtext(row({', '.join(columns)})::text)",
    spellings="""select nspname, relname from pg_class c join pg_namespace n on n.oid = relnamespace
        where lower(relname) = lower('${name}') and ('${schema}' <> '' or pg_table_is_visible(c.oid))""",
)


class PostgresSession:
    """It works below the driver's cursors, which cannot stream a statement that may return no rows."""

    def __init__(self, connection: psycopg.Connection, backend: Backend) -> None:
        self._connection = connection
        self._backend = backend
        self._tried_to_terminate = False
        # Our own handle on the socket: the server closes its end only when the session is gone.
        self._socket = socket.socket(fileno=os.dup(connection.fileno()))
        self._notify: Notify = unheard
        self._running = False
        self._first_cancel: float | None = None
        connection.add_notice_handler(lambda notice: self._notify(f"{notice.severity}: {_told(notice)}"))

    @property
    def label(self) -> str:
        return f"session {self._backend.pid}" if self._backend.is_direct else ""

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        self._notify, self._first_cancel, self._running = notify, None, True
        try:
            if self._connection.info.parameter_status("standard_conforming_strings") == "off":
                refuse_backslashes(statement, "standard_conforming_strings = off")
            return self._run(statement, keep)
        except psycopg.Error as error:
            raise NoAnswerError(str(error).strip()) from error
        except UnicodeError as error:
            raise DatabaseError(str(error).strip()) from error
        finally:
            self._running = False

    def _run(self, statement: str, keep: int) -> Result:
        encoding = self._connection.info.encoding
        rows: list[list[str | None]] = []
        outcome, failure = Result(), None
        for result in self._results(statement.encode(encoding)):
            if result.status == ExecStatus.SINGLE_TUPLE:
                if len(rows) < keep:
                    cells = (result.get_value(0, column) for column in range(result.nfields))
                    rows.append(
                        [None if cell is None else cell.decode(encoding, "replace") for cell in cells]
                    )
            elif result.status == ExecStatus.TUPLES_OK:
                names = (result.fname(column) or b"" for column in range(result.nfields))
                outcome, rows = Result(tuple(name.decode(encoding, "replace") for name in names), rows), []
            elif result.status in (ExecStatus.COPY_IN, ExecStatus.COPY_OUT):
                raise DatabaseError("COPY with STDIN or STDOUT needs psql: use a shell task")
            elif result.status == ExecStatus.FATAL_ERROR:
                report = Diagnostic(result, encoding)
                position = int(report.statement_position or 0)
                line = statement.count("\n", 0, position - 1) + 1 if position else None
                kind = _error_class(report)
                failure = failure or kind(_told(report) or result.get_error_message(encoding), line)
                if report.severity_nonlocalized == "FATAL":
                    break
            elif (result.command_status or b"").startswith(_WRITES):
                outcome = Result(changed=result.command_tuples)
        if failure:
            raise failure
        return outcome

    def _results(self, statement: bytes) -> Iterator[PGresult]:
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
        self._first_cancel = self._first_cancel or time.monotonic()
        if time.monotonic() - self._first_cancel > _PATIENCE_SECONDS:
            # A function can catch a cancellation, but not the end of a session whose client has hung up.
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
            with suppress(DatabaseError):  # a cancel request needs no room for a second session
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
            while self._socket.recv(65536):
                pass


def connect(settings: Mapping[str, str], root: Path) -> PostgresSession:
    options = {"fallback_application_name": "dawnline", "client_encoding": "utf8"}
    options |= server_settings(settings, "postgres")
    if "database" in options:
        options["dbname"] = options.pop("database")
    try:
        address = make_conninfo(f"postgresql://{options.pop('hosts')}", **options)
        connection = psycopg.connect(address, autocommit=True)
    except (psycopg.Error, UnicodeError) as error:
        raise DatabaseError(str(error).strip()) from None
    # Ends the query even if this process is killed outright. Servers before 14 do not have it.
    with suppress(psycopg.Error):
        connection.execute("set client_connection_check_interval = 250")
    backend = Backend(connection, address)
    if connection.closed:
        raise DatabaseError("the server closed the connection")
    return PostgresSession(connection, backend)


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> ServerProber:
    # The limit holds for each host in turn, so a silent one must leave time for the others.
    given = server_settings(settings, "postgres")
    hosts = given.get("host", given["hosts"]).split(",")
    session = connect({**settings, "connect_timeout": str(math.ceil(seconds / len(hosts)))}, root)
    # The server's own limit holds even if this process is killed.
    begin = f"begin read only; set local statement_timeout = {math.ceil(seconds + 1)}000"
    return ServerProber(_DIALECT, session, begin, seconds)


def _error_class(report: Diagnostic) -> type[DatabaseError]:
    if report.sqlstate is None:  # the client library wrote it, not the server
        return NoAnswerError
    if report.sqlstate.startswith(_CONNECTION_ERRORS) and report.severity_nonlocalized != "ERROR":
        return NoAnswerError
    return MissingTableError if report.sqlstate == _UNDEFINED_TABLE else DatabaseError


def _told(report: Diagnostic) -> str:
    more = {"DETAIL": report.message_detail, "HINT": report.message_hint}
    if report.severity_nonlocalized == "ERROR":
        more["CONTEXT"] = report.context
    lines = [f"{label}: {text}" for label, text in more.items() if text]
    return "\n".join([report.message_primary or "", *lines])
