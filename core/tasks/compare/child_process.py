"""Runs a comparison in a child process, so that `dawnline compare` can report a crash of any kind."""

import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Self

from dawnline.core.common.child_process import ChildEndedError, ChildProcess, ParentProcess
from dawnline.core.tasks.compare.crashes import cause_of, cause_of_exit
from dawnline.core.tasks.compare.differences import Differences, DifferingRow
from dawnline.core.tasks.compare.parameters import ParameterResolver
from dawnline.core.tasks.compare.report import CompareReport
from dawnline.core.tasks.compare.request import CompareWork


class ChildResult(NamedTuple):
    """The last message of the child process. Its earlier messages are texts about its progress."""

    report: CompareReport
    # The child reads these rows, so that the parent need not import DuckDB, which is slow.
    first_page: list[DifferingRow] | None = None


class ComparisonProcess:
    """A child process for one comparison. Start it early: it starts DuckDB while the caller works."""

    def __init__(self) -> None:
        # A fork is much quicker, but it is not safe once DuckDB has started its threads.
        is_fork_safe = sys.platform == "linux" and "duckdb" not in sys.modules
        self._child = ChildProcess(f"{__name__}:serve", fork=is_fork_safe)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.close()

    def compare(
        self,
        work: CompareWork,
        root: Path,
        differences: Path,
        on_progress: Callable[[str], None],
        *,
        with_first_page: bool,
    ) -> ChildResult:
        """Run the comparison, and return its result. If `on_progress` or a signal raises, the queries stop.

        The child keeps its scratch files in the folder of `differences`, which the caller deletes.
        """
        try:
            self._child.send((work, root, differences, with_first_page))
            while not isinstance(message := self._child.receive(), ChildResult):
                on_progress(message)
            return message
        except ChildEndedError as ended:
            return _failure(work, root, cause_of_exit(ended.exit_code))
        except BaseException:
            self._child.close(grace=None)  # Wait until the child has stopped its queries.
            raise


def serve(parent: ParentProcess) -> None:
    """Send the progress and then the result. The comparison stops when the parent disconnects or dies."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(Exception):  # The comparison fails in the same way, and its error is reported.
        import_module("dawnline.core.tasks.compare.background_run")
        from dawnline.core.tasks.compare.scratch_database import open_in_advance

        open_in_advance()
    work, root, differences, with_first_page = parent.receive()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tempfile.tempdir = str(differences.parent)
    try:
        from dawnline.core.tasks.compare.background_run import compare

        report = compare(work, root, differences, lambda progress: parent.send(str(progress)))
        result = ChildResult(report)
        if with_first_page and report.rows and report.rows.difference:
            result = ChildResult(report, Differences(differences, report.rows).first_rows())
    except KeyboardInterrupt:
        result = _failure(work, root, cause_of_exit(-signal.SIGTERM))
    except Exception as error:
        result = _failure(work, root, cause_of(error))
    with suppress(BrokenPipeError):
        parent.send(result)


def _failure(work: CompareWork, root: Path, cause: str) -> ChildResult:
    resolver = ParameterResolver(work, root)
    source = resolver.describe(work.task.source)
    target = resolver.describe(work.task.target)
    return ChildResult(CompareReport(False, source, target, error=resolver.mask(cause)))
