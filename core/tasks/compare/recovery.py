"""Records which queries of a comparison may be running, and cancels them if its process dies.

See `tasks/server_work.py`. The record's handle is JSON with the handle of each role's query.
"""

import json
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.compare.crashes import COULD_NOT_COMPARE
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.tasks.server_work import Recovery, ServerWorkRecord, WorkEnd
from dawnline.core.tasks.sql.recovery import cancel_on


class RunningQueries:
    """Keeps the record of one comparison up to date. Any thread may use it."""

    def __init__(self, work: CompareWork, record: ServerWorkRecord | None) -> None:
        self._work = work
        self._record = record
        self._handles: dict[str, str] = {}
        self._is_stopping = False
        self._has_recovery = False
        self._lock = threading.Lock()
        task = work.task
        datasets = {"source": task.source, "target": task.target, "store": task.rows and task.rows.store}
        self._connections = {
            role: work.connections[dataset.connection]
            for role, dataset in datasets.items()
            if dataset and dataset.connection
        }

    def set_handle(self, role: str, handle: str | None) -> None:
        """Record the query that a role is about to send. None means that its queries have all ended."""
        with self._lock:
            if handle is None:
                self._handles.pop(role, None)
            else:
                self._handles[role] = handle
            if self._record is None:
                return
            if self._has_recovery:
                self._record.update_handle(self._handle_text())
            elif self._handles:
                details = {role: asdict(connection) for role, connection in self._connections.items()}
                recovery = Recovery(f"{__name__}:cancel_queries", details)
                self._record.create(self._reason(), recovery, self._handle_text())
                self._has_recovery = True

    def begin_stop(self) -> None:
        """Record that a query may still be running, if the comparison uses a database server."""
        with self._lock:
            self._is_stopping = True
            if self._record and self._has_recovery:
                self._record.update_handle(self._handle_text())
            elif self._record and self._servers():
                with suppress(DawnlineError):  # A full disk must not prevent the stop.
                    self._record.create(self._reason())

    def finish(self, *, is_unanswered: bool) -> None:
        """Remove the record, unless a query may still be running."""
        if self._record and not self._handles and not (is_unanswered and self._is_stopping):
            self._record.remove()

    def _servers(self) -> list[Connection]:
        return [each for each in self._work.connections.values() if CONNECTORS[each.type].runs_on_server]

    def _reason(self) -> str:
        names = ", ".join(each.name for each in self._servers())
        return f"its query may still be running on {names}: the stop was not confirmed"

    def _handle_text(self) -> str:
        connectors = [CONNECTORS[each.type] for each in self._servers()]
        has_other_servers = not all(
            each.can_cancel_work and each.records_comparison_queries for each in connectors
        )
        return json.dumps({"handles": self._handles, "unconfirmed": self._is_stopping and has_other_servers})


def cancel_queries(record: ServerWorkRecord, details: dict[str, Any]) -> None:
    """Cancel the recorded queries. This runs in a recovery process."""
    recorded = json.loads(record.handle())
    causes = [cancel_on(Connection(**details[role]), handle) for role, handle in recorded["handles"].items()]
    if cause := next(filter(None, causes), None):
        end = WorkEnd(reason=f"{record.reason()}; cannot cancel it: {cause}", may_still_run=True)
    elif recorded["unconfirmed"]:
        end = WorkEnd(reason=record.reason(), may_still_run=True)
    else:
        names = ", ".join(dict.fromkeys(details[role]["name"] for role in recorded["handles"]))
        place = f" on {names}" if names else ""
        # A comparison whose process has crashed fails in the same way on every type of connection.
        exit_code = None if record.is_stop_requested() else COULD_NOT_COMPARE
        end = WorkEnd(exit_code, f"its query was cancelled{place}, or had already ended")
    print(f"dawnline: {end.reason}")
    record.finish(end)
