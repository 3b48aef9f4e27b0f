"""SQL on MaxCompute, where each statement is a job that outlives its client unless it is stopped."""

import csv
import io
import math
import re
import socket
import sys
import threading
import time
from collections.abc import Mapping
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from odps import ODPS, errors, options
from odps.accounts import CloudAccount, StsAccount
from odps.models import Instance

from dawnline.core.connections.database import DatabaseError, NoAnswerError, Notify, Result, unheard
from dawnline.core.connections.server import CONNECT_SECONDS
from dawnline.core.error_chain import is_caused_by
from dawnline.core.project.connection_keys.warehouses import key_pair

FAILURES = (
    errors.BaseODPSError,
    OSError,
    ParseError,
)  # the last, when something else answers at the endpoint
SETTING = re.compile(r"set\s+([\w.:-]+)\s*=\s*(.*)", re.IGNORECASE | re.DOTALL)
QUERY = re.compile(r"[(\s]*(select|with|from|values)\b", re.IGNORECASE)

_PLACE = re.compile(r"ODPS-\d+:\s*\[(\d+),\d+\]")
_NULL = r"\N"
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 3
_STOPPING_PAUSE_SECONDS = 0.2


class MaxComputeSession:
    def __init__(self, client: ODPS, hints: Mapping[str, str] | None = None) -> None:
        self._client = client
        self._hints = dict(hints or {})
        self.last_instance = ""  # its id, by which the whole result can be downloaded
        self._abandoned = False
        self._instance: Any = None
        self._stopped = threading.Event()

    @property
    def label(self) -> str:
        instance = self._instance
        return "" if instance is None else f"MaxCompute instance {instance.id}"

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        if setting := SETTING.fullmatch(statement):
            self._hints[setting[1]] = setting[2].strip()
            return Result()
        self._stopped.clear()
        self._instance = None
        self._instance = instance = self._submit(statement)
        self.last_instance = instance.id
        notify(self.label)
        succeeded, text = self._outcome(instance, notify)
        self._instance = None  # after an error it is kept, as the job may still be running
        if not succeeded:
            place = _PLACE.search(text)
            raise DatabaseError(text.strip() or "the instance was stopped", int(place[1]) if place else None)
        if QUERY.match(statement):
            return _table(text, keep)
        if text.strip():
            notify(text.strip())
        return Result()

    def interrupt(self) -> None:
        if (instance := self._instance) is None or self._stopped.is_set():
            return
        try:
            instance.stop()
        except errors.InvalidStateSetting:
            pass  # it has just ended
        except FAILURES as error:
            raise DatabaseError(f"cannot stop the instance {instance.id}: {told(error)}") from error
        self._stopped.set()

    def terminate(self) -> None:
        self.interrupt()

    def confirm_end(self) -> None:
        """`run` has already asked for as long as there could be an answer."""
        raise DatabaseError("MaxCompute has not said how the job ended")

    def abandon(self) -> None:
        """Makes a `run` raise, and no longer wait, while the service is out of reach."""
        self._abandoned = True

    def roll_back(self) -> bool:
        return False

    def close(self) -> None:
        self._client.rest.session.close()

    def _submit(self, statement: str) -> Any:
        try:
            # Asked for here, so that what goes wrong further down concerns the submission itself.
            self._client.is_schema_namespace_enabled(self._hints)
        except FAILURES as error:
            raise DatabaseError(told(error)) from error
        try:
            return self._client.run_sql(statement, hints=dict(self._hints))
        except FAILURES as error:
            if _is_refusal(error) or is_caused_by(error, ConnectionRefusedError, socket.gaierror):
                raise DatabaseError(told(error)) from error
            raise NoAnswerError(f"{told(error)}; MaxCompute may have started the statement") from error

    def _outcome(self, instance: Any, notify: Notify) -> tuple[bool, str]:
        """The job goes on while the service is out of reach, so that is no reason to call it failed."""
        pause, in_touch = _FIRST_PAUSE_SECONDS, True
        while True:
            try:
                if instance.is_terminated():
                    tasks = instance.get_task_statuses(status_only=True).values()
                    states = {task.status for task in tasks}
                    text = "\n".join(instance.get_task_results().values())
                    return states == {Instance.Task.TaskStatus.SUCCESS}, text
                in_touch = True
            except FAILURES as error:
                if _is_refusal(error) or self._abandoned:
                    raise NoAnswerError(
                        f"cannot follow the instance {instance.id}, which may still be running: {told(error)}"
                    ) from error
                if in_touch:
                    notify(f"no news of the instance, still asking: {told(error)}")
                in_touch = False
            if self._stopped.wait(pause):
                time.sleep(_STOPPING_PAUSE_SECONDS)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def open_client(settings: Mapping[str, str], seconds: float) -> ODPS:
    options.retry_times = 0
    options.read_timeout = math.ceil(seconds)
    options.connect_timeout = math.ceil(min(seconds, CONNECT_SECONDS))
    options.sql.parse_set_as_hints = False
    # With these two the SDK does not ask where its web console is, which would cost a request each.
    options.use_legacy_logview, options.logview_host = True, settings["endpoint"]
    keys, token = key_pair(settings), settings.get("security_token")
    if not all(keys) or not settings["endpoint"] or not settings["project"]:
        # The SDK would fall back on its own defaults, and on the environment.
        raise DatabaseError("the endpoint, the project and the keys cannot be empty")
    return ODPS(
        account=StsAccount(*keys, token) if token else CloudAccount(*keys),
        project=settings["project"],
        endpoint=settings["endpoint"],
        schema=settings.get("schema"),
        region_name=settings.get("region"),
        quota_name=settings.get("quota"),
        overwrite_global=False,
    )


def told(error: Exception) -> str:
    """Without the statement, which the SDK adds to some errors."""
    if isinstance(error, ParseError):
        return "the endpoint's answer is not MaxCompute's"
    if not isinstance(error, errors.BaseODPSError):
        return str(error)
    message = str(error.args[0]).strip()
    return message if not error.code or error.code in message else f"{error.code}: {message}"


def _is_refusal(error: Exception) -> bool:
    status = getattr(error, "status_code", None) or 0
    return 400 <= status < 500 and status not in (408, 429)


def _table(text: str, keep: int) -> Result:
    csv.field_size_limit(sys.maxsize)
    lines = csv.reader(io.StringIO(text))
    columns = tuple(next(lines, ()))
    return Result(
        columns, [[None if cell == _NULL else cell for cell in row or [""]] for row in islice(lines, keep)]
    )
