"""Runs a comparison on a thread of its own, so that the caller can show its progress and be interrupted."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from dawnline.core.tasks.compare.comparison import Comparison
from dawnline.core.tasks.compare.progress import CompareProgress
from dawnline.core.tasks.compare.recovery import RunningQueries
from dawnline.core.tasks.compare.report import CompareReport
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.tasks.server_work import ServerWorkRecord

_POLL_SECONDS = 0.1


def compare(
    work: CompareWork,
    root: Path,
    differences: Path,
    on_progress: Callable[[CompareProgress], None],
    record: ServerWorkRecord | None = None,
) -> CompareReport:
    """Run the comparison, and call `on_progress` with its progress. Return the report.

    If `on_progress` or a signal raises, the queries are stopped before the exception is passed on.
    `record` notes that a query may be running on a server. If the process dies before that note is removed,
    the query is cancelled where that is possible. Otherwise the attempt counts as lost, and not as killed.
    """
    queries = RunningQueries(work, record)
    comparison = Comparison(work, root, differences, queries)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(comparison.run)
        try:
            while wait([future], _POLL_SECONDS).not_done:
                on_progress(comparison.progress)
        finally:
            if not future.done():
                queries.begin_stop()
            while not future.done():
                comparison.interrupt()
                wait([future], _POLL_SECONDS)
            queries.finish(is_unanswered=comparison.query_may_be_running)
    on_progress(comparison.progress)
    return future.result()
