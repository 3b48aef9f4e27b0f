"""Builds the two records of a new attempt: the `Attempt` to commit, and the `Job` for its executor."""

import json
import os
from pathlib import Path

from dawnline.core.common.time_zones import local_time
from dawnline.core.interfaces.executor import EXECUTORS
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance
from dawnline.core.model.job import Job
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.parameters import instance_values
from dawnline.core.store.catalog import Catalog


def job_for(instance: Instance, catalog: Catalog, root: Path, values: dict[str, str]) -> Job:
    return Job(
        root=root,
        settings=catalog.settings,
        node=catalog.nodes[instance.node_number],
        instance=catalog.id_of_instance(instance),
        scheduled=instance.scheduled,
        attempt=instance.attempts,
        values=values,
    )


def job_for_stored(attempt: Attempt, instance: Instance, catalog: Catalog, root: Path) -> Job:
    """Return the job of an attempt that is already committed. It keeps the results that the engine read."""
    values = instance_values(catalog.nodes[instance.node_number], catalog.settings.variables, instance)
    return job_for(instance, catalog, root, {**values, **json.loads(attempt.values or "{}")})


def attempt_for(instance: Instance, job: Job, catalog: Catalog, now: float, values: str) -> Attempt:
    """`values` is the JSON of the job's values."""
    entry = catalog.entries[instance.node_number]
    scheduled = local_time(instance.scheduled, entry.timezone)
    # The marker is random, so a restored database cannot mistake an old attempt's files for a new one's.
    marker = os.urandom(8).hex()
    name = f"{entry.name[:40]}@{scheduled.hour:02}{scheduled.minute:02}.{instance.attempts}.{marker}.log"
    executor = job.settings.executor if job.node.polling is None else None  # A check has no process.
    return Attempt(
        instance=instance.key,
        number=instance.attempts,
        state=State.RUNNING,
        cause=instance.cause,
        request=_request_behind(instance),
        version=catalog.version,
        started=now,
        log=f"logs/{instance.day}/{name}",
        handle=EXECUTORS[executor].new_handle(job) if executor else None,
        executor=executor,
        values=values,
    )


def attempt_without_task(instance: Instance, catalog: Catalog, now: float) -> Attempt:
    """Return the attempt of a loop, or of an instance that cannot start. It has no process and no log."""
    return Attempt(
        instance=instance.key,
        number=instance.attempts,
        state=State.RUNNING,
        cause=instance.cause,
        request=_request_behind(instance),
        version=catalog.version,
        started=now,
        log=None,
        handle=None,
        values=instance.values,
    )


def _request_behind(instance: Instance) -> int | None:
    return None if instance.cause in (AttemptCause.SCHEDULE, AttemptCause.RETRY) else instance.request
