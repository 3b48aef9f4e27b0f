"""Registers the `check` task kind."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import TaskKind
from dawnline.core.model.job import Job
from dawnline.core.tasks.check.definition import CheckTask


class CheckKind(TaskKind[CheckTask]):
    """Waits until a file, a partition, a query or a stream is ready."""

    description = "Wait for a file, a partition, a query or a stream."
    definition = CheckTask
    reader = "dawnline.core.tasks.check.reading:CheckReader"
    title = "Check"
    has_independent_keys = True

    def keys(self) -> Any:
        from dawnline.core.tasks.check.keys import CheckSection

        return CheckSection

    def is_whole_task(self, keys: Collection[str]) -> bool:
        return any(key in keys for key in ("path", "table", "topic", "sql"))

    def script(self, task: CheckTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        raise DawnlineError(f"{job.node.name} is a check node, so it has nothing to run")

    def facts(self, task: CheckTask) -> list[tuple[str, str]]:
        facts = {
            "Connection": task.connection,
            "Path": task.path,
            "Table": task.table,
            "Topic": task.topic,
            "Group": task.group,
            "SQL": task.sql,
            "Partition": "/".join(f"{key}={value}" for key, value in task.partition.items()),
            "Unchanged": format_duration(task.unchanged_for) if task.unchanged_for else None,
            "Every": format_duration(task.every),
            "Gives up": _when_it_gives_up(task),
        }
        return [(label, value) for label, value in facts.items() if value]


def _when_it_gives_up(task: CheckTask) -> str:
    limits = []
    if task.until is not None:
        limits.append(f"at {task.until // 3600:02}:{task.until // 60 % 60:02}")
    if task.lasts:
        limits.append(f"after {format_duration(task.lasts)}")
    if task.max_checks:
        limits.append(f"after {count(task.max_checks, 'probe')}")
    return ", or ".join(limits) or "after 1d"


CHECK = CheckKind()
