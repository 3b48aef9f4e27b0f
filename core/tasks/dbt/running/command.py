"""Builds one node with a dbt command of its own. This is used where a warm dbt process is not possible."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.dbt.definition import TESTS
from dawnline.core.tasks.dbt.profiles import ProfileMask
from dawnline.core.tasks.dbt.running.hook_copies import EMPTY_MODEL, copy_with_hooks, without_hooks
from dawnline.core.tasks.dbt.running.partial_parse import keep_parse, restore_parse
from dawnline.core.tasks.dbt.running.recovery import MAY_STILL_RUN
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

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_RESULTS_FILE = "run_results.json"
_LATEST_BATCHES = "this microbatch model got the latest batches, and not those of its own day"
# A kill stops and resumes every process. A signal that comes meanwhile may reach any of dbt's threads,
# and only the main thread acts on it.
_RESUME_SECONDS = 0.5
# dbt prints one of these when it has handled an interrupt.
_HANDLED_INTERRUPT = re.compile(r"Exited because of keyboard interrupt|^KeyboardInterrupt|^Aborted!")
_DBT_EXIT_CODES = (0, 1, 2)
_NOT_STARTED_CODES = (126, 127)  # A shell could not start the program.
# PostgreSQL names this index if two nodes create one schema in the same moment. dbt has then built nothing.
_SCHEMA_CLASH = "pg_namespace_nspname_index"


class _DbtCommand:
    """Runs dbt for one attempt."""

    def __init__(self, work: DbtWork, mask: ProfileMask) -> None:
        self._work = work
        self._mask = mask
        self._process: subprocess.Popen[str] | None = None
        self.stop_signal = 0
        self.has_ended_work = True  # whether it is certain that no query of dbt is running
        self.results: list[Result] = []
        self.error: str | None = None
        for number in _STOP_SIGNALS:
            signal.signal(number, self._on_signal)

    def run(self, scratch: Path) -> None:
        work = self._work
        files = Path(work.call.files)
        selectors = [*work.resources.values(), *work.compiled_only.values()]
        if work.hooks:
            files = scratch / "files"
            copy_with_hooks(work, files)
            selectors = [EMPTY_MODEL]
        elif work.has_hooks:
            files = without_hooks(files)
        command = [work.call.executable, "build", *work.call.options(files, scratch), "--write-json"]
        command += [
            "--threads",
            "1",
            "--no-fail-fast",
            "--indirect-selection",
            "empty",
            "--select",
            *selectors,
        ]
        if work.call.full_refresh:
            command.append("--full-refresh")
        restore_parse(files, scratch)
        self._start_and_wait(command, scratch)
        if not self.results and _SCHEMA_CLASH in (self.error or ""):
            self._start_and_wait(command, scratch)
        while self._found_file_busy() and not self.stop_signal:
            print(WAITING_FOR_FILE)
            time.sleep(1)
            self._start_and_wait(command, scratch)
        keep_parse(files, scratch, self._mask)

    def _found_file_busy(self) -> bool:
        """Return whether dbt could not open the database file, and so has built nothing."""
        if self.results and self._work.resource_type == TESTS:
            return any(BUSY_FILE_ERROR in (each["message"] or "") for each in self.results)
        return not self.results and BUSY_FILE_ERROR in (self.error or "")

    def _start_and_wait(self, command: list[str], scratch: Path) -> None:
        if self.stop_signal:
            return
        self.results = []
        (scratch / _RESULTS_FILE).unlink(missing_ok=True)
        with subprocess.Popen(
            command,
            cwd=self._work.call.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            process_group=0,
            # SIGTERM would end dbt at once, and leave its query running. SIGINT makes it cancel the query.
            preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN),
        ) as self._process:
            if self.stop_signal:
                self._interrupt()
            has_handled_interrupt = False
            error_lines: list[str] | None = None
            for line in self._process.stdout or ():
                print(self._mask(without_temporary_paths(line)), end="")
                if _HANDLED_INTERRUPT.search(line):
                    has_handled_interrupt = True
                if "Encountered an error" in line:
                    error_lines = []
                elif error_lines is not None:
                    error_lines.append(line)
        exit_code = self._process.returncode
        self._process = None
        self.error = None
        if exit_code:
            self.error = "".join(error_lines or ()) or f"dbt ended with exit code {exit_code}"
        with suppress(OSError, ValueError):
            self.results = json.loads((scratch / _RESULTS_FILE).read_bytes())["results"]
        if self.stop_signal:  # A wrapper such as `docker exec` may end while dbt goes on.
            self.has_ended_work = has_handled_interrupt or (bool(self.results) and exit_code in (0, 1))
        else:
            self.has_ended_work = exit_code in _DBT_EXIT_CODES or exit_code in _NOT_STARTED_CODES
        if self._work.hooks and not self.results:
            self.error = self.error or "dbt gave no result for the hooks"

    def _on_signal(self, number: int, _frame: object) -> None:
        if not self.stop_signal:  # A second interrupt would stop dbt while it cancels the query.
            self.stop_signal = number
            time.sleep(_RESUME_SECONDS)
            self._interrupt()

    def _interrupt(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGINT)


def main(scratch: Path) -> int:
    work = DbtWork.read(scratch)
    record = ServerWorkRecord(scratch)
    print("dawnline: dbt is started for this node alone, because a warm dbt process is not possible")
    try:
        mask = work.call.mask()
        command = _DbtCommand(work, mask)
        if work.uses_server:
            record.create(MAY_STILL_RUN)
        with scratch_folder(work.call.files) as folder:
            command.run(Path(folder))
    except (DawnlineError, OSError) as error:
        record.remove()
        print(f"dawnline: {error}")
        ResultFile(scratch).set_failure_reason(str(error))
        return 1
    if command.has_ended_work:
        record.remove()
    if command.stop_signal:
        return 128 + command.stop_signal
    warning = _LATEST_BATCHES if work.batches_until else None
    return report(work, command.results, command.error, scratch, mask, warning)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
