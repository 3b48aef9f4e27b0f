"""Finds and ends a session on a MySQL server, through a second connection.

A session's id is not enough to identify it. The ids start again after a restart, and another server behind
the same load balancer has the same ids. So each session takes a named lock with a random name.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pymysql
from pymysql.constants import CLIENT, ER
from pymysql.converters import encoders

from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS, UNIDENTIFIED_SESSION
from dawnline.core.interfaces.session import DatabaseError, MissingTableError

_ERROR_LINE = re.compile(r" at line (\d+)$")
# StarRocks and Doris say this under codes that they also use for other errors.
_UNKNOWN_TABLE = re.compile(
    r"(?:Detail message: |detailMessage = )(?:Unknown table|Table \[.*\] does not exist)"
)
_SERVER_IDENTITY_SQL = "concat(@@hostname, ':', @@port)"


class SessionIdentity(NamedTuple):
    """Says which session, on which server, serves a connection."""

    server: str
    id: int
    lock: str | None  # the lock that it holds; None if it has none, or a pooler may lend the session


def open_connection(options: dict[str, Any], seconds: float) -> Any:
    # `conv` has no decoders, so values stay as the server writes them.
    options = options | {"connect_timeout": seconds, "read_timeout": seconds, "conv": encoders}
    try:
        return pymysql.connect(
            **options,
            autocommit=True,
            # There may be several statements between two custom delimiters.
            client_flag=CLIENT.MULTI_STATEMENTS,
            program_name="dawnline",
        )
    except (pymysql.Error, OSError, ValueError, RuntimeError) as error:
        raise database_error(error) from None


def identify(connection: Any, *, with_lock: bool) -> SessionIdentity | None:
    """Return None if the server cannot say who it is, as StarRocks cannot."""
    lock = f"dawnline-{os.urandom(12).hex()}"
    # Some clusters have no named locks.
    for lock_sql in (f"get_lock('{lock}', 0)", "0") if with_lock else ("0",):
        try:
            with connection.cursor() as cursor:
                cursor.execute(f"select {_SERVER_IDENTITY_SQL}, connection_id(), {lock_sql}")
                server, session_id, is_locked = cursor.fetchall()[0]
        except pymysql.Error as error:
            if not connection.open:
                raise database_error(error) from None
        else:
            is_direct = int(session_id) == connection.thread_id()  # A pooler gives its clients other ids.
            return SessionIdentity(server, int(session_id), lock if is_direct and is_locked == "1" else None)
    return None


@contextmanager
def second_connection(options: dict[str, Any], identity: SessionIdentity | None) -> Iterator[Any]:
    """Yield a cursor of another session. With an identity, that session is on the same server."""
    connection = open_connection(options, CANCEL_SECONDS)
    try:
        with connection, connection.cursor() as cursor:
            if identity:
                cursor.execute(f"select {_SERVER_IDENTITY_SQL}")
                if cursor.fetchone()[0] != identity.server:
                    raise DatabaseError("a second connection reached another server")
            yield cursor
    except pymysql.Error as error:
        raise database_error(error) from error


def kill(cursor: Any, session_id: int, *, whole_session: bool) -> None:
    try:
        cursor.execute(f"kill {'connection' if whole_session else 'query'} {session_id:d}")
    except pymysql.Error as error:
        if error.args[0] != ER.NO_SUCH_THREAD:
            raise


def is_running(cursor: Any, session_id: int, comment: str) -> bool:
    """Return whether the session with this id is running a statement with this comment."""
    cursor.execute("show full processlist")
    names = [column[0].lower() for column in cursor.description]
    sessions = [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
    return any(each["id"] == str(session_id) and comment in str(each["info"]) for each in sessions)


def is_listed(options: dict[str, Any], identity: SessionIdentity | None, *, end_it: bool = False) -> bool:
    """Return whether the server lists a session with this id. `end_it` kills it, if it holds our lock."""
    if identity is None:
        raise DatabaseError(UNIDENTIFIED_SESSION)
    with second_connection(options, identity) as cursor:
        if end_it:
            cursor.execute("select is_used_lock(%s)", [identity.lock])
            if cursor.fetchone()[0] == str(identity.id):
                kill(cursor, identity.id, whole_session=True)
        cursor.execute("select id from information_schema.processlist where id = %s", [identity.id])
        return cursor.fetchone() is not None


def database_error(error: Exception) -> DatabaseError:
    if not isinstance(error, pymysql.Error) or len(error.args) < 2:
        return DatabaseError(str(error))
    code, message = error.args[:2]
    found = _ERROR_LINE.search(message) if code == ER.PARSE_ERROR else None
    line = int(found[1]) if found else None
    is_missing_table = code == ER.NO_SUCH_TABLE or _UNKNOWN_TABLE.search(message)
    error_class = MissingTableError if is_missing_table else DatabaseError
    return error_class(f"{message or 'the connection is closed'} ({code})", line)
