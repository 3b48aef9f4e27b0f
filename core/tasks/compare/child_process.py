"""Runs a comparison in a child process, so that the command can report a crash of any kind."""

import multiprocessing
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from dawnline.core.tasks.compare.crashes import cause_of, cause_of_exit
from dawnline.core.tasks.compare.differences import Differences, DifferingRow
from dawnline.core.tasks.compare.report import Report
from dawnline.core.tasks.compare.resolving import Resolver
from dawnline.core.tasks.compare.work import CompareWork


class ChildResult(NamedTuple):
    report: Report
    first_page: list[DifferingRow] | None = None  # With it, the parent need not import DuckDB too.


def compare_in_child(
    work: CompareWork, root: Path, differences: Path, watch: Callable[[str], None]
) -> ChildResult:
    """Return what it found. If `watch` or a signal raises, the databases are stopped first.

    The child keeps its scratch files in the folder of `differences`, which the caller deletes.
    """
    # A fork is much quicker, but it is not safe once DuckDB has started its threads.
    is_fork_safe = sys.platform == "linux" and "duckdb" not in sys.modules
    context = multiprocessing.get_context("fork") if is_fork_safe else multiprocessing.get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(work, root, differences, reader, writer))
    child.start()
    try:
        writer.close()
        with suppress(EOFError):
            while not isinstance(message := reader.recv(), ChildResult):
                watch(message)
            return message
    finally:
        reader.close()
        child.join()
    return _failure(work, root, cause_of_exit(child.exitcode or 0))


def _run(work: CompareWork, root: Path, differences: Path, reader: Connection, writer: Connection) -> None:
    """Send the progress and then the result. It stops when the parent closes the pipe or dies."""
    reader.close()
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):  # A terminal sends these to both.
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tempfile.tempdir = str(differences.parent)
    try:
        from dawnline.core.tasks.compare.watching import compare

        report = compare(work, root, differences, lambda progress: writer.send(str(progress)))
        result = ChildResult(report)
        if report.rows and report.rows.difference:
            result = ChildResult(report, Differences(differences, report.rows).first_rows())
    except KeyboardInterrupt:
        result = _failure(work, root, cause_of_exit(-signal.SIGTERM))
    except Exception as error:
        result = _failure(work, root, cause_of(error))
    with suppress(BrokenPipeError):
        writer.send(result)


def _failure(work: CompareWork, root: Path, cause: str) -> ChildResult:
    resolver = Resolver(work, root)
    source, target = resolver.described(work.task.source), resolver.described(work.task.target)
    return ChildResult(Report(False, source, target, error=resolver.mask(cause)))
