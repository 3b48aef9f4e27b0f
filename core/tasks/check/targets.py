"""Works out what a check waits for, from its definition and an instance's values."""

import os
from collections.abc import Callable
from functools import partial

from dawnline.core.common.env_references import fill_parameters, for_display, resolve_env_references
from dawnline.core.common.errors import UsageError
from dawnline.core.common.outside_data import without_home_from_data
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeTarget
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.model.job import Job
from dawnline.core.sql.data_values import UnsafeDataError
from dawnline.core.sql.parameters import fill_stored_values, shown_sql
from dawnline.core.tasks.check.definition import CheckTask

_LONGEST_QUERY = 120


def check_of(job: Job) -> CheckTask:
    """Return the task of a job that is known to be a check."""
    assert isinstance(job.node.task, CheckTask)
    return job.node.task


def target_of(job: Job) -> ProbeTarget:
    """Return what to probe, with secrets filled in. Raise UsageError if a secret's variable is not set."""
    resolve = partial(resolve_env_references, environ=os.environ)
    return _target(job, resolve, lambda sql, dialect: fill_stored_values(sql, job.values, resolve, dialect))


def has_unsafe_data(job: Job) -> bool:
    """Return whether the check's query refuses its outside data. No later probe can change that."""
    try:
        target_of(job)
    except UsageError as error:
        return isinstance(error, UnsafeDataError)
    return False


def describe_target(job: Job) -> str:
    """Say what the check waits for. Secrets stay as references."""
    target = _target(job, for_display, lambda sql, dialect: shown_sql(sql, job.values, dialect))
    check = check_of(job)
    if target.path is not None:
        text = f"the {'folder' if target.path.endswith('/') else 'file'} {target.path}"
    elif target.table is not None:
        partition = "/".join(f"{column}={value}" for column, value in target.partition.items())
        text = f"the partition {partition} of {target.table}"
    elif target.topic is not None:
        until = local_time(target.before, job.node.timezone)
        text = f"the group {target.group} to read {target.topic} up to {until:%Y-%m-%d %H:%M}"
    else:
        query = " ".join((target.sql or "").split())
        if len(query) > _LONGEST_QUERY:
            query = f"{query[:_LONGEST_QUERY]}…"
        text = f"the query `{query}` to return true"
    if check.connection:
        text += f" on {check.connection}"
    return one_line(text)


def _knows_home_folder(job: Job) -> bool:
    """Return whether a leading `~` in the check's path would be expanded."""
    connection = check_of(job).connection
    return connection is None or CONNECTORS[job.settings.connections[connection].type].has_home_folder


def _target(
    job: Job, resolve: Callable[[str], str], fill_query: Callable[[str, SqlDialect], str]
) -> ProbeTarget:
    """Fill in the check's parameters. `resolve` reveals or hides each `${env:NAME}` in a text."""
    check = check_of(job)

    def filled(text: str | None) -> str | None:
        return text and resolve(fill_parameters(text, job.values))

    sql = None
    if check.sql and check.connection:
        connection = job.settings.connections[check.connection]
        dialect = CONNECTORS[connection.type].dialect_for(connection.settings)
        sql = fill_query(check.sql, dialect)
    path = check.path and fill_parameters(check.path, job.values)
    if path and _knows_home_folder(job):
        path = without_home_from_data(path)
    return ProbeTarget(
        path=path and resolve(path),
        folder_object=check.folder_object,
        table=filled(check.table),
        partition={column: filled(value) or "" for column, value in check.partition.items()},
        topic=filled(check.topic),
        group=filled(check.group),
        before=job.scheduled,
        sql=sql,
        watch=bool(check.unchanged_for),
    )
