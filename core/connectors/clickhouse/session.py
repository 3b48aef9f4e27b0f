"""Runs statements on ClickHouse. Each is one HTTP request, with a query id that is chosen here."""

import re
import uuid
from functools import partial
from itertools import islice
from pathlib import Path

from dawnline.core.connectors.clickhouse import proxies
from dawnline.core.connectors.clickhouse.cancelling import QueryCanceller, QueryDetails
from dawnline.core.connectors.clickhouse.client import (
    DRIVER_ERRORS,
    TEXT_FORMAT,
    ClickHouseClient,
    translate_error,
)
from dawnline.core.connectors.clickhouse.connector import ClickHouseSettings
from dawnline.core.connectors.clickhouse.dialect import DIALECT
from dawnline.core.connectors.clickhouse.query_settings import choose_settings, refuse_early_return
from dawnline.core.connectors.clickhouse.responses import ServerResponse, plain_type
from dawnline.core.connectors.shared.database_servers import CANCEL_SECONDS, CONNECT_SECONDS
from dawnline.core.connectors.shared.warehouses.session import (
    TASK_OPTIONS,
    ColumnTypes,
    QueryOutput,
    ServerQuery,
    SessionOptions,
    StatementRequest,
    WarehouseSession,
)
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, NoAnswerError
from dawnline.core.sql.lexer import scan_code
from dawnline.core.sql.parameters import string_literal
from dawnline.core.sql.table_names import find_known_name

_LEADING_TOKENS = 200  # These are enough to tell what kind of statement it is.
_MAX_COLUMNS = 100_000
# These patterns match the leading tokens, with a space after each.
_NAME = r"""(?:\w+|`(?:[^`\\]|\\.|``)*`|"(?:[^"\\]|\\.|"")*")"""
_NEEDS_SESSION = re.compile(r"(?i)(?:set|use|begin|start|create (?:or replace )?temporary) ")
_MAY_MUTATE = re.compile(
    rf"(?is)(?:alter table|delete from|update) (?:(?P<database>{_NAME}) \. )?(?P<table>{_NAME}) "
)
_ON_CLUSTER = re.compile(r"(?is)(?!select |with |insert |\( ).*? on cluster ")


class ClickHouseSession(WarehouseSession):
    """Begins a session on the server only when a statement needs one.

    A session exists on one server, so a script without one also works behind any load balancer.
    """

    query_noun = "ClickHouse query"
    dialect = DIALECT
    driver_errors = DRIVER_ERRORS

    def __init__(self, settings: ClickHouseSettings, root: Path, options: SessionOptions) -> None:
        super().__init__()
        self._connect_to_cancel = partial(ClickHouseClient, settings, root, CANCEL_SECONDS)
        self._canceller = QueryCanceller(self._query, self._connect_to_cancel)
        seconds = options.seconds + CANCEL_SECONDS if options.seconds else CONNECT_SECONDS
        self._client = ClickHouseClient(settings, root, seconds)
        self._server_settings = self._client.server_settings
        self._parameters = choose_settings(self._server_settings, settings.query_settings, options)
        try:
            self._loses_parameters = not proxies.passes_parameters(self._client)
            if self._loses_parameters:
                self._server_settings = proxies.settings_behind_proxy(self._client, self._parameters)
        except (DatabaseError, *DRIVER_ERRORS) as error:  # No statement has been sent yet.
            self._client.close()
            cause = error if isinstance(error, DatabaseError) else translate_error(error)
            raise DatabaseError(str(cause)) from error
        if not options.seconds:
            self._client.wait_without_limit()
        self._is_in_transaction = False

    def describe_query(self, sql: str) -> ColumnTypes:
        return self._describe(f"(\n{sql}\n)")

    def describe_table(self, parts: tuple[str, ...]) -> tuple[tuple[str, ...], ColumnTypes]:
        """Unlike `select *`, include the MATERIALIZED and ALIAS columns."""
        try:
            return parts, self._describe(DIALECT.quote_name(*parts))
        except MissingTableError as error:
            spelling = self._find_in_any_case(parts)
            if spelling in (None, parts):
                raise MissingTableError(f"the table {'.'.join(parts)} does not exist") from error
        assert spelling
        return spelling, self._describe(DIALECT.quote_name(*spelling))

    def roll_back(self) -> bool:
        if not self._is_in_transaction:
            return False
        self.run("rollback", keep=0)
        return True

    def close(self) -> None:
        self._client.close()

    def _execute(self, request: StatementRequest) -> QueryOutput:
        tokens = islice(scan_code(request.text, DIALECT), _LEADING_TOKENS)
        start = "".join(f"{request.text[token.start : token.end]} " for token in tokens)
        first_word = start.partition(" ")[0].lower()
        refuse_early_return(first_word, self._server_settings)
        self._canceller_of(request.query).text = request.text
        request.query.details = self._details_of(start).as_text()
        self._report_id(request, "")  # The server's id is the token, but the server does not have it yet.
        if self._interrupted.is_set():
            raise DatabaseError("the statement was cancelled before it was sent")
        if _NEEDS_SESSION.match(start):
            self._parameters.setdefault("session_id", f"dawnline-{uuid.uuid4().hex}")
        if request.keep is None:
            return QueryOutput(batches=self._send(request, first_word, "ArrowStream").arrow_batches())
        response = self._send(request, first_word, TEXT_FORMAT)
        if response.output_format == TEXT_FORMAT:
            columns, rows = response.read_table(request.keep)
        else:  # The statement has its own FORMAT clause, or no result.
            rows = response.read_lines(request.keep)
            columns = (f"FORMAT {response.output_format or 'unknown'}",) if rows else ()
        self._follow_session(first_word, start)
        return QueryOutput(columns, [rows], response.rows_written if first_word == "insert" else None)

    def _send(self, request: StatementRequest, first_word: str, output_format: str) -> ServerResponse:
        text = request.text
        parameters = self._parameters | {"query_id": request.query.token}
        if output_format == TEXT_FORMAT:
            parameters["wait_end_of_query"] = "1"
        is_format_asked = not self._loses_parameters
        if self._loses_parameters and first_word not in ("set", "use"):  # These two end at once.
            text = proxies.with_id_comment(text, request.query.token)
            if proxies.takes_format_clause(first_word, text):
                text += f"\nFORMAT {output_format}"
                is_format_asked = True
        response = self._client.send(text, parameters, output_format)
        if is_format_asked and response.output_format is None:
            response.output_format = output_format
        return response

    def _details_of(self, start: str) -> QueryDetails:
        """Return what another process must know to stop all the work of a statement that begins like this."""
        details = QueryDetails(has_id_comment=self._loses_parameters)
        details.is_on_cluster = bool(_ON_CLUSTER.match(start))
        if found := _MAY_MUTATE.match(start):
            database = _name_as_string(found["database"]) if found["database"] else "currentDatabase()"
            query = f"select sipHash64({database}, {_name_as_string(found['table'])}), toUnixTimestamp(now())"
            try:
                with self._as_database_errors():
                    ((details.table_hash, details.started_at),) = self._client.ask(query, self._parameters)
            except NoAnswerError as error:  # The statement itself was not sent.
                raise DatabaseError(str(error)) from error
        return details

    def _follow_session(self, first_word: str, start: str) -> None:
        """Stop sending what the statement has changed, because a request would override the session."""
        if "session_id" in self._parameters:
            self._parameters["session_check"] = "1"  # A lost session is then an error, and not a new session.
        if first_word == "set":
            for name in re.findall(r"(\w+)[`\"]? = ", start):
                self._parameters.pop(name, None)
        elif first_word == "use":
            self._client.database = None
        elif first_word in ("begin", "start", "commit", "rollback"):
            self._is_in_transaction = first_word in ("begin", "start")

    def _describe(self, source: str) -> ColumnTypes:
        rows = self.run(f"describe table {source}", _MAX_COLUMNS).rows
        return [(str(row[0]), plain_type(str(row[1]))) for row in rows if "EPHEMERAL" not in row[2:3]]

    def _find_in_any_case(self, parts: tuple[str, ...]) -> tuple[str, ...] | None:
        query = "select database, name from system.tables"
        query += f" where lowerUTF8(name) = lowerUTF8({string_literal(parts[-1], DIALECT)})"
        if len(parts) == 1:
            query += " and database = currentDatabase()"
        rows = self.run(query, _MAX_COLUMNS).rows
        return find_known_name(parts, [tuple(map(str, row[-len(parts) :])) for row in rows])

    def _cancel(self, query: ServerQuery) -> None:
        self._canceller_of(query).cancel()

    def _is_running(self, query: ServerQuery) -> bool:
        return self._canceller_of(query).is_running()

    def _canceller_of(self, query: ServerQuery) -> QueryCanceller:
        canceller = self._canceller
        if canceller.query is not query:
            canceller = QueryCanceller(query, self._connect_to_cancel)
            self._canceller = canceller
        return canceller

    def _translate_error(self, error: Exception) -> DatabaseError:
        return translate_error(error)


def _name_as_string(written: str) -> str:
    """Return a string literal for a name. Both have the same escapes, but not the same quotes."""
    quote = written[0]
    if quote not in '`"':
        return f"'{written}'"
    replacements = {quote * 2: quote, "'": "''"}
    text = re.sub(rf"\\.|{quote}{quote}|'", lambda found: replacements.get(found[0], found[0]), written[1:-1])
    return f"'{text}'"


def connect(
    settings: ClickHouseSettings, root: Path, options: SessionOptions = TASK_OPTIONS
) -> ClickHouseSession:
    return ClickHouseSession(settings, root, options)
