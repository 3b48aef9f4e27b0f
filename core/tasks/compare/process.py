"""Inside a comparison's process: logs its progress, and keeps its report beside the log."""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from dawnline.core.tasks.compare.crashes import COULD_NOT_COMPARE, DIFFERS, cause_of
from dawnline.core.tasks.compare.progress import Progress
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX, Report
from dawnline.core.tasks.compare.summary import summary_lines
from dawnline.core.tasks.compare.watching import compare
from dawnline.core.tasks.compare.work import CompareWork
from dawnline.core.tasks.server_work import ServerWorkRecord

_NEWS_SECONDS = 5


class _Logger:
    def __init__(self) -> None:
        self._began = self._last = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        while progress.steps:
            self._say(progress.steps.popleft())
        if time.monotonic() - self._last > _NEWS_SECONDS:
            self._say(str(progress))

    def _say(self, text: str) -> None:
        self._last = time.monotonic()
        print(f"{self._last - self._began:6.1f}s  {text}")


def _keep(report: Report, log: Path) -> None:
    """The report comes last and whole, since it tells readers that the differences are there."""
    draft = log.with_suffix(".draft")
    draft.write_text(report.to_json())
    for file in (draft, log.with_suffix(DIFFERENCES_SUFFIX)):
        with suppress(FileNotFoundError):
            shutil.copymode(log, file)
            with file.open("rb") as written:
                os.fsync(written.fileno())
    draft.replace(log.with_suffix(REPORT_SUFFIX))


def main(scratch: Path) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    work = CompareWork.from_json(scratch.read_bytes())
    assert work.log
    log = Path(work.log)
    try:
        differences = log.with_suffix(DIFFERENCES_SUFFIX)
        report = compare(work, Path.cwd(), differences, _Logger(), ServerWorkRecord(scratch))
        _keep(report, log)
    except KeyboardInterrupt:
        print("interrupted: nothing is known of whether the two sides agree")
        return 128 + signal.SIGTERM
    except Exception as error:
        print(f"could not compare: {cause_of(error)}")
        return COULD_NOT_COMPARE
    print("", *(line.text for line in summary_lines(report)), sep="\n")
    if report.error:
        return COULD_NOT_COMPARE
    return 0 if report.passed else DIFFERS


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
