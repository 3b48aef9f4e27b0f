"""One comparison now, from the files. It touches no state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.errors import UsageError
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.tasks.compare.child_process import compare_in_child
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.report import Report
from dawnline.core.tasks.compare.work import CompareWork
from dawnline.core.tasks.job import Job


@contextmanager
def compare_now(job: Job, watch: Callable[[str], None]) -> Iterator[tuple[Report, Differences | None]]:
    """`watch` is told the progress several times a second. The differences last as long as the block."""
    if not isinstance(job.node.task, CompareTask):
        raise UsageError(
            f"{job.node.name} is not a comparison, but {job.node.kind}; `dawnline test` runs any node"
        )
    with TemporaryDirectory(prefix="dawnline-report-") as folder:
        file = Path(folder, "differences.parquet")
        report, first_page = compare_in_child(CompareWork.of(job.node.task, job), job.root, file, watch)
        differences = None
        if report.rows:
            differences = Differences(file, report.rows)
            differences.first_page = first_page
        yield report, differences
