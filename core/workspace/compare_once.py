"""Runs one comparison now, from the project's files. It touches no state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.model.job import Job
from dawnline.core.tasks.compare.child_process import ComparisonProcess
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.report import CompareReport
from dawnline.core.tasks.compare.request import CompareWork, comparison_of


@contextmanager
def compare_now(
    process: ComparisonProcess, job: Job, on_progress: Callable[[str], None], *, with_first_page: bool
) -> Iterator[tuple[CompareReport, Differences | None]]:
    """Run the comparison, and yield its report and its differing rows. The rows are deleted afterwards.

    `on_progress` is called with the progress several times a second. `with_first_page` reads the first
    differing rows in advance, which is quicker than asking for them later.
    """
    work = CompareWork.of(comparison_of(job), job)
    with TemporaryDirectory(prefix="dawnline-report-") as folder:
        file = Path(folder, "differences.parquet")
        report, first_page = process.compare(
            work, job.root, file, on_progress, with_first_page=with_first_page
        )
        differences = None
        if report.rows:
            differences = Differences(file, report.rows)
            differences.first_page = first_page
        yield report, differences
