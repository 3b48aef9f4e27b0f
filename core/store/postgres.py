"""Keeps the state in a schema of a PostgreSQL database, which many machines share."""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Self

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError

from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.common.urls import POSTGRES_SCHEMES, parse_url
from dawnline.core.config.tls import with_postgres_ca_used
from dawnline.core.store.database import BUSY_SECONDS, Database, OutageError, driver_error
from dawnline.core.store.notifications import CHANNEL, NotificationTopic

_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "dawnline",
    # A server that has vanished is noticed within about 20 seconds.
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
# Tasks start after a commit, so each commit must reach the disk, whatever the server's default is.
_SESSION = """SET search_path = {}; SET jit = off; SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
# A writer that sends nothing for this long is taken to be paused or disconnected, and loses the write lock.
_SILENT_SECONDS = 8
# This waits one second for the write lock. `_begin_write` fills in the lock's number, and tries again.
_BEGIN_WRITE = f"""BEGIN; SET LOCAL idle_in_transaction_session_timeout = '{_SILENT_SECONDS}s';
    SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock({{}});
    SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"""
# This disconnects a silent holder of the write lock.
# The server's own timeout misses a writer that was paused in the middle of a statement.
_END_SILENT_WRITER = f"""ROLLBACK; SELECT pg_terminate_backend(pid)
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objid = {{}} AND datname = current_database()
    AND wait_event_type = 'Client' AND state_change < now() - interval '{_SILENT_SECONDS}s'"""
_ENCODINGS_FOR_ALL_TEXT = ("UTF8", "SQL_ASCII")  # SQL_ASCII stores our UTF-8 unchanged.
_TABLES = """SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s AND relkind IN ('r', 'p')"""


class _TextDumper(StrDumperUnknown):
    """Escapes NUL characters. A task's or a server's message may hold them, but PostgreSQL's text cannot."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\\x00").encode(errors="backslashreplace")


class PostgresDatabase(Database):
    """The state of a shared project. An advisory lock allows only one writer at a time, as in SQLite."""

    is_shared = True

    def __init__(self, url: str) -> None:
        given = with_postgres_ca_used(parse_url(url, POSTGRES_SCHEMES), os.environ)
        self._options = _DEFAULTS | given | {"client_encoding": "utf8"}
        self._schema = self._options.pop("schema", "dawnline")
        if "database" in self._options:
            self._options["dbname"] = self._options.pop("database")
        self._hosts = self._options.pop("hosts")
        self._lock = zlib.crc32(f"dawnline {self._schema}".encode())
        self._writer: psycopg.Connection | None = None  # the connection that holds the write lock
        self._closed = threading.Event()
        self._keep_alive = threading.Thread(target=self._keep_writer_alive, name="keep alive", daemon=True)
        engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, max_overflow=-1, use_native_hstore=False
        )
        super().__init__(engine, f"{self._hosts}/{self._options.get('dbname', '')}")

    @classmethod
    def open(cls, url: str) -> Self:
        """Open the database, and create or migrate its tables as needed."""
        return cls(url)._migrated()

    def read(self) -> AbstractContextManager[Connection]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction(lambda driver: driver.execute(begin, prepare=False))

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._transaction(self._begin_write) as connection:
            self._writer = connection.connection.driver_connection
            if self._keep_alive.ident is None:  # The thread has not been started yet.
                self._keep_alive.start()
            try:
                yield connection
            finally:
                self._writer = None

    def autocommit(self) -> AbstractContextManager[Connection]:
        """Commit each statement by itself, without the write lock. So a paused worker blocks nobody."""
        return self._transaction(lambda _: None)

    def can_run_engine(self) -> bool:
        with self.read() as connection:
            query = "SELECT has_table_privilege('instance', 'UPDATE')"
            return bool(connection.exec_driver_sql(query).scalar())

    @contextmanager
    def listening(self, callback: Callable[[NotificationTopic], None]) -> Iterator[None]:
        """Call `callback` on another thread for each notification.

        Whenever notifications may have been missed, `callback` is called once for every topic.
        """
        lock = threading.Lock()
        stopped = threading.Event()

        def deliver(topic: NotificationTopic) -> None:
            with lock:
                if not stopped.is_set():
                    callback(topic)

        threading.Thread(target=self._listen, args=(deliver, stopped), name="listener", daemon=True).start()
        try:
            yield
        finally:
            with lock:
                stopped.set()

    def close(self) -> None:
        self._closed.set()
        super().close()

    def _connect(self) -> psycopg.Connection:
        driver = psycopg.connect(
            make_conninfo(f"postgresql://{self._hosts}", **self._options), autocommit=True
        )
        driver.adapters.register_dumper(str, _TextDumper)
        driver.execute(SQL(_SESSION).format(Identifier(self._schema)))
        return driver

    @contextmanager
    def _transaction(self, begin: Callable[[psycopg.Connection], object]) -> Iterator[Connection]:
        try:
            with self._connect_and_begin(begin) as connection, connection.begin():
                yield connection
        except (DBAPIError, psycopg.Error) as error:
            cause = driver_error(error)
            if isinstance(cause, psycopg.IntegrityError | psycopg.DataError):
                raise
            self._engine.dispose()  # The idle connections are probably broken too.
            is_temporary = isinstance(cause, psycopg.OperationalError | psycopg.InternalError)
            error_class = OutageError if is_temporary else UnreachableError
            first_line = str(cause).strip().partition("\n")[0]
            raise error_class(f"cannot use the state database {self.name}: {first_line}") from None

    def _connect_and_begin(
        self, begin: Callable[[psycopg.Connection], object], *, may_retry: bool = True
    ) -> Connection:
        """Begin a transaction. Replace a connection that was idle while the server restarted."""
        connection = self._engine.connect()
        driver = connection.connection.driver_connection
        assert driver
        try:
            begin(driver)
        except BaseException as error:
            was_disconnected = driver.broken and isinstance(error, psycopg.Error)
            connection.invalidate()
            connection.close()
            if not (may_retry and was_disconnected):
                raise
            self._engine.dispose()
            return self._connect_and_begin(begin, may_retry=False)
        return connection

    def _begin_write(self, driver: psycopg.Connection) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        run = partial(driver.execute, prepare=False)
        while True:
            try:
                run(_BEGIN_WRITE.format(self._lock))
                return
            except psycopg.errors.LockNotAvailable:
                if time.monotonic() > deadline:
                    raise
                with suppress(psycopg.errors.InsufficientPrivilege):
                    run(_END_SILENT_WRITER.format(self._lock))

    def _keep_writer_alive(self) -> None:
        """Send empty queries, so that a writer that is busy computing does not look paused to the server."""
        while not self._closed.wait(_SILENT_SECONDS / 4):
            with suppress(psycopg.Error):
                if driver := self._writer:
                    driver.execute("", prepare=False)

    def _listen(self, deliver: Callable[[NotificationTopic], None], stopped: threading.Event) -> None:
        topics = {f"{self._schema} {topic}": topic for topic in NotificationTopic}
        while not stopped.is_set():
            with suppress(psycopg.Error), self._connect() as driver:
                driver.execute(f"LISTEN {CHANNEL}")
                for topic in NotificationTopic:
                    deliver(topic)
                while not stopped.is_set():
                    for notification in driver.notifies(timeout=1):
                        if notification.payload in topics:
                            deliver(topics[notification.payload])
            stopped.wait(1)

    def _check_encoding(self, connection: Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in _ENCODINGS_FOR_ALL_TEXT:
            raise RefusedError(
                f"the state database {self.name} has the encoding {encoding}, which cannot hold all text:"
                " use one made with `createdb --encoding UTF8 --template template0`,"
                " and copy any state there with pg_dump"
            )

    def _format(self) -> str | None:
        """Return the format of the stored tables, which is the id of their last migration.

        If there are no tables yet, make sure that the schema exists, and return None.
        """
        quoted_schema = self._engine.dialect.identifier_preparer.quote_identifier(self._schema)
        with self.read() as connection:
            self._check_encoding(connection)
            tables = connection.exec_driver_sql(_TABLES, (self._schema,)).scalars().all()
            if "alembic_version" in tables:
                # Name the schema in the query. If this user has no rights on the schema, the error then
                # says so. Without the name, PostgreSQL would say that the table does not exist.
                query = f"SELECT version_num FROM {quoted_schema}.alembic_version"
                return str(connection.exec_driver_sql(query).scalar())
        if tables:
            raise RefusedError(
                f"the schema {self._schema} of {self.name} holds another program's tables:"
                " name another with ?schema=NAME"
            )
        with self.write() as connection:
            # CREATE SCHEMA IF NOT EXISTS would need the right to create one, even if it is there.
            query = "SELECT FROM pg_namespace WHERE nspname = %s"
            has_schema = connection.exec_driver_sql(query, (self._schema,)).rowcount
            if not has_schema:
                connection.exec_driver_sql(f"CREATE SCHEMA {quoted_schema}")
        return None
