"""Prepares an attempt of a dbt task. This runs in the engine."""

import os
import time
from collections import ChainMap
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.folder_copy import digest_of
from dawnline.core.common.time_zones import day_of
from dawnline.core.interfaces.task_kind import WarmStart
from dawnline.core.model.ids import split_item_id
from dawnline.core.model.instance import FULL_REFRESH
from dawnline.core.model.job import Job
from dawnline.core.scheduling.parameters import environment_values, evaluate
from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.definition import DbtTask
from dawnline.core.tasks.dbt.profiles import PROFILES_FILE
from dawnline.core.tasks.dbt.program import call_of, python_of
from dawnline.core.tasks.dbt.running.work import DbtWork
from dawnline.core.tasks.python.script import exec_python

_IDLE_SECONDS = 300  # Parsing takes seconds, and the next model often starts minutes after the last one.


def script_for(task: DbtTask, job: Job, scratch: Path) -> str:
    DbtWork(
        call=_call_for(task, job),
        adapter=task.project.adapter,
        resource_type=task.resource_type,
        resources=task.resources,
        compiled_only=task.compiled_only,
        batches_until=_batches_until(task, job),
        members=list(task.members),
        has_hooks=task.project.has_hooks,
        cycle_file=_cycle_file(task, job, scratch),
        has_workers=job.settings.broker is not None,
    ).write(scratch)
    return exec_python("-m", "dawnline.core.tasks.dbt.running.command", str(scratch))


def warm_start_for(task: DbtTask, job: Job) -> WarmStart | None:
    call = _call_for(task, job)
    interpreter = python_of(call.executable)
    if interpreter is None:
        return None
    variables = (*job.node.env, *task.parameters)
    module = "dawnline.core.tasks.dbt.running.forked"
    return WarmStart(module, (call.to_json(),), _IDLE_SECONDS, interpreter, variables)


def _call_for(task: DbtTask, job: Job) -> DbtCall:
    digest = job.settings.folders.get(task.project.folder)
    if digest is None or job.find_folder is None:
        raise DawnlineError(f"the live version no longer has the dbt project {task.project.folder}")
    env = environment_values(job.node, job.values, job.scheduled)
    resolved = {name: resolve_env_references(text, os.environ) for name, text in env.items()}
    value_of = partial(evaluate, values=job.values, scheduled=job.scheduled, zone=job.node.timezone)
    references = [*env.values(), *job.values.values()]
    call = call_of(task.project, job.root.absolute(), ChainMap(resolved, os.environ), value_of, references)
    with suppress(OSError):  # The task reports a missing file.
        call = replace(call, profiles_changed=os.stat(f"{call.profiles_dir}/{PROFILES_FILE}").st_mtime_ns)
    try:
        files = job.find_folder(digest)
    except OSError as error:
        raise DawnlineError(f"cannot write the deployed dbt project to disk: {error.strerror}") from error
    return replace(call, files=str(files), full_refresh=FULL_REFRESH in job.values)


def _batches_until(task: DbtTask, job: Job) -> int | None:
    if not task.is_microbatch or FULL_REFRESH in job.values:
        return None
    zone = job.node.timezone
    is_earlier_day = day_of(job.scheduled, zone) < day_of(time.time(), zone)
    return job.scheduled + 1 if is_earlier_day else None  # On the hour, dbt would leave that hour out.


def _cycle_file(task: DbtTask, job: Job, scratch: Path) -> str | None:
    """Return a path beside the attempt's claim. Each day has its own folder there."""
    if task.end_hooks is None:
        return None
    time_or_run = split_item_id(job.instance)[0].partition("@")[2]
    is_whole_day = task.is_daily and not time_or_run.startswith("run-")
    cycle = task.end_hooks if is_whole_day else f"{task.end_hooks}@{time_or_run}"
    return str(scratch.with_name(f"dbt-{digest_of(cycle.encode())[:16]}.jsonl"))
