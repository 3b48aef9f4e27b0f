"""State in a schema of a PostgreSQL database, which many machines share."""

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

from dawnline.core.errors import RefusedError, UnreachableError
from dawnline.core.project.tls import with_postgres_ca_used
from dawnline.core.project.urls import url_settings
from dawnline.core.store.database import BUSY_SECONDS, Database, OutageError, driver_error
from dawnline.core.store.news import CHANNEL, Topic

_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "dawnline",
    # A server that has vanished is noticed within some 20 seconds.
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
# Work is started on the strength of a commit, so that must be on disk whatever the server's default is.
_SESSION = """SET search_path = {}; SET jit = off; SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
_SILENT_SECONDS = 8  # a writer that says nothing for so long is paused or cut off, and loses its turn
_BEGIN_WRITE = f"""BEGIN; SET LOCAL idle_in_transaction_session_timeout = '{_SILENT_SECONDS}s';
    SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock({{}});
    SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"""
# The server's own timeout misses one that was paused in the middle of a statement.
_EVICT = f"""ROLLBACK; SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objid = {{}} AND datname = current_database()
    AND wait_event_type = 'Client' AND state_change < now() - interval '{_SILENT_SECONDS}s'"""
_ENCODINGS_FOR_ALL_TEXT = ("UTF8", "SQL_ASCII")  # the second stores our UTF-8 unchanged
_TABLES = """SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s AND relkind IN ('r', 'p')"""


class _TextDumper(StrDumperUnknown):
    """What a server or a task has said may hold a NUL, which PostgreSQL's text cannot."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\\x00").encode(errors="backslashreplace")


class PostgresDatabase(Database):
    """Writers take turns by an advisory lock, as they do in SQLite."""

    is_shared = True

    def __init__(self, url: str) -> None:
        given = with_postgres_ca_used(url_settings(url, "postgres"), os.environ)
        self._options = _DEFAULTS | given | {"client_encoding": "utf8"}
        self._schema = self._options.pop("schema", "dawnline")
        if "database" in self._options:
            self._options["dbname"] = self._options.pop("database")
        self._hosts = self._options.pop("hosts")
        self._lock = zlib.crc32(f"dawnline {self._schema}".encode())
        self._writer: psycopg.Connection | None = None
        self._closed = threading.Event()
        self._murmur = threading.Thread(target=self._keep_turn, name="turn", daemon=True)
        engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, max_overflow=-1, use_native_hstore=False
        )
        super().__init__(engine, f"{self._hosts}/{self._options.get('dbname', '')}")

    @classmethod
    def open(cls, url: str) -> Self:
        """Create or migrate it as needed."""
        return cls(url)._migrated()

    def read(self) -> AbstractContextManager[Connection]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction(lambda driver: driver.execute(begin, prepare=False))

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._transaction(self._await_turn) as connection:
            self._writer = connection.connection.driver_connection
            if self._murmur.ident is None:
                self._murmur.start()
            try:
                yield connection
            finally:
                self._writer = None

    def singly(self) -> AbstractContextManager[Connection]:
        """Each statement commits by itself, out of turn. So a worker that is paused holds up nobody."""
        return self._transaction(lambda _: None)

    def lets_us_lead(self) -> bool:
        with self.read() as connection:
            return bool(
                connection.exec_driver_sql("SELECT has_table_privilege('instance', 'UPDATE')").scalar()
            )

    @contextmanager
    def listening(self, hear: Callable[[Topic], None]) -> Iterator[None]:
        """`hear` is called on another thread; and for every topic whenever news may have been missed."""
        turn, over = threading.Lock(), threading.Event()

        def tell(topic: Topic) -> None:
            with turn:
                if not over.is_set():
                    hear(topic)

        threading.Thread(target=self._listen, args=(tell, over), name="listener", daemon=True).start()
        try:
            yield
        finally:
            with turn:
                over.set()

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
            with self._begun(begin) as connection, connection.begin():
                yield connection
        except (DBAPIError, psycopg.Error) as error:
            cause = driver_error(error)
            if isinstance(cause, psycopg.IntegrityError | psycopg.DataError):
                raise
            self._engine.dispose()  # the idle connections have most likely gone too
            passing = isinstance(cause, psycopg.OperationalError | psycopg.InternalError)
            text = f"cannot use the state database {self.name}: {str(cause).strip().partition(chr(10))[0]}"
            raise (OutageError if passing else UnreachableError)(text) from None

    def _begun(self, begin: Callable[[psycopg.Connection], object], *, again: bool = True) -> Connection:
        """A connection that has lain idle across a restart of the server is replaced."""
        connection = self._engine.connect()
        driver = connection.connection.driver_connection
        assert driver
        try:
            begin(driver)
        except BaseException as error:
            was_cut = driver.broken and isinstance(error, psycopg.Error)
            connection.invalidate()
            connection.close()
            if not (again and was_cut):
                raise
            self._engine.dispose()
            return self._begun(begin, again=False)
        return connection

    def _await_turn(self, driver: psycopg.Connection) -> None:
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
                    run(_EVICT.format(self._lock))

    def _keep_turn(self) -> None:
        """Tells the server that a writer which is busy computing is not paused."""
        while not self._closed.wait(_SILENT_SECONDS / 4):
            with suppress(psycopg.Error):
                if driver := self._writer:
                    driver.execute("", prepare=False)

    def _listen(self, tell: Callable[[Topic], None], over: threading.Event) -> None:
        topics = {f"{self._schema} {topic}": topic for topic in Topic}
        while not over.is_set():
            with suppress(psycopg.Error), self._connect() as driver:
                driver.execute(f"LISTEN {CHANNEL}")
                for topic in Topic:
                    tell(topic)
                while not over.is_set():
                    for news in driver.notifies(timeout=1):
                        if news.payload in topics:
                            tell(topics[news.payload])
            over.wait(1)

    def _check_encoding(self, connection: Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in _ENCODINGS_FOR_ALL_TEXT:
            raise RefusedError(
                f"the state database {self.name} has the encoding {encoding}, which cannot hold all text:"
                " use one made with `createdb --encoding UTF8 --template template0`,"
                " and copy any state there with pg_dump"
            )

    def _format(self) -> str | None:
        name = self._engine.dialect.identifier_preparer.quote_identifier(self._schema)
        with self.read() as connection:
            self._check_encoding(connection)
            tables = connection.exec_driver_sql(_TABLES, (self._schema,)).scalars().all()
            if "alembic_version" in tables:
                # Named in full, as the search path hides a schema that this role may not use.
                query = f"SELECT version_num FROM {name}.alembic_version"
                return str(connection.exec_driver_sql(query).scalar())
        if tables:
            raise RefusedError(
                f"the schema {self._schema} of {self.name} holds another program's tables:"
                " name another with ?schema=NAME"
            )
        with self.write() as connection:
            # CREATE SCHEMA IF NOT EXISTS would need the right to create one, even if it is there.
            if not connection.exec_driver_sql(
                "SELECT FROM pg_namespace WHERE nspname = %s", (self._schema,)
            ).rowcount:
                connection.exec_driver_sql(f"CREATE SCHEMA {name}")
        return None
