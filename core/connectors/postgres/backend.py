"""Finds and ends the PostgreSQL server process (the "backend") of a session, through a second connection."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psycopg
from psycopg.conninfo import make_conninfo

from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS, UNIDENTIFIED_SESSION
from dawnline.core.interfaces.session import DatabaseError

_SERVER_IDENTITY_SQL = "concat_ws(' ', inet_server_addr(), inet_server_port(), pg_is_in_recovery())"
# A process id is used again, but not with the same start. No setting of a session changes this text.
_START_SQL = "encode(timestamptz_send(backend_start), 'hex')"
# This function is behind the view pg_stat_activity. A new session takes three times as long to read the view.
_BACKEND_QUERY = (
    f"select pid, {_START_SQL}, {_SERVER_IDENTITY_SQL} from pg_stat_get_activity(pg_backend_pid())"
)


class BackendIdentity(NamedTuple):
    """Tells one server process from every other, also after a restart of the server."""

    pid: int
    started: str
    server: str
    host: dict[str, str]  # which of the address's hosts has answered


class PostgresBackend:
    """The server process that serves one connection. It has no identity behind a connection pooler."""

    def __init__(self, address: str, identity: BackendIdentity | None) -> None:
        self._address = address
        self.identity = identity

    @classmethod
    def of_connection(cls, address: str, connection: psycopg.Connection) -> "PostgresBackend":
        row = None
        with suppress(psycopg.Error):  # Another database with this protocol may lack these functions.
            row = connection.execute(_BACKEND_QUERY).fetchone()
        info = connection.info
        # A pooler gives its clients other process ids, and may lend this process to another client.
        if row is None or row[0] != info.backend_pid:
            return cls(address, None)
        pid, started, server = row
        host = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}
        return cls(address, BackendIdentity(pid, started, server, host))

    @classmethod
    def of_handle(cls, address: str, handle: str) -> "PostgresBackend":
        if not handle:
            raise DatabaseError(UNIDENTIFIED_SESSION)
        return cls(address, BackendIdentity(*json.loads(handle)))

    @property
    def handle(self) -> str:
        return json.dumps(self.identity) if self.identity else ""

    def terminate(self) -> bool:
        """End the session in a way that no statement can catch. Return whether the signal was sent."""
        query = f"select pg_terminate_backend(pid) from pg_stat_activity where pid = %s and {_START_SQL} = %s"
        return self._ask_about_backend(query) == (True,)

    def is_listed(self) -> bool:
        """Return whether the session may still exist."""
        # The start is NULL if this user may not see it.
        query = f"select 1 from pg_stat_activity where pid = %s and ({_START_SQL} = %s) is not false"
        return self._ask_about_backend(query) is not None

    def _ask_about_backend(self, query: str) -> tuple[object, ...] | None:
        if self.identity is None:
            raise DatabaseError(UNIDENTIFIED_SESSION)
        with self._second_connection(self.identity) as connection:
            return connection.execute(query, [self.identity.pid, self.identity.started]).fetchone()

    @contextmanager
    def _second_connection(self, identity: BackendIdentity) -> Iterator[psycopg.Connection]:
        try:
            address = make_conninfo(self._address, **identity.host)
            with psycopg.connect(address, autocommit=True, connect_timeout=CANCEL_SECONDS) as second:
                if second.execute(f"select {_SERVER_IDENTITY_SQL}").fetchone() != (identity.server,):
                    raise DatabaseError("a second connection reached another server")
                yield second
        except psycopg.Error as error:
            raise DatabaseError(str(error).strip()) from None
