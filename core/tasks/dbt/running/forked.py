"""Builds one node in a fork of a warm dbt process. This runs in dbt's own Python."""

import contextvars
import io
import itertools
import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

# This comes first, because it must change dbt's locks before the rest of dbt is imported.
from dawnline.core.tasks.dbt.running.warm_dbt import WarmDbt

# isort: split
from dbt_common.events.event_manager_client import add_callback_to_manager

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.profiles import ProfileMask
from dawnline.core.tasks.dbt.running.node_build import build
from dawnline.core.tasks.dbt.running.recovery import MAY_STILL_RUN, recovery_for, session_tag
from dawnline.core.tasks.dbt.running.results import (
    BUSY_FILE_ERROR,
    WAITING_FOR_FILE,
    Result,
    report,
    without_temporary_paths,
)
from dawnline.core.tasks.dbt.running.scratch_folders import scratch_folder
from dawnline.core.tasks.dbt.running.work import DbtWork
from dawnline.core.tasks.result_file import ResultFile
from dawnline.core.tasks.server_work import ServerWorkRecord

_POLL_SECONDS = 0.2
_dbt: WarmDbt
_mask: ProfileMask


class _MaskedOutput(io.TextIOBase):
    """Writes to the attempt's log. dbt keeps this object, so it is made before dbt starts."""

    def write(self, text: str) -> int:
        content = _mask(without_temporary_paths(text)).encode(errors="backslashreplace")
        while content:
            content = content[os.write(1, content) :]
        return len(text)


def prepare(call_json: str) -> None:
    global _dbt, _mask
    call = DbtCall(**json.loads(call_json))
    _mask = call.mask()
    sys.stdout = sys.stderr = _MaskedOutput()
    _dbt = WarmDbt(call, _mask)


def main(scratch: Path) -> int:
    work = DbtWork.read(scratch)
    os.chdir(work.call.folder)
    attempt = _ForkedBuild(work)
    record = ServerWorkRecord(scratch)
    if work.uses_server:
        tag = session_tag(scratch)
        if recovery := recovery_for(work):
            credentials = _dbt.config.credentials
            credentials.application_name = f"{(credentials.application_name or 'dbt')[:30]} {tag}"
        try:
            record.create(MAY_STILL_RUN, recovery, tag)
        except DawnlineError as error:
            ResultFile(scratch).set_failure_reason(str(error))
            return 1
    with scratch_folder(work.call.files) as target:
        _dbt.begin_invocation(target)
        attempt.run()
    record.remove()
    if attempt.stop_signal:
        print("dawnline: dbt was stopped, and none of its queries is running")
        return 128 + attempt.stop_signal
    return report(work, attempt.results, attempt.error, scratch, _mask)


class _ForkedBuild:
    """Runs dbt in a thread, so that the main thread can cancel its query when a signal comes."""

    def __init__(self, work: DbtWork) -> None:
        self._work = work
        self._thread = threading.Thread(target=contextvars.copy_context().run, args=(self._build,))
        self.stop_signal = 0
        self.results: list[Result] = []
        self.error: str | None = None
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        add_callback_to_manager(self._refuse_queries_after_stop)

    def run(self) -> None:
        """Return when dbt has ended. Its last query has then ended too."""
        self._thread.start()
        while self._thread.is_alive():
            self._thread.join(_POLL_SECONDS)
            if self.stop_signal and self._thread.is_alive() and _dbt.adapter.is_cancelable():
                # This is repeated, because a cancel may come just before the query does.
                with suppress(Exception), _dbt.adapter.connection_named("cancel"):
                    _dbt.adapter.cancel_open_connections()

    def _build(self) -> None:
        try:
            if not self._work.uses_server:
                self._open_database_file()
            self.results = build(_dbt, self._work)
        except Exception as error:  # dbt's adapters raise errors of many classes.
            self.error = str(error) or type(error).__name__

    def _open_database_file(self) -> None:
        """Wait until the file can be opened. The adapter then keeps it open."""
        for tries in itertools.count():
            try:
                with _dbt.adapter.connection_named("master"):
                    _dbt.adapter.execute("select 1")
                return
            except Exception as error:
                if self.stop_signal or BUSY_FILE_ERROR not in str(error):
                    raise
            if not tries:
                print(WAITING_FOR_FILE)
            time.sleep(_POLL_SECONDS)

    def _on_signal(self, number: int, _frame: object) -> None:
        self.stop_signal = number

    def _refuse_queries_after_stop(self, event: Any) -> None:
        if self.stop_signal and event.info.name == "SQLQuery" and threading.current_thread() is self._thread:
            raise InterruptedError("the task is being stopped")
