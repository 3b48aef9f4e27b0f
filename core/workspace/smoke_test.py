"""Runs one node from the files, now and alone. It neither reads nor writes state."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.clock import SystemClock
from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.states import Cause, State
from dawnline.core.executors.local import LocalExecutor
from dawnline.core.project.durations import format_duration
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.folder import StateFolder
from dawnline.core.tasks.job import Job

_KEY = 0
_POLL_SECONDS = 0.05
_CHUNK_BYTES = 1 << 20


def run_alone(job: Job, show: Callable[[bytes], None], interrupted: Callable[[], bool]) -> Outcome:
    """Hands the log to `show` as it grows. However this ends, the task has ended first."""
    clock, limit = SystemClock(), job.node.timeout
    name = f"logs/test/task.{os.urandom(8).hex()}.log"
    attempt = Attempt(_KEY, 1, State.RUNNING, Cause.SCHEDULE, None, 0, clock.now(), name, None)
    deadline = time.monotonic() + (limit or float("inf"))
    with TemporaryDirectory(prefix="dawnline-test-") as folder:
        log = Path(folder, name)
        log.parent.mkdir(parents=True)
        log.touch()
        executor = LocalExecutor(StateFolder(job.root), clock, files=Path(folder))
        silent_bell, other_end = os.pipe()
        with closing(executor), log.open("rb") as output, open(silent_bell), open(other_end, "w"):
            ended: list[tuple[int, Outcome]] = []
            chunk, timed_out = b"", False
            executor.start(attempt, job)
            try:
                while not (ended := executor.wait(0 if chunk else _POLL_SECONDS, silent_bell)):
                    timed_out = time.monotonic() >= deadline and not interrupted()
                    if timed_out or interrupted():
                        executor.stop(_KEY)
                    show(chunk := output.read(_CHUNK_BYTES))
            finally:
                executor.stop(_KEY)
                while not ended:
                    ended = executor.wait(_POLL_SECONDS, silent_bell)
            end = log.stat().st_size  # what it left in the background may write for ever
            while chunk := output.read(min(_CHUNK_BYTES, max(0, end - output.tell()))):
                show(chunk)
    outcome = ended[0][1]
    if limit and timed_out and outcome.state is State.KILLED:
        return replace(outcome, state=State.FAILED, reason=f"timed out after {format_duration(limit)}")
    return outcome
