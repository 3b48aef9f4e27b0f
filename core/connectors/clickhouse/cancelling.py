"""Cancels a statement, and finds out whether it has really stopped. Three things make that hard.

- A mutation, such as that of ALTER ... DELETE, continues after its statement is killed.
- Each server knows only its own queries, and a load balancer may send our request to another server.
- A statement with ON CLUSTER waits in a shared queue, from which KILL QUERY does not remove it.
"""

import json
import re
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cached_property

from dawnline.core.connectors.clickhouse.client import DRIVER_ERRORS, ClickHouseClient
from dawnline.core.connectors.clickhouse.dialect import DIALECT
from dawnline.core.connectors.clickhouse.proxies import has_id_comment
from dawnline.core.connectors.shared.warehouses.session import ServerQuery
from dawnline.core.interfaces.session import DatabaseError
from dawnline.core.sql.lexer import scan_code
from dawnline.core.sql.parameters import string_literal

_TRIES = 6  # Each try has a new connection, so that a load balancer can choose another server.
_LIGHTWEIGHT_DELETE = ["UPDATE", "_row_exists", "=", "0"]


@dataclass(slots=True)
class QueryDetails:
    """Says what a statement may leave behind. It is stored in the handle, so it holds no name or SQL."""

    table_hash: int = 0  # the table that it may mutate, as sipHash64(database, table)
    started_at: int = 0  # by the server's clock
    is_on_cluster: bool = False
    has_id_comment: bool = False  # The server may know it under another id; see proxies.py.

    def as_text(self) -> str:
        return json.dumps(asdict(self))


class QueryCanceller:
    """Stops one statement, through a connection of its own. Several threads may use it."""

    def __init__(self, query: ServerQuery, connect: Callable[[], ClickHouseClient]) -> None:
        self.query = query
        self.text = ""  # the statement; another process learns it from the server
        self._connect = connect
        self._lock = threading.Lock()
        self._servers: set[str] = set()  # the servers that have answered
        self._own_server: str | None = None  # the server that has listed the statement
        self._has_killed_mutation = False

    def cancel(self) -> None:
        """Send KILL QUERY in any case, because the user may not be allowed to list queries or mutations."""
        with self._lock, closing(self._client):
            tries = 1
            try:
                if self._is_listed():
                    tries = _TRIES
                self._kill_own_mutations()
            finally:
                for _ in range(tries):
                    if self._kill(f"kill query where {self._is_own_query} async"):
                        break
                    self._client.close()

    def is_running(self) -> bool:
        """Raise DatabaseError if the servers cannot tell."""
        with self._lock:
            try:
                if self._is_listed():
                    return True
                mutations = self._unfinished_mutations()
            finally:
                self._client.close()
            if any(mutations.values()):
                return True
            if mutations and not self._has_killed_mutation:
                raise DatabaseError(f"it may have started {', '.join(mutations)}; see system.mutations")
            if self._details.is_on_cluster:
                raise DatabaseError("ON CLUSTER cannot be cancelled; see system.distributed_ddl_queue")
            return False

    @cached_property
    def _client(self) -> ClickHouseClient:
        client = self._connect()
        client.database = None  # The statement may have dropped it.
        return client

    @property
    def _details(self) -> QueryDetails:
        return QueryDetails(**json.loads(self.query.details or "{}"))

    @property
    def _is_own_query(self) -> str:
        condition = f"query_id = {string_literal(self.query.token, DIALECT)}"
        if self._details.has_id_comment:
            condition += f" or {has_id_comment(self.query.token)}"
        return condition

    @property
    def _is_on_table(self) -> str:
        return f"sipHash64(database, table) = {self._details.table_hash}"

    def _is_listed(self) -> bool:
        """Return whether a server runs the query. If so, the connection to that server stays open."""
        listing = f"select hostName(), count(), any(query) from system.processes where {self._is_own_query}"
        for _ in range(_TRIES):
            rows = self._client.ask(listing)
            if [len(row) for row in rows] != [3]:
                raise DatabaseError("the server does not list its queries in system.processes")
            ((server, count, text),) = rows
            self._servers.add(server)
            if count:
                self._own_server = server
                self.text = self.text or str(text)
                return True
            if server == self._own_server:
                return False
            self._client.close()
        if len(self._servers) > 1:
            raise DatabaseError("several servers share this address, and the query's own one was not found")
        return False

    def _kill_own_mutations(self) -> None:
        for mutation_id, is_own in self._unfinished_mutations().items():
            if is_own:
                condition = f"{self._is_on_table} and mutation_id = {string_literal(mutation_id, DIALECT)}"
                self._kill(f"kill mutation where {condition}")
                self._has_killed_mutation = True

    def _kill(self, statement: str) -> bool:
        """Return whether the server had something to kill."""
        try:
            return bool(self._client.ask(statement))
        except DRIVER_ERRORS as error:
            if "NOTHING_TO_KILL" in str(error):
                return False
            raise

    def _unfinished_mutations(self) -> dict[str, bool]:
        """Return the ids of the table's mutations since the statement began, and whether each is its own."""
        if not self._details.table_hash:
            return {}
        commands = self._client.ask(
            f"select mutation_id, command from system.mutations where not is_done and {self._is_on_table}"
            f" and toUnixTimestamp(create_time) >= {self._details.started_at}"
        )
        if not commands:
            return {}
        # Both texts must be in the server's own spelling.
        ((statement,),) = self._client.ask(
            f"select ifNull(formatQuerySingleLineOrNull({string_literal(self.text, DIALECT)}), '')"
        )
        mutations: dict[str, bool] = {}
        for mutation_id, command in commands:
            mutations[mutation_id] = mutations.get(mutation_id, True) and has_command(statement, command)
        return mutations


def has_command(statement: str, command: str) -> bool:
    """Return whether a command in system.mutations is a whole part of the statement."""
    statement_words = _plain_words(statement)
    command_words = _plain_words(command)
    if statement_words[:1] == ["DELETE"] and command_words[:4] == _LIGHTWEIGHT_DELETE:
        command_words = command_words[4:]
    whole_part = rf" {re.escape(' '.join(command_words))}(?:\Z| , | SETTINGS )"
    return bool(re.search(whole_part, " ".join(statement_words)))


def _plain_words(sql: str) -> list[str]:
    """Return the tokens without brackets and qualifiers, because the server adds some to a mutation."""
    words = [sql[token.start : token.end] for token in scan_code(sql, DIALECT)]
    plain: list[str] = []
    for word in words:
        if word == "." and plain and not plain[-1].isdigit():
            plain.pop()
        elif word not in ("(", ")"):
            plain.append(word)
    return plain
