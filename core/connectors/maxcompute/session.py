"""Runs SQL on MaxCompute.

Each statement is a job, which MaxCompute calls an instance. Unless a job is stopped, it keeps running
after its client has ended.
"""

import csv
import io
import json
import math
import re
import socket
import sys
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from odps import ODPS, errors, options
from odps.accounts import CloudAccount, StsAccount
from odps.models import Instance

from dawnline.core.common.error_chain import is_caused_by
from dawnline.core.connectors.maxcompute.connector import MaxComputeSettings
from dawnline.core.connectors.shared.database_servers import (
    CONNECT_SECONDS,
    instance_tag,
    wait_for_end_of_session,
)
from dawnline.core.interfaces.session import (
    DatabaseError,
    NoAnswerError,
    Notify,
    StatementResult,
    ignore_notice,
)

REQUEST_SECONDS = 120
_CANCEL_REQUEST_SECONDS = 5
# The SDK raises ParseError when something other than MaxCompute answers at the endpoint.
SDK_ERRORS = (errors.BaseODPSError, OSError, ParseError)
SET_STATEMENT = re.compile(r"set\s+([\w.:-]+)\s*=\s*(.*)", re.IGNORECASE | re.DOTALL)
QUERY = re.compile(r"[(\s]*(select|with|from|values)\b", re.IGNORECASE)

_ERROR_LINE = re.compile(r"ODPS-\d+:\s*\[(\d+),\d+\]")  # In "ODPS-0130161:[3,8]", the line is 3.
_NULL = r"\N"
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 3
_STOPPING_PAUSE_SECONDS = 0.2


class MaxComputeSession:
    """Submits each statement as a job, and polls the job until it ends."""

    def __init__(self, client: ODPS, hints: Mapping[str, str] | None = None) -> None:
        self._client = client
        self._hints = dict(hints or {})  # the settings that are sent with each job; SET adds to them
        if tag := instance_tag():  # MaxCompute's job history shows these settings.
            self._hints |= {"EXT_PLATFORM_ID": "dawnline", "EXT_TASK_ID": tag}
        self._next_guid = str(uuid.uuid4())  # It identifies the next job until MaxCompute has given its id.
        self.last_instance = ""  # the id of the last job, which is needed to download its whole result
        self._abandoned = False
        self._instance: Any = None
        self._stopped = threading.Event()

    @property
    def label(self) -> str:
        instance = self._instance
        return "" if instance is None else f"MaxCompute instance {instance.id}"

    @property
    def handle(self) -> str:
        instance = self._instance
        return json.dumps({"guid": self._next_guid} if instance is None else {"instance": instance.id})

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        if setting := SET_STATEMENT.fullmatch(statement):
            self._hints[setting[1]] = setting[2].strip()
            return StatementResult()
        self._stopped.clear()
        self._instance = None
        instance = self._submit(statement)
        self._instance = instance
        self.last_instance = instance.id
        notify(self.label)
        succeeded, text = self._wait_for(instance, notify)
        is_query = QUERY.match(statement)
        if succeeded and text.strip() and not is_query:
            notify(text.strip())
        self._instance = None  # If polling raised an error, this stays set, as the job may still be running.
        if not succeeded:
            found = _ERROR_LINE.search(text)
            line = int(found[1]) if found else None
            raise DatabaseError(text.strip() or "the instance was stopped", line)
        return _parse_result(text, keep) if is_query else StatementResult()

    def interrupt(self) -> None:
        if (instance := self._instance) is None or self._stopped.is_set():
            return
        try:
            instance.stop()
        except errors.InvalidStateSetting:
            pass  # The job has just ended.
        except SDK_ERRORS as error:
            raise DatabaseError(f"cannot stop the instance {instance.id}: {error_message(error)}") from error
        self._stopped.set()

    def terminate(self) -> None:
        self.interrupt()

    def confirm_end(self) -> None:
        """Always raise, because `run` has already polled for as long as an answer was possible."""
        raise DatabaseError("MaxCompute has not said how the job ended")

    def abandon(self) -> None:
        """Make `run` raise instead of waiting if the service cannot be reached."""
        self._abandoned = True

    def roll_back(self) -> bool:
        return False

    def close(self) -> None:
        self._client.rest.session.close()

    def _submit(self, statement: str) -> Any:
        try:
            # `run_sql` needs this answer, and would make the request itself. We make it first, so that an
            # error from `run_sql` is always about the submission.
            self._client.is_schema_namespace_enabled(self._hints)
        except SDK_ERRORS as error:
            raise DatabaseError(error_message(error)) from error
        guid = self._next_guid
        self._next_guid = str(uuid.uuid4())
        try:
            return self._client.run_sql(statement, hints=dict(self._hints), unique_identifier_id=guid)
        except SDK_ERRORS as error:
            if _is_refusal(error) or is_caused_by(error, ConnectionRefusedError, socket.gaierror):
                raise DatabaseError(error_message(error)) from error
            raise NoAnswerError(
                f"{error_message(error)}; MaxCompute may have started the statement"
            ) from error

    def _wait_for(self, instance: Any, notify: Notify) -> tuple[bool, str]:
        """Poll the job until it ends. Return whether it succeeded, and its result or its error.

        The job keeps running while the service cannot be reached, so polling continues.
        """
        pause = _FIRST_PAUSE_SECONDS
        was_reachable = True
        while True:
            try:
                if instance.is_terminated():
                    tasks = instance.get_task_statuses(status_only=True).values()
                    states = {task.status for task in tasks}
                    text = "\n".join(instance.get_task_results().values())
                    return states == {Instance.Task.TaskStatus.SUCCESS}, text
                was_reachable = True
            except SDK_ERRORS as error:
                if _is_refusal(error) or self._abandoned:
                    raise NoAnswerError(
                        f"cannot follow the instance {instance.id}, which may still be running: "
                        f"{error_message(error)}"
                    ) from error
                if was_reachable:
                    notify(f"cannot get the job's status, still polling: {error_message(error)}")
                was_reachable = False
            if self._stopped.wait(pause):
                time.sleep(_STOPPING_PAUSE_SECONDS)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def connect(settings: MaxComputeSettings, root: Path) -> MaxComputeSession:
    return MaxComputeSession(open_client(settings, REQUEST_SECONDS))


def cancel(settings: MaxComputeSettings, root: Path, handle: str) -> None:
    """Stop the job of a process that has died, and wait until it has ended."""
    client = open_client(settings, _CANCEL_REQUEST_SECONDS)
    with closing(client.rest.session):
        instance = _find_instance(client, json.loads(handle))

        def is_running_after_stop() -> bool:
            try:
                with suppress(errors.InvalidStateSetting):  # The job has ended, or is ending.
                    instance.stop()
                return not instance.is_terminated()
            except SDK_ERRORS as error:
                raise DatabaseError(error_message(error)) from error

        wait_for_end_of_session(is_running_after_stop, "job")


def _find_instance(client: ODPS, handle: Mapping[str, str]) -> Any:
    if "instance" in handle:
        return client.get_instance(handle["instance"])
    try:
        for instance in client.list_instances(status="running", only_owner=True):
            if instance.get_unique_identifier_id() == handle["guid"]:
                return instance
    except SDK_ERRORS as error:
        raise DatabaseError(error_message(error)) from error
    # This does not prove that there is no job. MaxCompute may still be accepting it.
    raise DatabaseError("MaxCompute gave no id for the job, and does not list it as running")


def open_client(settings: MaxComputeSettings, seconds: float) -> ODPS:
    options.retry_times = 0
    options.read_timeout = math.ceil(seconds)
    options.connect_timeout = math.ceil(min(seconds, CONNECT_SECONDS))
    options.sql.parse_set_as_hints = False
    # With these two options, the SDK makes no extra request to ask where its web console is.
    options.use_legacy_logview = True
    options.logview_host = settings.endpoint
    if not (settings.access_key and settings.secret_key and settings.endpoint and settings.project):
        # For an empty value, the SDK would use its own default or an environment variable.
        raise DatabaseError("the endpoint, the project and the keys cannot be empty")
    if settings.security_token:
        account = StsAccount(settings.access_key, settings.secret_key, settings.security_token)
    else:
        account = CloudAccount(settings.access_key, settings.secret_key)
    return ODPS(
        account=account,
        project=settings.project,
        endpoint=settings.endpoint,
        schema=settings.schema,
        region_name=settings.region,
        quota_name=settings.quota,
        overwrite_global=False,
    )


def error_message(error: Exception) -> str:
    """Return the error's message without the statement, which the SDK adds to some errors."""
    if isinstance(error, ParseError):
        return "the endpoint's answer is not MaxCompute's"
    if not isinstance(error, errors.BaseODPSError):
        return str(error)
    message = str(error.args[0]).strip()
    if error.code and error.code not in message:
        return f"{error.code}: {message}"
    return message


def _is_refusal(error: Exception) -> bool:
    """Return whether the request was rejected. Timeouts (408) and rate limits (429) do not count."""
    status = getattr(error, "status_code", None) or 0
    return 400 <= status < 500 and status not in (408, 429)


def _parse_result(text: str, keep: int) -> StatementResult:
    """Parse a job's result, which is CSV with a header line. Keep at most `keep` rows."""
    csv.field_size_limit(sys.maxsize)
    lines = csv.reader(io.StringIO(text))
    columns = tuple(next(lines, ()))
    rows = []
    for line in islice(lines, keep):
        cells = line or [""]  # An empty line is a row with one empty value.
        rows.append([None if cell == _NULL else cell for cell in cells])
    return StatementResult(columns, rows)
