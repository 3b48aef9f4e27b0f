"""Finds and ends the PostgreSQL server process (the "backend") of a session, through a second connection."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg.conninfo import make_conninfo

from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS
from dawnline.core.interfaces.session import DatabaseError

_SERVER_IDENTITY_SQL = "concat_ws(' ', inet_server_addr(), inet_server_port(), pg_is_in_recovery())"
# This function is behind the view pg_stat_activity. A new session takes three times as long to read the view.
_BACKEND_QUERY = (
    f"select pid, backend_start::text, {_SERVER_IDENTITY_SQL} from pg_stat_get_activity(pg_backend_pid())"
)


class PostgresBackend:
    """Identifies the server process that serves one connection."""

    def __init__(self, connection: psycopg.Connection, address: str) -> None:
        identity = None
        with suppress(psycopg.Error):  # Another database with this protocol may lack that function.
            identity = connection.execute(_BACKEND_QUERY).fetchone()
        self.pid, self._started, self._server_identity = identity or (None, None, None)
        self._address = address
        self._host: dict[str, str] = {}  # which of the address's hosts has answered
        self.is_direct = False  # True if no connection pooler is between us and the server.
        if identity:
            info = connection.info
            # A pooler gives its clients other process ids, and may lend this process to another client.
            self.is_direct = self.pid == info.backend_pid
            self._host = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}

    def terminate(self) -> bool:
        """End the session in a way that no statement can catch. Return whether the signal was sent."""
        if not self.is_direct:
            return False
        query = (
            "select pg_terminate_backend(pid) from pg_stat_activity"
            " where pid = %s and backend_start::text = %s"
        )
        with self._second_connection() as connection:
            return connection.execute(query, [self.pid, self._started]).fetchone() == (True,)

    def is_listed(self) -> bool:
        """Return whether the session may still exist."""
        if not self.is_direct:
            raise DatabaseError("the session cannot be identified, as happens behind a connection pooler")
        with self._second_connection() as connection:
            listed = connection.execute("select 1 from pg_stat_activity where pid = %s", [self.pid])
            return listed.fetchone() is not None

    @contextmanager
    def _second_connection(self) -> Iterator[psycopg.Connection]:
        try:
            address = make_conninfo(self._address, **self._host)
            with psycopg.connect(address, autocommit=True, connect_timeout=CANCEL_SECONDS) as second:
                if second.execute(f"select {_SERVER_IDENTITY_SQL}").fetchone() != (self._server_identity,):
                    raise DatabaseError("a second connection reached another server")
                yield second
        except psycopg.Error as error:
            raise DatabaseError(str(error).strip()) from None
