"""Probes a check once, or tests the connections, as the files define them. No state is used."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.model.definitions import Connection
from dawnline.core.model.job import Job
from dawnline.core.model.polls import Poll, ProbeOutcome
from dawnline.core.tasks.check.batch import ProbeBatch, batch_for
from dawnline.core.tasks.check.definition import DEFAULT_PROBE_SECONDS
from dawnline.core.tasks.check.targets import check_of, describe_target

_PARALLEL_TESTS = 8


def probe_once(job: Job, notify: Callable[[str], None]) -> Poll:
    """Probe the check now. With `unchanged_for`, wait that long and probe a second time."""
    if not job.node.polling:
        raise UsageError(
            f"{job.node.name} is not a check, but {job.node.kind}; `dawnline test` runs any node"
        )
    check = replace(check_of(job), max_checks=1)
    # This poll belongs to no instance and is never stored. Its deadline is now, so the first probe ends it
    # and sets `next_at` to None. Only `unchanged_for` can make it ask for a second probe.
    now = time.time()
    poll = Poll(instance=0, attempt=1, waits_for=describe_target(job), deadline=now, next_at=now)
    while poll.next_at is not None:
        if poll.probes:
            notify(f"It exists. Probing again in {format_duration(check.unchanged_for or 0)}.")
        while (pause := poll.next_at - time.time()) > 0:
            time.sleep(pause)
        ((_, outcome),) = batch_for(job).probe([job])
        poll.take(outcome, check, time.time())
    return poll


def try_connections(root: Path, connections: list[Connection]) -> list[ProbeOutcome]:
    """Log in to each connection, and return the outcomes in the same order."""

    def test(connection: Connection) -> ProbeOutcome:
        return ProbeBatch(root.absolute(), connection, DEFAULT_PROBE_SECONDS).test()

    with ThreadPoolExecutor(_PARALLEL_TESTS) as pool:
        return list(pool.map(test, connections))
