"""Runs one comparison now, from the project's files. It touches no state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.model.job import Job
from dawnline.core.tasks.compare.child_process import compare_in_child
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.report import CompareReport
from dawnline.core.tasks.compare.request import CompareWork, comparison_of


@contextmanager
def compare_now(
    job: Job, on_progress: Callable[[str], None]
) -> Iterator[tuple[CompareReport, Differences | None]]:
    """Run the comparison, and yield its report and its differing rows. The rows are deleted afterwards.

    `on_progress` is called with the progress several times a second.
    """
    work = CompareWork.of(comparison_of(job), job)
    with TemporaryDirectory(prefix="dawnline-report-") as folder:
        file = Path(folder, "differences.parquet")
        report, first_page = compare_in_child(work, job.root, file, on_progress)
        differences = None
        if report.rows:
            differences = Differences(file, report.rows)
            differences.first_page = first_page
        yield report, differences
