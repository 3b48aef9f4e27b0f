"""Runs one node from the project's files for `dawnline test`. It neither reads nor writes state."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.common.clock import SystemClock
from dawnline.core.common.durations import format_duration
from dawnline.core.executors.local.executor import LocalExecutor
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Project
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.store.folder import StateFolder
from dawnline.core.tasks.hosted.outages import HostOutage, current_outage, outage_path

_KEY = 0  # the executor needs an instance key, and there is no real instance
_POLL_SECONDS = 0.05
_CHUNK_BYTES = 1 << 20


def run_alone(
    job: Job,
    project: Project,
    show: Callable[[bytes], None],
    interrupted: Callable[[], bool],
    warn: Callable[[str], None],
) -> Outcome:
    """Run the job, and pass its log to `show` as it grows. The task has ended when this returns or raises."""
    clock = SystemClock()
    limit = job.node.timeout
    name = f"logs/test/task.{os.urandom(8).hex()}.log"
    attempt = Attempt(_KEY, 1, State.RUNNING, AttemptCause.SCHEDULE, None, 0, clock.now(), name, None)
    deadline = time.monotonic() + (limit or float("inf"))
    with TemporaryDirectory(prefix="dawnline-test-") as folder:
        log = Path(folder, name)
        log.parent.mkdir(parents=True)
        log.touch()
        copies = {copy.digest: copy for copy in project.folder_copies.values()}
        executor = LocalExecutor(
            StateFolder(job.root), clock, files=Path(folder), read_copy=copies.__getitem__
        )
        doorbell, other_end = os.pipe()  # The executor waits on a doorbell, but nothing rings this one.
        with closing(executor), log.open("rb") as output, open(doorbell), open(other_end, "w"):
            ended: list[tuple[int, Outcome]] = []
            chunk = b""
            timed_out = False
            outage_began = None
            executor.start(attempt, job)
            try:
                while not (ended := executor.wait(0 if chunk else _POLL_SECONDS, doorbell)):
                    timed_out = time.monotonic() >= deadline and not interrupted()
                    if timed_out or interrupted():
                        executor.stop(_KEY)
                    chunk = output.read(_CHUNK_BYTES)
                    show(chunk)
                    if (outage := _outage_beside(log)) and outage.since != outage_began:
                        outage_began = outage.since
                        text = outage.describe(job.node.timezone, clock.now())
                        warn(f"{text}. The task may still be running, so Dawnline waits for its host.")
            finally:
                executor.stop(_KEY)
                while not ended:
                    ended = executor.wait(_POLL_SECONDS, doorbell)
            end = log.stat().st_size  # Stop here, because a background process may write for ever.
            while chunk := output.read(min(_CHUNK_BYTES, max(0, end - output.tell()))):
                show(chunk)
    _, outcome = ended[0]
    if limit and timed_out and outcome.state is State.KILLED:
        return replace(outcome, state=State.FAILED, reason=f"timed out after {format_duration(limit)}")
    return outcome


def _outage_beside(log: Path) -> HostOutage | None:
    try:
        return current_outage(Path(outage_path(str(log))).read_bytes())
    except OSError:
        return None
