"""Runs each statement as one BigQuery job, whose id is chosen and stored before the job is sent.

BigQuery refuses a second job with the same id, so a request can be repeated and still runs only once.
The client's own `job_retry` is off, because it runs a failed job again under a new id.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from google.api_core.client_options import ClientOptions
from google.api_core.exceptions import Conflict, Forbidden, NotFound
from google.api_core.retry import Retry
from google.cloud import bigquery

from dawnline.core.connectors.bigquery import errors
from dawnline.core.connectors.bigquery.connector import BigQuerySettings
from dawnline.core.connectors.bigquery.credentials import load_credentials
from dawnline.core.connectors.bigquery.dialect import DIALECT
from dawnline.core.connectors.bigquery.tables import TableCatalog, column_types, full_name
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
from dawnline.core.sql.lexer import without_comments_and_quotes

Returned = TypeVar("Returned")

_REQUEST_SECONDS = 60
_OUTAGE_SECONDS = 300  # A job is still followed if the API fails for this long.
_LONGEST_PAUSE_SECONDS = 2
_PAGE_ROWS = 100_000  # BigQuery also ends a page at about 10 MB.
_LABEL_LENGTH = 63
_TYPES_WITH_ROWS = ("SELECT", "SCRIPT", "CALL", None)
_NO_SESSION = (
    "warning: the server started no session, so variables, temporary tables and transactions may not last"
)
_NO_RETRY: Any = None  # The client accepts None, but its annotations do not say so.
# These statements may leave something for later statements: a variable, a temporary table or a transaction.
_NEEDS_SESSION = re.compile(
    r"^\s*(declare|set|begin|call|execute)\b|\btemp(orary)?\s+(table|function|aggregate)\b|\b_session\b|;"
)
_MAY_BEGIN_TRANSACTION = re.compile(r"\bbegin\s*(transaction\b|;|$)|\b(call|execute)\b")
_ENDS_TRANSACTION = re.compile(r"\s*(commit|rollback)(\s+transaction)?\s*")


def connect(
    settings: BigQuerySettings, root: Path, options: SessionOptions = TASK_OPTIONS
) -> "BigQuerySession":
    credentials, own_project = load_credentials(settings, root)
    project = settings.project or own_project
    if not project:
        raise DatabaseError("the connection needs a 'project', because its credentials name none")
    endpoint = settings.endpoint.rstrip("/").removesuffix("/bigquery/v2") if settings.endpoint else None
    try:
        client = bigquery.Client(
            settings.execution_project or project,
            credentials,
            location=settings.location,
            client_options=ClientOptions(api_endpoint=endpoint),
        )
    except (ValueError, *errors.DRIVER_ERRORS) as error:
        raise DatabaseError(str(error)) from error
    return BigQuerySession(client, project, settings, options)


def label_value(tag: str) -> str:
    """Return the tag in the few characters that a label allows. A long tag ends in a hash."""
    value = re.sub("[^a-z0-9_-]", "_", tag.lower())
    if len(value) <= _LABEL_LENGTH:
        return value
    digest = hashlib.sha256(tag.encode(errors="replace")).hexdigest()[:8]
    return f"{value[: _LABEL_LENGTH - len(digest) - 1]}-{digest}"


class BigQuerySession(WarehouseSession):
    """Runs jobs. It starts a session in BigQuery only for the first statement that needs one.

    A query's `details` are the job's location and the session's id, with a space between. Each may be empty.
    """

    query_noun = "BigQuery job"
    dialect = DIALECT
    driver_errors = errors.DRIVER_ERRORS

    def __init__(
        self, client: bigquery.Client, project: str, settings: BigQuerySettings, options: SessionOptions
    ) -> None:
        self._client = client
        self._settings = settings
        self._options = options
        self._timeout = options.seconds or _REQUEST_SECONDS
        self._location = settings.location or ""  # If it is empty, BigQuery chooses one for each job.
        self._session_id = ""
        self._may_be_in_transaction = False
        self._last_fields: list[bigquery.SchemaField] = []  # those of the last result
        self.catalog = TableCatalog(client, project, settings.dataset, self._ask, self._fields_of_query)
        super().__init__()

    def describe_query(self, sql: str) -> ColumnTypes:
        return column_types(self._fields_of_query(sql))

    def describe_table(self, parts: tuple[str, ...]) -> tuple[tuple[str, ...], ColumnTypes]:
        table = self.catalog.find(parts)
        return full_name(table), column_types(table.schema)

    def roll_back(self) -> bool:
        if not self._may_be_in_transaction:
            return False
        try:
            self.run("rollback transaction", keep=0)
        except errors.InvalidQueryError:  # No transaction was open.
            return False
        return True

    def cancel_handle(self, handle: str) -> None:
        """Also take over the other process's session, so that `close` ends it."""
        self._location, _, self._session_id = ServerQuery.of(handle).details.partition(" ")
        super().cancel_handle(handle)

    def close(self) -> None:
        """End BigQuery's session. An open transaction would block other writers for 24 hours."""
        if session_id := self._session_id:
            self._session_id = ""
            with suppress(*self.driver_errors):
                self._send_helper(f"call bq.abort_session('{session_id}')", None, self._location)
        self._client.close()

    def _new_query(self) -> ServerQuery:
        return ServerQuery(details=f"{self._location} {self._session_id}")

    def _execute(self, request: StatementRequest) -> QueryOutput:
        code = without_comments_and_quotes(request.text, DIALECT).lower()
        config = self._job_config()
        if self._session_id:
            config.connection_properties = [bigquery.ConnectionProperty("session_id", self._session_id)]
        elif _NEEDS_SESSION.search(code) and not self._options.read_only:
            config.create_session = True
        if _MAY_BEGIN_TRANSACTION.search(code):
            self._may_be_in_transaction = True
        job = self._submit(request, config)
        self._remember(job, request.query)
        place = f"{job.project}:{job.location}." if job.location else f"{job.project}:"
        self._report_id(request, place + job.job_id)  # The command `bq show -j` takes this form.
        self._wait_for_end(job)
        self._remember(job, request.query)
        if failure := job.error_result:
            raise errors.statement_error(failure.get("reason"), failure.get("message", "the job failed"))
        if config.create_session and not self._session_id:
            request.notify(_NO_SESSION)
        if _ENDS_TRANSACTION.fullmatch(code):
            self._may_be_in_transaction = False
        if job.total_bytes_billed:
            request.notify(f"{job.total_bytes_billed:,} bytes billed")
        if job.statement_type not in _TYPES_WITH_ROWS or job.num_dml_affected_rows is not None:
            return QueryOutput(changed=job.num_dml_affected_rows)
        return self._read_result(job, request.keep)

    def _job_config(self) -> bigquery.QueryJobConfig:
        settings = self._settings
        config = bigquery.QueryJobConfig(labels={"dawnline_instance": label_value(query_tag())})
        if dataset := self.catalog.default_dataset:
            config.default_dataset = dataset
        if settings.maximum_bytes_billed:
            config.maximum_bytes_billed = settings.maximum_bytes_billed
        if settings.priority and not self._options.read_only:
            config.priority = settings.priority.upper()
        if self._options.seconds:  # This only takes effect if the check's own cancel is lost.
            config.job_timeout_ms = int((self._options.seconds + CONNECT_SECONDS) * 1000)
        elif settings.job_execution_timeout_seconds:
            config.job_timeout_ms = settings.job_execution_timeout_seconds * 1000
        return config

    def _submit(self, request: StatementRequest, config: bigquery.QueryJobConfig) -> Any:
        """Create the job. Raise DatabaseError if it surely does not exist."""
        query = request.query
        location = self._location or None
        if config.create_session and not location:  # All its jobs will run where the first one does.
            location = self.catalog.default_location()
        may_have_arrived = False

        def send() -> Any:
            nonlocal may_have_arrived
            try:
                return self._client.query(
                    request.text,
                    config,
                    job_id=query.token,
                    location=location,
                    retry=_NO_RETRY,
                    job_retry=None,
                    timeout=self._timeout,
                )
            except Conflict as error:
                named = re.search(rf"(?::([\w-]+)\.)?{query.token}", errors.request_error(error).args[0])
                if not (named or may_have_arrived):  # What already exists is not the job, but a table.
                    raise errors.request_error(error) from error
                may_have_arrived = True
                found_in = named[1] if named else None
                return self._client.get_job(
                    query.token, location=found_in or location, retry=_NO_RETRY, timeout=self._timeout
                )
            except self.driver_errors as error:
                if not (errors.was_refused(error) or errors.was_never_sent(error)):
                    may_have_arrived = True
                elif errors.was_never_sent(error) and not may_have_arrived:
                    raise errors.request_error(error) from error
                raise

        try:
            return self._retry()(send)()
        except self.driver_errors as error:
            if may_have_arrived:
                raise
            raise errors.request_error(error) from error

    def _remember(self, job: Any, query: ServerQuery) -> None:
        """Note the job's location and session, which later requests need."""
        if job.session_info and job.session_info.session_id:
            self._session_id = job.session_info.session_id
            self._location = job.location or ""
        query.details = f"{job.location or ''} {self._session_id}"

    def _wait_for_end(self, job: Any) -> None:
        pause = 0.02
        while job.state != "DONE":
            if self._interrupted.wait(pause):
                raise DatabaseError("the job was cancelled")  # The base class waits for its end.
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
            job.reload(retry=self._retry(), timeout=self._timeout)

    def _read_result(self, job: Any, keep: int | None) -> QueryOutput:
        page_size = _PAGE_ROWS if keep is None else max(keep, 1)
        result = job.result(page_size=page_size, retry=self._retry(), job_retry=None, timeout=self._timeout)
        self._last_fields = list(result.schema or ())
        if result.num_dml_affected_rows is not None or not result.schema:  # It is a script with no query.
            return QueryOutput(changed=result.num_dml_affected_rows)
        return QueryOutput(tuple(field.name for field in result.schema), self._batches(result, keep))

    def _batches(self, result: Any, keep: int | None) -> Iterator[list[Any]]:
        total = result.total_rows or 0
        wanted = total if keep is None else min(total, keep)
        pages = result.pages
        received = 0
        while received < wanted and not self._interrupted.is_set():
            page = next(pages, None)
            if page is None:
                raise DatabaseError(f"BigQuery sent only {received:,} of {total:,} rows")
            try:
                rows = [row[:] for row in page]  # `row.values()` would make a slow, deep copy.
            except (ValueError, TypeError, OverflowError) as error:
                raise DatabaseError(f"cannot read the result: {error}") from error
            received += len(rows)
            yield rows

    def _fields_of_query(self, sql: str) -> list[bigquery.SchemaField]:
        """Return the fields of a query's result. A dry run reads nothing, and is free."""
        config = self._job_config()
        config.dry_run = True
        if fields := self._ask(self._client.query, sql, config, job_retry=None).schema:
            return list(fields)
        # An emulator may give no fields for a dry run.
        if not self.run(f"select * from (\n{sql}\n) limit 0", keep=0).columns:
            raise DatabaseError("the server does not say which columns the query has")
        return self._last_fields

    def _ask(self, method: Callable[..., Returned], *arguments: Any, **keywords: Any) -> Returned:
        """Call a method of the client that starts no job."""

        def call() -> Returned:
            try:
                return method(*arguments, **keywords, retry=None, timeout=self._timeout)
            except self.driver_errors as error:
                if errors.was_never_sent(error):
                    raise errors.request_error(error) from error
                raise

        try:
            return self._retry(CONNECT_SECONDS)(call)()
        except self.driver_errors as error:
            raise errors.request_error(error) from error

    def _retry(self, seconds: float = _OUTAGE_SECONDS) -> Retry:
        """Return the rule for repeating a request. Unlike the client's own rule, it gives up at a kill."""
        return Retry(
            lambda error: errors.is_temporary(error) and not self._interrupted.is_set(),
            initial=0.1,
            maximum=_LONGEST_PAUSE_SECONDS,
            timeout=min(seconds, self._options.seconds or seconds),
        )

    def _cancel(self, query: ServerQuery) -> None:
        with suppress(NotFound):
            self._client.cancel_job(
                query.token, location=_location_of(query), retry=_NO_RETRY, timeout=CANCEL_SECONDS
            )

    def _is_running(self, query: ServerQuery) -> bool:
        location = _location_of(query)
        job: Any
        try:
            job = self._client.get_job(
                query.token, location=location, retry=_NO_RETRY, timeout=CANCEL_SECONDS
            )
        except NotFound:
            if query.server_id:
                raise
            job = None if location else self._find_in_any_location(query.token)
        if job is None:
            # Its request may still be on the way. Use up its id, so that it can never start.
            with suppress(Conflict):
                self._send_helper("select 1", query.token, location)
                return False
            return True
        self._remember(job, query)
        return bool(job.state != "DONE")

    def _find_in_any_location(self, job_id: str) -> Any:
        """Search the unfinished jobs. Without a location, BigQuery finds a job only in US and EU."""
        listings = (
            self._client.list_jobs(state_filter=state, retry=_NO_RETRY, timeout=CANCEL_SECONDS)
            for state in ("pending", "running")
        )
        try:
            return next((job for job in chain.from_iterable(listings) if job.job_id == job_id), None)
        except Forbidden as error:
            raise DatabaseError(
                "cannot find the job: set 'location', or grant the permission bigquery.jobs.list"
            ) from error

    def _send_helper(self, sql: str, job_id: str | None, location: str | None) -> None:
        """Start a job that reads no table, and do not wait for it."""
        self._client.query(
            sql,
            job_id=job_id,
            location=location or None,
            retry=_NO_RETRY,
            job_retry=None,
            timeout=CANCEL_SECONDS,
        )

    def _translate_error(self, error: Exception) -> DatabaseError:
        """A request about a job has failed. That says nothing about the job itself."""
        return NoAnswerError(str(errors.request_error(error)))


def _location_of(query: ServerQuery) -> str | None:
    return query.details.partition(" ")[0] or None
