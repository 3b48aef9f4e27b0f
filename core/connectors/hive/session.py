"""Runs SQL on Hive and Spark.

Each statement is an *operation* in a session of the server. Closing either one stops the statement.
The session's handle is known before a statement is sent, so another process can always stop it.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from impala._thrift_gen.TCLIService import ttypes as thrift

from dawnline.core.connectors.hive.connector import HiveSettings
from dawnline.core.connectors.hive.dialect import DIALECT
from dawnline.core.connectors.hive.errors import UnknownHandleError, server_error
from dawnline.core.connectors.hive.link import LONG_SECONDS, HiveLink
from dawnline.core.connectors.hive.results import as_arrow, as_rows, column_types, row_count
from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS, CONNECT_SECONDS
from dawnline.core.connectors.shared.warehouses.session import (
    TASK_OPTIONS,
    ColumnTypes,
    QueryOutput,
    ServerQuery,
    SessionOptions,
    StatementRequest,
    WarehouseSession,
    query_tag,
)
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError
from dawnline.core.sql.lexer import words

_STATE = thrift.TOperationState
_UNFINISHED = (_STATE.INITIALIZED_STATE, _STATE.PENDING_STATE, _STATE.RUNNING_STATE)
_QUERY_WORDS = ("select", "with", "from", "values", "table", "(")
# Only these statements get a comment. In a command such as SET, it would become a part of the value.
_TAGGED_WORDS = (*_QUERY_WORDS, "insert", "create", "merge", "update", "delete")
_PAGE_ROWS = 10_000  # Hive sends no more than this by default.
_METADATA_ROWS = 100_000
_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 1


class HiveSession(WarehouseSession):
    """Holds one session of a HiveServer2."""

    query_noun = "HiveServer2 operation"
    dialect = DIALECT
    driver_errors = ()  # HiveLink translates them.

    def __init__(self, settings: HiveSettings, root: Path, options: SessionOptions) -> None:
        self._settings = settings
        self._root = root
        self._link = HiveLink(
            settings, root, options.seconds + CANCEL_SECONDS if options.seconds else LONG_SECONDS
        )
        self._handle: Any = None
        self._operation: Any = None  # the handle of the statement that is running
        self._last_types: ColumnTypes = []  # the columns of the last statement's result
        self._ended_token = ""  # the token of the last statement whose end the server has shown
        try:
            self._handle = self._open_server_session()
            super().__init__()
            self.server_name = self._info(thrift.TGetInfoType.CLI_DBMS_NAME)
            self.is_spark = "hive" not in self.server_name.lower()
            self._configure(options)
        except DatabaseError as error:
            self._disconnect()
            raise DatabaseError(str(error)) from error  # No statement was sent, so none can be running.

    def server_version(self) -> str:
        return f"{self.server_name} {self._info(thrift.TGetInfoType.CLI_DBMS_VER)}"

    def describe_query(self, sql: str) -> ColumnTypes:
        if self.is_spark:
            return self._describe(f"describe query {sql}")[0]
        self.run(f"select * from (\n{sql}\n) q limit 0", keep=0)
        return [(name.removeprefix("q."), declared) for name, declared in self._last_types]

    def describe_table(self, parts: tuple[str, ...]) -> tuple[tuple[str, ...], ColumnTypes]:
        return parts, self._describe(f"describe {DIALECT.quote_name(*parts)}")[0]

    def partition_keys(self, parts: tuple[str, ...]) -> ColumnTypes:
        return self._describe(f"describe {DIALECT.quote_name(*parts)}")[1]

    def close(self) -> None:
        if self._disconnect():
            self._ended_token = self._query.token

    def _open_server_session(self) -> Any:
        lines = self._settings.server_side_parameters.splitlines()
        parameters = (line.partition("=") for line in lines)
        configuration = {f"set:hiveconf:{name}": value for name, _, value in parameters}
        request = thrift.TOpenSessionReq(
            thrift.TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V6, self._link.user, None, configuration
        )
        return self._link.call("OpenSession", request).sessionHandle

    def _info(self, info_type: int) -> str:
        request = thrift.TGetInfoReq(self._handle, info_type)
        # Kyuubi answers only after it has started an engine.
        return str(self._link.call("GetInfo", request, LONG_SECONDS).infoValue.stringValue)

    def _configure(self, options: SessionOptions) -> None:
        settings = self._settings
        if place := dict.fromkeys(name for name in (settings.database, settings.schema) if name):
            self._command(f"use {DIALECT.quote_name(*place)}")
        if options.read_only and self.is_spark:
            # Without this, Spark holds the whole result in the memory of the server that all users share.
            self._command("set spark.sql.thriftServer.incrementalCollect=true")
        elif options.read_only:
            # Without this, Hive answers count, min and max from statistics, which may be out of date.
            self._command("set hive.compute.query.using.stats=false")

    def _disconnect(self) -> bool:
        """Close the session and the link. Return whether the server confirmed that the session has ended."""
        with closing(self._link), suppress(DatabaseError):
            if self._handle:
                self._link.call("CloseSession", thrift.TCloseSessionReq(self._handle))
                return True
        return False

    def _command(self, text: str) -> None:
        """Run one of Dawnline's own commands, which starts no job."""
        request = thrift.TExecuteStatementReq(self._handle, text, runAsync=False)
        operation = self._link.call("ExecuteStatement", request).operationHandle
        self._link.call("CloseOperation", thrift.TCloseOperationReq(operation))

    def _describe(self, statement: str) -> tuple[ColumnTypes, ColumnTypes]:
        """Run a DESCRIBE. Return all the columns, and those that are partition keys."""
        sections: dict[str, ColumnTypes] = {"": []}
        heading = ""
        for name, declared, *_ in self.run(statement, _METADATA_ROWS).rows:
            type_name = str(declared or "").strip()
            if not type_name:
                heading = str(name).strip() or "#"
            elif str(name).strip() != "# col_name":
                sections.setdefault(heading, []).append((str(name), type_name))
        return sections[""], sections.get("# Partition Information", [])

    def _new_query(self) -> ServerQuery:
        identifier = self._handle.sessionId
        return ServerQuery(details=f"{identifier.guid.hex()}:{identifier.secret.hex()}")

    def _execute(self, request: StatementRequest) -> QueryOutput:
        first_word = next((word for _, word, _ in words(request.text, DIALECT)), "")
        self._operation = None
        try:
            operation = self._submit(request.text, first_word)
        except NoAnswerError:
            raise
        except DatabaseError:
            self._ended_token = request.query.token
            raise
        self._operation = operation
        self._report_id(request, str(uuid.UUID(bytes=operation.operationId.guid)))
        status = self._wait_for(operation)
        try:
            if status.operationState != _STATE.FINISHED_STATE:
                raise server_error(status.errorMessage or "the statement was cancelled")
            self._last_types = self._result_types(operation, status)
        except DatabaseError:
            self._close_operation(self._link, request.query)
            raise
        names = tuple(name for name, _ in self._last_types)
        # Spark gives a column named Result for a statement that has no result.
        if first_word == "set" or (names == ("Result",) and not _is_query(request.text, first_word)):
            names = ()
        if not names:
            self._close_operation(self._link, request.query)
            return QueryOutput()
        if not self.is_spark:  # For `select *`, Hive puts the table's name before each column's name.
            names = tuple(re.sub(r"^\w+\.", "", name) for name in names)
        return QueryOutput(names, self._pages(operation, request))

    def _submit(self, text: str, first_word: str) -> Any:
        if "${" in text:
            # All parameters are filled in, so this is text. The server would put a setting or one of its
            # environment variables there. A script can reset the option, so it is set each time.
            self._command(f"set {'spark.sql' if self.is_spark else 'hive'}.variable.substitute=false")
        if first_word in _TAGGED_WORDS:
            text += f"\n-- {quote(query_tag(), safe='@:[]/ ')}"
        if self._interrupted.is_set():
            raise DatabaseError("the statement was cancelled")
        request = thrift.TExecuteStatementReq(self._handle, text, runAsync=True)
        return self._link.call("ExecuteStatement", request, LONG_SECONDS).operationHandle

    def _wait_for(self, operation: Any) -> Any:
        """Return the operation's last status. Spark and Hive hold each request for up to five seconds."""
        pause = _FIRST_PAUSE_SECONDS
        while not self._interrupted.is_set():
            try:
                status = self._link.call("GetOperationStatus", thrift.TGetOperationStatusReq(operation))
            except DatabaseError as error:
                if self._interrupted.is_set():
                    break
                raise NoAnswerError(str(error)) from error
            if status.operationState not in _UNFINISHED:
                return status
            self._interrupted.wait(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        raise DatabaseError("the statement was cancelled")  # The base class confirms that.

    def _result_types(self, operation: Any, status: Any) -> ColumnTypes:
        if not (operation.hasResultSet or status.hasResultSet):
            return []
        request = thrift.TGetResultSetMetadataReq(operation)
        return column_types(self._link.call("GetResultSetMetadata", request).schema)

    def _pages(self, operation: Any, request: StatementRequest) -> Iterator[Any]:
        """Yield the rows until a page is empty, because Hive always says that there are no more rows."""
        fetch = thrift.TFetchResultsReq(operation, thrift.TFetchOrientation.FETCH_NEXT, _PAGE_ROWS)
        wanted = request.keep
        try:
            while row_count(page := self._link.call("FetchResults", fetch, LONG_SECONDS).results):
                if self._interrupted.is_set():
                    break
                if wanted is None:
                    yield as_arrow(page)
                elif wanted:
                    rows = as_rows(page, self._last_types, wanted)
                    wanted -= len(rows)
                    yield rows
        except DatabaseError:
            self._close_operation(self._link, request.query)
            raise
        self._close_operation(self._link, request.query)

    def _close_operation(self, link: HiveLink, query: ServerQuery) -> None:
        """Close the current operation, which stops its jobs. If that fails, it stays unconfirmed."""
        operation = self._operation
        if operation is None or query is not self._query:
            return
        try:
            link.call("CloseOperation", thrift.TCloseOperationReq(operation))
        except UnknownHandleError:
            if link is not self._link:  # A load balancer may have given the new link to another server.
                return
        except DatabaseError:
            return
        self._ended_token = query.token

    def _cancel(self, query: ServerQuery) -> None:
        if not self._is_running(query):
            return
        if self._link.is_open and query.details == self._query.details:
            if not self._link.is_busy:
                self._close_operation(self._link, query)
            elif self._operation:
                with closing(self._new_link()) as link:
                    self._close_operation(link, query)
        else:
            self._close_session_of(query)

    def _close_session_of(self, query: ServerQuery) -> None:
        """Close a session whose own link is gone."""
        identifier = thrift.THandleIdentifier(*map(bytes.fromhex, query.details.split(":")))
        with closing(self._new_link()) as link:
            try:
                link.call("CloseSession", thrift.TCloseSessionReq(thrift.TSessionHandle(identifier)))
            except UnknownHandleError as error:
                # A server closes a session when its TCP connection ends. An HTTP session has no connection.
                if self._settings.uses_http:
                    raise DatabaseError(
                        "the server does not know the session: it has restarted, or another server answered"
                    ) from error
        self._ended_token = query.token

    def _new_link(self) -> HiveLink:
        return HiveLink(self._settings, self._root, CONNECT_SECONDS)

    def _is_running(self, query: ServerQuery) -> bool:
        """Return True until the server has closed the statement's operation or its session."""
        return query.token != self._ended_token

    def _translate_error(self, error: Exception) -> DatabaseError:
        return NoAnswerError(str(error))


def _is_query(text: str, first_word: str) -> bool:
    return first_word in _QUERY_WORDS and all(word != "insert" for _, word, _ in words(text, DIALECT))


def connect(settings: HiveSettings, root: Path, options: SessionOptions = TASK_OPTIONS) -> HiveSession:
    return HiveSession(settings, root, options)
