"""Runs the engine's long jobs, such as retention, a small slice in each tick, so that tasks start on time."""

from collections.abc import Generator, Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

from dawnline.core.engine.transaction import EngineTransaction

T = TypeVar("T")

# A job is a generator. After each slice it yields how many items it has handled, and receives the
# transaction for the next slice. Its first statement is `transaction = yield 0`.
# Each slice is committed, so a new engine must be able to restart a job that is half done.
BackgroundJob = Generator[int, EngineTransaction, None]

SLICE = 500  # the number of items in a slice; they take a few hundredths of a second
_SLICES_WHEN_IDLE = 4  # the number of slices in one tick, while no task is being started


class JobName(IntEnum):
    """Names the background jobs, with the most urgent first."""

    TOMORROW = 1
    RETENTION = 2
    MISSED_DAYS = 3


class BackgroundJobs:
    """Holds the unfinished jobs, and does a little of them in each tick."""

    def __init__(self) -> None:
        self._jobs: dict[JobName, BackgroundJob] = {}
        self._are_tasks_starting = False

    @property
    def has_work(self) -> bool:
        return bool(self._jobs)

    def __contains__(self, name: JobName) -> bool:
        return name in self._jobs

    def set(self, name: JobName, job: BackgroundJob | None) -> None:
        """Start a job in place of any job with that name. None only removes the old one."""
        self._jobs.pop(name, None)
        if job:
            next(job)
            self._jobs[name] = job
            self.slow_down()

    def slow_down(self) -> None:
        """Do only one slice in the next tick, because tasks are being started."""
        self._are_tasks_starting = True

    def work(self, transaction: EngineTransaction) -> None:
        """Do this tick's share of the jobs, beginning with the most urgent job."""
        remaining = SLICE if self._are_tasks_starting else _SLICES_WHEN_IDLE * SLICE
        self._are_tasks_starting = False
        while self._jobs and remaining > 0:
            name = min(self._jobs)
            try:
                remaining -= self._jobs[name].send(transaction)
            except StopIteration:
                del self._jobs[name]


def run_whole_job(job: BackgroundJob, transaction: EngineTransaction) -> None:
    """Run the whole job now, in one transaction."""
    next(job)
    while True:
        try:
            job.send(transaction)
        except StopIteration:
            return


def slices(weighted_items: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Group items into lists. A list ends as soon as its total weight reaches `SLICE`."""
    items = []
    total = 0
    for item, weight in weighted_items:
        items.append(item)
        total += weight
        if total >= SLICE:
            yield items
            items = []
            total = 0
    if items:
        yield items
