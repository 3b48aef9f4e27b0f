"""Runs SQL on Trino.

Sending a statement only gives it an id. Trino starts it when the client first asks for its progress.
So the id is stored before the query can run, and a statement whose id never arrived does not run.
"""

import base64
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from trino import exceptions
from trino.client import TrinoRequest, TrinoStatus

from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS
from dawnline.core.connectors.shared.warehouses.session import (
    TASK_OPTIONS,
    ColumnTypes,
    QueryOutput,
    ServerQuery,
    SessionOptions,
    StatementRequest,
    WarehouseSession,
)
from dawnline.core.connectors.trino.client import NO_TRANSACTION, new_client_session, new_request, open_http
from dawnline.core.connectors.trino.connector import TrinoSettings
from dawnline.core.connectors.trino.dialect import DIALECT
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, NoAnswerError

_REQUEST_SECONDS = 60
_POLL_SECONDS = 2  # The server holds a request for progress for up to a second.
_POLL_TRIES = 8  # Asking for the same page again is safe. The pauses add up to about 25 seconds.
_CHECK_POLL_TRIES = 2
_GONE = 410  # The server does not know the query.
_MAX_SHOWN_BODY = 200
_DECODERS: dict[str, Callable[[str], object]] = {
    "double": float,
    "real": float,
    "varbinary": base64.b64decode,
}


class TrinoSession(WarehouseSession):
    """Sends each statement over HTTP, and follows its pages to the end."""

    query_noun = "Trino query"
    dialect = DIALECT
    # ValueError and KeyError come from an answer that is not Trino's JSON.
    driver_errors = (exceptions.Error, exceptions.HttpError, OSError, ValueError, KeyError)

    def __init__(self, settings: TrinoSettings, root: Path, options: SessionOptions) -> None:
        super().__init__()
        self._settings = settings
        self._root = root
        self._poll_tries = _CHECK_POLL_TRIES if options.seconds else _POLL_TRIES
        self._state = new_client_session(settings)
        self._http = open_http(settings, root)
        seconds = max(options.seconds or _REQUEST_SECONDS, _POLL_SECONDS)
        self._client = new_request(settings, self._state, self._http, seconds)
        self._column_types: ColumnTypes = []

    def describe_query(self, sql: str) -> ColumnTypes:
        self.run(f"select * from (\n{sql}\n) limit 0", keep=0)
        return self._column_types

    def describe_table(self, parts: tuple[str, ...]) -> tuple[tuple[str, ...], ColumnTypes]:
        try:
            return super().describe_table(parts)
        except MissingTableError as error:
            if "Schema '" in str(error):
                raise MissingTableError(f"the table {'.'.join(parts)} does not exist: {error}") from error
            raise

    def roll_back(self) -> bool:
        if self._state.transaction_id == NO_TRANSACTION:
            return False
        self.run("rollback", keep=0)
        return True

    def close(self) -> None:
        self._http.close()

    def _execute(self, request: StatementRequest) -> QueryOutput:
        self._client.max_attempts = 1
        try:
            status = self._read_page(self._client.post(request.text))
        except self.driver_errors as error:
            if isinstance(error, exceptions.TrinoQueryError):
                raise
            raise DatabaseError(self._cause_of(error)) from error
        request.query.details = urlsplit(status.next_uri or "").path
        self._report_id(request, status.id)
        self._client.max_attempts = self._poll_tries
        output = QueryOutput()
        output.batches = self._follow(status, request, output)
        return output

    def _follow(self, status: TrinoStatus, request: StatementRequest, output: QueryOutput) -> Iterator[Any]:
        """Yield the rows of each page. Fill in `output` as the server says more about the statement."""
        self._column_types = []
        while True:
            if status.columns:
                self._column_types = [(column["name"], column["type"]) for column in status.columns]
            if status.update_type:  # Its one row only repeats the count.
                output.columns = ()
                output.changed = status.update_count
            else:
                output.columns = tuple(name for name, _ in self._column_types)
                yield _decoded(status.rows, self._column_types)
            if not status.next_uri:
                break
            if self._interrupted.is_set():
                raise DatabaseError("the statement was cancelled, or had just ended")
            status = self._read_page(self._client.get(status.next_uri))
        for warning in status.warnings:
            request.notify(f"warning: {warning['message']}")

    def _read_page(self, response: requests.Response) -> TrinoStatus:
        _raise_for_status(response)
        status = self._client.process(response)
        if self._settings.uses_tls and (status.next_uri or "").startswith("http:"):
            raise exceptions.HttpError(
                "the server asks to go on without TLS; behind a proxy, it needs http-server.process-forwarded"
            )
        if transaction := response.headers.get("X-Trino-Started-Transaction-Id"):
            self._state.transaction_id = transaction
        if "X-Trino-Clear-Transaction-Id" in response.headers:
            self._state.transaction_id = NO_TRANSACTION
        return status

    def _cancel(self, query: ServerQuery) -> None:
        """Cancel it by its first page too, which also reaches a query that the server is still parsing."""
        if not query.server_id:
            return
        with self._second_client() as client:
            if query.details:
                client.delete(client.get_url(query.details))
            response = client.delete(client.get_url(f"/v1/query/{query.server_id}"))
        if response.status_code != _GONE:
            _raise_for_status(response)

    def _is_running(self, query: ServerQuery) -> bool:
        if not query.server_id:
            return False
        with self._second_client() as client:
            response = client.get(client.get_url(f"/v1/query/{query.server_id}"))
        if response.status_code == _GONE:
            return False
        _raise_for_status(response)
        return response.json()["state"] not in ("FINISHED", "FAILED")

    @contextmanager
    def _second_client(self) -> Iterator[TrinoRequest]:
        """Open a connection that another thread may use."""
        with open_http(self._settings, self._root) as http:
            yield new_request(self._settings, self._state, http, CANCEL_SECONDS)

    def _translate_error(self, error: Exception) -> DatabaseError:
        if not isinstance(error, exceptions.TrinoQueryError):
            return NoAnswerError(self._cause_of(error))
        is_missing = error.error_name in ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND")
        line = error.error_location[0] if error.error_location else None
        return (MissingTableError if is_missing else DatabaseError)(error.message, line)

    def _cause_of(self, error: Exception) -> str:
        address = self._client.get_url("")
        if isinstance(error, OSError) and not isinstance(error, ValueError):
            innermost: BaseException = error
            while inner := innermost.__cause__ or innermost.__context__:
                innermost = inner
            return f"cannot reach {address}: {innermost}"
        if isinstance(error, requests.exceptions.InvalidHeader | UnicodeError):  # It may quote the secret.
            return "the login or a name has a character that cannot be sent to Trino"
        if isinstance(error, ValueError | KeyError):
            return f"the answer from {address} is not Trino's"
        return f"{address}: {error}"


def _raise_for_status(response: requests.Response) -> None:
    if response.ok:
        return
    message = f"HTTP {response.status_code} {response.reason}"
    if response.status_code == requests.codes.unauthorized:
        message = "the login was refused"
    body = " ".join(response.text.split())
    if body and len(body) <= _MAX_SHOWN_BODY:  # A cut text could hold part of a secret, which no mask finds.
        message += f": {body}"
    raise exceptions.HttpError(message)


def _decoded(rows: Any, types: ColumnTypes) -> Any:
    """Convert the values that JSON cannot hold. Times and decimals stay text, which keeps every digit."""
    for position, (_, declared) in enumerate(types):
        if decode := _DECODERS.get(declared):
            for row in rows:
                if isinstance(row[position], str):
                    row[position] = decode(row[position])
    return rows


def connect(settings: TrinoSettings, root: Path, options: SessionOptions = TASK_OPTIONS) -> TrinoSession:
    return TrinoSession(settings, root, options)
