"""Registers the `sql` task kind."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from dawnline.core.interfaces.task_kind import SourceText, TaskKind, WarmStart
from dawnline.core.model.job import Job
from dawnline.core.tasks.sql.definition import SqlTask


class SqlKind(TaskKind[SqlTask]):
    """Runs a SQL script on a connection."""

    description = "SQL to run. Its tables give the node its parents and outputs."
    definition = SqlTask
    reader = "dawnline.core.tasks.sql.reading:SqlReader"

    def keys(self) -> Any:
        from dawnline.core.tasks.sql.keys import SqlSection

        return SqlSection

    def is_whole_task(self, keys: Collection[str]) -> bool:
        return any(key in keys for key in ("file", "text"))

    def script(self, task: SqlTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        from dawnline.core.tasks.sql.script import script_for

        return script_for(task, job, scratch, environment)

    def warm_start(self, task: SqlTask, job: Job) -> WarmStart:
        connection = job.settings.connections[task.connection]
        return WarmStart("dawnline.core.tasks.sql.process", (connection.type,))

    def source_text(self, task: SqlTask) -> SourceText:
        return SourceText(task.file or "SQL", task.text)

    def files(self, task: SqlTask) -> tuple[str, ...]:
        return (task.file,) if task.file else ()

    def why_no_results(self, task: SqlTask) -> str | None:
        return None if task.result else "its `sql` does not have `result: true`"

    def output_connection(self, task: SqlTask) -> str | None:
        return task.connection


SQL = SqlKind()
