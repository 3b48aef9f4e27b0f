"""From a check and an instance's values to the object that it waits for."""

import os
from collections.abc import Callable

from dawnline.core.connections.probes import Target
from dawnline.core.plain_text import one_line
from dawnline.core.project.definitions import CheckTask
from dawnline.core.project.references import fill, reveal, shown
from dawnline.core.project.sql_text import fill_sql, names_in
from dawnline.core.project.wall_clock import local_time
from dawnline.core.tasks.job import Job

_LONGEST_QUERY = 120


def check_of(job: Job) -> CheckTask:
    assert isinstance(job.node.task, CheckTask)
    return job.node.task


def target_of(job: Job) -> Target:
    """It may hold secrets. Raises UsageError if one is not set."""
    return _target(job, lambda text: reveal(text, os.environ))


def described(job: Job) -> str:
    """What it waits for, with secrets left as references."""
    target, check = _target(job, shown), check_of(job)
    if target.path is not None:
        text = f"the {'folder' if target.path.endswith('/') else 'file'} {target.path}"
    elif target.table is not None:
        text = f"the partition {'/'.join(map('='.join, target.partition.items()))} of {target.table}"
    elif target.topic is not None:
        until = local_time(target.before, job.node.timezone)
        text = f"the group {target.group} to read {target.topic} up to {until:%Y-%m-%d %H:%M}"
    else:
        query = " ".join((target.sql or "").split())
        text = f"a true answer to `{query[:_LONGEST_QUERY]}{'…' * (len(query) > _LONGEST_QUERY)}`"
    return one_line(text + (f" on {check.connection}" if check.connection else ""))


def _target(job: Job, resolve: Callable[[str], str]) -> Target:
    check = check_of(job)

    def filled(text: str | None) -> str | None:
        return text and resolve(fill(text, job.values))

    sql = None
    if check.sql and check.connection:
        dialect = job.settings.connections[check.connection].type
        names = (name for name, _ in names_in(check.sql, dialect))
        sql = fill_sql(
            check.sql, {name: resolve(job.values.get(name, f"${{{name}}}")) for name in names}, dialect
        )
    return Target(
        path=filled(check.path),
        folder_object=check.folder_object,
        table=filled(check.table),
        partition={column: filled(value) or "" for column, value in check.partition.items()},
        topic=filled(check.topic),
        group=filled(check.group),
        before=job.scheduled,
        sql=sql,
        watch=bool(check.unchanged_for),
    )
