"""Runs a comparison on a thread of its own, so that the caller can show its progress and be interrupted."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.tasks.compare.comparison import Comparison
from dawnline.core.tasks.compare.progress import CompareProgress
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
    While they are stopping, `record` notes that a query may still be running on a server. If the process
    dies before that note is removed, the attempt counts as lost, and not as killed.
    """
    comparison = Comparison(work, root, differences)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(comparison.run)
        try:
            while wait([future], _POLL_SECONDS).not_done:
                on_progress(comparison.progress)
        finally:
            if record and not future.done():
                _record_servers(work, record)
            while not future.done():
                comparison.interrupt()
                wait([future], _POLL_SECONDS)
            if record and not comparison.query_may_be_running:
                record.remove()
    on_progress(comparison.progress)
    return future.result()


def _record_servers(work: CompareWork, record: ServerWorkRecord) -> None:
    """Record that a query may still be running, if the comparison uses a database server."""
    servers = ", ".join(
        name for name, each in work.connections.items() if CONNECTORS[each.type].runs_on_server
    )
    if servers:
        with suppress(DawnlineError):  # A full disk must not prevent the stop.
            record.create(f"its query may still be running on {servers}: the stop was not confirmed")
