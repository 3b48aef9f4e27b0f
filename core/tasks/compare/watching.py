"""Runs a comparison on a thread of its own, so that the caller can show its progress and be interrupted."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from dawnline.core.errors import DawnlineError
from dawnline.core.tasks.compare.comparison import Comparison
from dawnline.core.tasks.compare.progress import Progress
from dawnline.core.tasks.compare.report import Report
from dawnline.core.tasks.compare.work import CompareWork
from dawnline.core.tasks.server_work import ServerWorkRecord

_LOOK_SECONDS = 0.1
_SERVER_TYPES = ("postgres", "mysql", "maxcompute")


def compare(
    work: CompareWork,
    root: Path,
    differences: Path,
    watch: Callable[[Progress], None],
    record: ServerWorkRecord | None = None,
) -> Report:
    """Whatever `watch` or a signal raises goes on only once the databases have stopped.

    Until then `record` exists, so that an attempt which is ended sooner is lost and not killed.
    """
    comparison = Comparison(work, root, differences)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(comparison.run)
        try:
            while wait([future], _LOOK_SECONDS).not_done:
                watch(comparison.progress)
        finally:
            if record and not future.done():
                _record_servers(work, record)
            while not future.done():
                comparison.interrupt()
                wait([future], _LOOK_SECONDS)
            if record and not comparison.may_have_left_work:
                record.remove()
    watch(comparison.progress)
    return future.result()


def _record_servers(work: CompareWork, record: ServerWorkRecord) -> None:
    servers = ", ".join(name for name, each in work.connections.items() if each.type in _SERVER_TYPES)
    if servers:
        with suppress(DawnlineError):  # a full disk must not prevent the stop
            record.create(f"its query may still be running on {servers}: the stop was not confirmed")
