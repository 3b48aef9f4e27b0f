"""Builds the two records of a new attempt: the `Attempt` to commit, and the `Job` for its executor."""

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


def job_for(instance: Instance, catalog: Catalog, root: Path) -> Job:
    node = catalog.nodes[instance.node_number]
    return Job(
        root=root,
        settings=catalog.settings,
        node=node,
        instance=catalog.id_of(instance.key),
        scheduled=instance.scheduled,
        attempt=instance.attempts,
        values=instance_values(node, catalog.settings.variables, instance.scheduled, instance.values),
    )


def attempt_for(instance: Instance, job: Job, catalog: Catalog, now: float) -> Attempt:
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
        request=None if instance.cause in (AttemptCause.SCHEDULE, AttemptCause.RETRY) else instance.request,
        version=catalog.version,
        started=now,
        log=f"logs/{instance.day}/{name}",
        handle=EXECUTORS[executor].new_handle(job) if executor else None,
        executor=executor,
        values=instance.values,
    )
