"""Runs a comparison as an attempt's process. It logs the progress, and saves the report beside the log."""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.tasks.compare.background_run import compare
from dawnline.core.tasks.compare.crashes import COULD_NOT_COMPARE, DIFFERS, cause_of, cause_of_exit
from dawnline.core.tasks.compare.parameters import ParameterResolver
from dawnline.core.tasks.compare.progress import CompareProgress
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX, CompareReport
from dawnline.core.tasks.compare.request import CompareWork, json_adapter
from dawnline.core.tasks.compare.summary import one_line_summary, summary_lines
from dawnline.core.tasks.result_file import ResultFile
from dawnline.core.tasks.server_work import ServerWorkRecord

_LOG_INTERVAL_SECONDS = 5  # A long step logs its progress this often.


class _ProgressLogger:
    def __init__(self) -> None:
        self._began = self._last_logged = time.monotonic()

    def __call__(self, progress: CompareProgress) -> None:
        while progress.steps:
            self._log(progress.steps.popleft())
        if time.monotonic() - self._last_logged > _LOG_INTERVAL_SECONDS:
            self._log(str(progress))

    def _log(self, text: str) -> None:
        self._last_logged = time.monotonic()
        print(f"{self._last_logged - self._began:6.1f}s  {text}")


def _save(report: CompareReport, log: Path) -> None:
    """Write both files to disk, and only then give the report its final name.

    A reader that finds the report assumes that the file of differences is complete.
    """
    draft = log.with_suffix(".draft")
    draft.write_text(report.to_json())
    for file in (draft, log.with_suffix(DIFFERENCES_SUFFIX)):
        with suppress(FileNotFoundError):
            shutil.copymode(log, file)
            with file.open("rb") as written:
                os.fsync(written.fileno())
    draft.replace(log.with_suffix(REPORT_SUFFIX))


def prepare(*connection_types: str) -> None:
    """Do once, in the warm process, what each comparison would otherwise repeat."""
    json_adapter()
    for name in connection_types:
        CONNECTORS[name].warm_up()


def public_exit_code(code: int) -> int:
    """Return 0, 1 or 3, however the comparison's process has ended. Explain a crash in the log."""
    if code in (0, COULD_NOT_COMPARE):
        return code
    if code == DIFFERS:
        return 1
    was_killed = code == 128 + signal.SIGKILL
    print(f"could not compare: {cause_of_exit(-signal.SIGKILL if was_killed else code)}")
    return COULD_NOT_COMPARE


def main(scratch: Path) -> int:
    """Run the comparison that the scratch file describes, and return the exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    work = CompareWork.from_json(scratch.read_bytes())
    assert work.log
    log = Path(work.log)
    try:
        differences = log.with_suffix(DIFFERENCES_SUFFIX)
        report = compare(work, Path.cwd(), differences, _ProgressLogger(), ServerWorkRecord(scratch))
        _save(report, log)
    except KeyboardInterrupt:
        print("interrupted: it is not known whether the two sides agree")
        return 128 + signal.SIGTERM
    except Exception as error:
        print(f"could not compare: {cause_of(error)}")
        return COULD_NOT_COMPARE
    print("", *(line.text for line in summary_lines(report)), sep="\n")
    if report.passed:
        return 0
    mask = ParameterResolver(work, Path.cwd()).mask
    ResultFile(scratch).set_failure_reason(mask(one_line_summary(report)))
    return COULD_NOT_COMPARE if report.error else DIFFERS


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
