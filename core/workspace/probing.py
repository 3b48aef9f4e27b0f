"""One probe now, and a test of each connection, from the files. Neither touches any state."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from dawnline.core.dispatch.polls import Poll, Reading
from dawnline.core.errors import UsageError
from dawnline.core.project.definitions import CheckTask, Connection
from dawnline.core.project.durations import format_duration
from dawnline.core.tasks.check.batch import Batch, batch_for
from dawnline.core.tasks.check.targets import check_of, described
from dawnline.core.tasks.job import Job

_AT_ONCE = 8


def probe_once(job: Job, tell: Callable[[str], None]) -> Poll:
    """Twice, if the object must be seen to rest."""
    if job.node.kind != "check":
        raise UsageError(
            f"{job.node.name} is not a check, but {job.node.kind}; `dawnline test` runs any node"
        )
    check = replace(check_of(job), max_checks=1)
    poll = Poll(0, 1, described(job), time.time(), time.time())
    while poll.next_at is not None:
        if poll.probes:
            tell(f"It is there; looking again in {format_duration(check.unchanged_for or 0)}.")
        while (pause := poll.next_at - time.time()) > 0:
            time.sleep(pause)
        ((_, reading),) = batch_for(job).probe([job])
        poll.take(reading, check, time.time())
    return poll


def try_connections(root: Path, connections: list[Connection]) -> list[Reading]:
    def attempt(connection: Connection) -> Reading:
        return Batch(root.absolute(), connection, CheckTask().probe_timeout).test()

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(attempt, connections))
