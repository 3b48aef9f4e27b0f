"""Registers the `sql` task kind."""

from collections.abc import Mapping
from pathlib import Path

from dawnline.core.interfaces.task_kind import SourceText, TaskKind
from dawnline.core.model.definitions import SqlTask
from dawnline.core.model.job import Job


class SqlKind(TaskKind[SqlTask]):
    """Runs a SQL script on a connection."""

    definition = SqlTask
    reader = "dawnline.core.tasks.sql.reading:SqlReader"

    def script(self, task: SqlTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        from dawnline.core.tasks.sql.script import script_for

        return script_for(task, job, scratch, environment)

    def source_text(self, task: SqlTask) -> SourceText:
        return SourceText(task.file or "SQL", task.text)

    def files(self, task: SqlTask) -> tuple[str, ...]:
        return (task.file,) if task.file else ()


SQL = SqlKind()
