"""What is committed, and what is handed to the executor, when an attempt begins."""

import os
from pathlib import Path

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import Cause, State
from dawnline.core.identity import boot_id
from dawnline.core.planning.ids import local_time
from dawnline.core.planning.parameters import instance_values
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.catalog import Catalog
from dawnline.core.tasks.job import Job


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


def attempt_for(instance: Instance, catalog: Catalog, now: float) -> Attempt:
    entry = catalog.entries[instance.node_number]
    when = local_time(instance.scheduled, entry.timezone)
    # The random part keeps a restored database from taking an old attempt's files for a new one's.
    name = f"{entry.name[:40]}@{when.hour:02}{when.minute:02}.{instance.attempts}.{os.urandom(8).hex()}.log"
    return Attempt(
        instance=instance.key,
        number=instance.attempts,
        state=State.RUNNING,
        cause=instance.cause,
        request=None if instance.cause in (Cause.SCHEDULE, Cause.RETRY) else instance.request,
        version=catalog.version,
        started=now,
        log=f"logs/{instance.day}/{name}",
        boot=None if entry.kind == "check" else boot_id(),
        values=instance.values,
    )
