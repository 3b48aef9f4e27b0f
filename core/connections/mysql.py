"""MySQL and MariaDB servers."""

import math
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT, ER, SERVER_STATUS
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from dawnline.core.connections.database import DatabaseError, NoAnswerError, Notify, Result, unheard
from dawnline.core.connections.mysql_options import driver_options
from dawnline.core.connections.server import (
    CANCEL_SECONDS,
    refuse_backslashes,
    server_settings,
    wait_for_end_of_session,
)
from dawnline.core.connections.statements import Syntax, words
from dawnline.core.connections.table_probes import Dialect, MissingTableError, ServerProber
from dawnline.core.project.sql_text import MYSQL_COMMENT, MYSQL_QUOTED, OVERRIDE_DASHES

_HAS_BODY = re.compile(
    r"(?:create|alter)\b[^(]*(?:\(\)[^(]*)?\b(?:procedure|function|trigger|event)\b|begin\s+not\s+atomic\b",
    re.IGNORECASE,
)
_WRITE = re.compile(r"(insert|update|delete|replace|load)\b", re.IGNORECASE)
_OVERRIDE = re.compile(
    rf"(?P<override>{OVERRIDE_DASHES}[^\n]*)|(?:{MYSQL_COMMENT})[^\n]*|{MYSQL_QUOTED}|/\*.*?\*/", re.DOTALL
)
_LINE = re.compile(r" at line (\d+)$")


def _is_complete(text: str) -> bool:
    """Not inside the BEGIN ... END of a stored program."""
    if not _HAS_BODY.match(text):
        return True
    depth = 0
    for before, word, after in words(text, SYNTAX):
        depth += word in ("begin", "case") and before != "end"
        depth -= word == "end" and after not in ("if", "loop", "while", "repeat", "for")
    return depth <= 0


SYNTAX = Syntax(
    quoted=MYSQL_QUOTED,
    line_comment=MYSQL_COMMENT,
    is_complete=_is_complete,
    delimiter_command=True,
)
_DIALECT = Dialect(
    "mysql",
    SYNTAX,
    version="""select concat(
        if(version() like '%MariaDB%', 'MariaDB ', 'MySQL '), substring_index(version(), '-', 1))""",
    columns="show columns from ${table}",
    checksum=lambda columns: (
        f"crc32(concat_ws(',', {', '.join(map('ifnull(crc32({}), -1)'.format, columns))}))"
    ),
    spellings="""select table_schema, table_name from information_schema.tables
        where lower(table_name) = lower('${name}') and ('${schema}' <> '' or table_schema = database())""",
    quote="`",
)


def _with_plain_comments(statement: str) -> str:
    """To the server, `--@extra_input=a` would be arithmetic on a variable."""
    return _OVERRIDE.sub(lambda piece: f"-- {piece[0][2:]}" if piece["override"] else piece[0], statement)


class MySqlSession:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._connection, self._server, self._id = _open(options, options["connect_timeout"])
        # The limit was for the greeting and the login, which `connect_timeout` does not cover.
        self._connection._read_timeout = None
        self._running = False
        self._killed = False  # a KILL was sent during the current statement
        self._terminated = False  # a KILL was sent for the whole session
        self.last_types: list[int] = []  # of the last result's columns, as the protocol numbers them

    @property
    def label(self) -> str:
        return f"session {self._id}"

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        with self._under_way(statement):
            return self._run(statement, keep, notify)

    def stream(self, query: str, size: int) -> Iterator[Sequence[Any]]:
        """All its rows, in batches."""
        with self._under_way(query):
            cursor = self._connection.cursor(SSCursor)
            cursor.execute(_with_plain_comments(query))
            try:
                while rows := cursor.fetchmany(size):
                    yield rows
            except GeneratorExit:  # the driver would read to the end
                self._connection._result.unbuffered_active = False
                self._connection.close()
                raise

    @contextmanager
    def _under_way(self, statement: str) -> Iterator[None]:
        if self._connection.server_status & SERVER_STATUS.SERVER_STATUS_NO_BACKSLASH_ESCAPES:
            refuse_backslashes(statement, "the sql_mode NO_BACKSLASH_ESCAPES")
        self._killed, self._running = False, True
        try:
            yield
        except (pymysql.Error, UnicodeError) as error:
            if not self._connection.open and self._connection._result:
                # Or the driver's finalisers would read on from the closed socket, with a traceback.
                self._connection._result.unbuffered_active = False
            if self._terminated or not self._connection.open:
                raise NoAnswerError(str(_translated(error))) from error
            raise _translated(error) from error
        finally:
            self._running = False
        if self._terminated:
            raise NoAnswerError("interrupted")
        if self._killed:  # SLEEP() and its like answer a kill by returning early
            raise DatabaseError("interrupted")

    def _run(self, statement: str, keep: int, notify: Notify) -> Result:
        result = Result()
        cursor = self._connection.cursor(SSCursor)
        cursor.execute(_with_plain_comments(statement))
        while True:  # a procedure gives a result for each of its queries, then its own
            if cursor.description:
                self.last_types = [column[1] for column in cursor.description]
                result = Result(tuple(column[0] for column in cursor.description), cursor.fetchmany(keep))
                deque(cursor.fetchall_unbuffered(), maxlen=0)
            elif not result.columns and (cursor.rowcount or _WRITE.match(statement)):
                result = Result(changed=cursor.rowcount)
            warned = cursor.warning_count
            if not cursor.nextset():
                break
        for level, code, message in self._connection.show_warnings() if warned else ():
            notify(f"{level} {code}: {message}")
        return result

    def interrupt(self) -> None:
        self._kill(whole_session=False)

    def terminate(self) -> None:
        # A procedure's handler can catch KILL QUERY and go on to its next statement.
        self._kill(whole_session=True)

    def confirm_end(self) -> None:
        wait_for_end_of_session(self._is_listed)

    def _kill(self, *, whole_session: bool) -> None:
        if not self._running:
            return
        with self._second_connection() as cursor:
            if not self._running:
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
        with self._second_connection() as cursor:
            cursor.execute("select id from information_schema.processlist where id = %s", [self._id])
            return cursor.fetchone() is not None

    @contextmanager
    def _second_connection(self) -> Iterator[Any]:
        """Give a cursor of another session on the same server."""
        connection, server, _ = _open(self._options, CANCEL_SECONDS)
        try:
            with connection, connection.cursor() as cursor:
                # Behind a load balancer, the same number on another server is somebody else's session.
                if server != self._server:
                    raise DatabaseError("a second connection reached another server")
                yield cursor
        except pymysql.Error as error:
            raise _translated(error) from error

    def roll_back(self) -> bool:
        self.run("do 0", keep=0)  # the driver notes the server's status only from a reply without rows
        was_open = bool(self._connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)
        if was_open:
            self.run("rollback", keep=0)
        return was_open

    def close(self) -> None:
        # Left to the server, the rollback would go on after the task had ended.
        with suppress(pymysql.Error):
            self._connection.rollback()
        with suppress(pymysql.Error):
            self._connection.close()


def connect(settings: Mapping[str, str], root: Path) -> MySqlSession:
    return MySqlSession(driver_options(server_settings(settings, "mysql")))


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> ServerProber:
    session = connect({**settings, "connect_timeout": str(math.ceil(seconds))}, root)
    # The server's own limit holds even if this process is killed. MariaDB and MySQL each know one.
    for limit in ("max_statement_time = {}", "max_execution_time = {}000"):
        with suppress(DatabaseError):
            session.run(f"set {limit.format(math.ceil(seconds + 1))}", keep=0)
    return ServerProber(_DIALECT, session, "start transaction read only", seconds)


def _open(options: dict[str, Any], seconds: float) -> tuple[Any, object, int]:
    """Return a connection, what tells its server from others, and the number of its session there."""
    # No decoders: values stay as the server writes them.
    options = options | {"connect_timeout": seconds, "read_timeout": seconds, "conv": encoders}
    try:
        connection = pymysql.connect(
            **options,
            autocommit=True,
            client_flag=CLIENT.MULTI_STATEMENTS,  # what stands between two custom delimiters may be several
            program_name="dawnline",
        )
        with connection.cursor() as cursor:
            cursor.execute("select @@hostname, @@port, connection_id()")
            hostname, port, session_id = cursor.fetchall()[0]
            return connection, (hostname, port), int(session_id)
    except (pymysql.Error, OSError, ValueError, RuntimeError) as error:
        raise _translated(error) from None


def _translated(error: Exception) -> DatabaseError:
    if not isinstance(error, pymysql.Error) or len(error.args) < 2:
        return DatabaseError(str(error))
    code, message = error.args[:2]
    line = _LINE.search(message) if code == ER.PARSE_ERROR else None
    kind = MissingTableError if code == ER.NO_SUCH_TABLE else DatabaseError
    return kind(f"{message or 'the connection is closed'} ({code})", int(line[1]) if line else None)
