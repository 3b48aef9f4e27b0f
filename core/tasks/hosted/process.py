"""The main module of a watcher's process, and the entry point of its recovery."""

import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.task_host import NotStartedError
from dawnline.core.model.definitions import Connection
from dawnline.core.model.instance import COULD_NOT_START
from dawnline.core.tasks.hosted.request import WATCHER_MODULE, WatchRequest
from dawnline.core.tasks.hosted.watcher import TaskWatcher
from dawnline.core.tasks.result_file import ResultFile
from dawnline.core.tasks.server_work import Recovery, ServerWorkRecord, WorkEnd

_FAILED = 1


def prepare(connection_type: str) -> None:
    """Do once, in the warm process, what each watcher would otherwise repeat."""
    CONNECTORS[connection_type].warm_up()


def main(scratch: Path) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # After any signal, the recovery takes over.
    request = WatchRequest.read(scratch)
    task = request.take_task()
    name = request.connection.name
    record = ServerWorkRecord(scratch)
    details = {"connection": asdict(request.connection), "log": request.log}
    try:
        watcher = TaskWatcher(request.connection, record, request.log)
        watcher.prepare(task)
        recovery = Recovery(f"{WATCHER_MODULE}:recover", details, resumes=True)
        record.create(f"it may still be running on {name}", recovery)
    except DawnlineError as error:
        return _fail_to_start(record, name, error)
    try:
        end = watcher.run(task)
    except NotStartedError as error:
        return _fail_to_start(record, name, error)
    return _FAILED if end.exit_code is None else end.exit_code


def _fail_to_start(record: ServerWorkRecord, connection: str, error: DawnlineError) -> int:
    reason = f"{COULD_NOT_START}{connection}: {error}"
    ResultFile(record.path).set_failure_reason(reason)
    record.remove()
    print(f"dawnline: {reason}", flush=True)
    return _FAILED


def recover(record: ServerWorkRecord, details: dict[str, Any]) -> None:
    """Take over from a watcher that has died: follow the task to its end, or kill it when asked."""
    try:
        watcher = TaskWatcher(Connection(**details["connection"]), record, details["log"])
    except DawnlineError as error:
        reason = f"{record.reason()}; cannot connect: {error}"
        print(f"dawnline: {reason}")
        record.finish(WorkEnd(reason=reason, may_still_run=True))
    else:
        watcher.resume()


if __name__ == "__main__":
    os._exit(main(Path(sys.argv[1])))
