"""Registers the `compare` task kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dawnline.core.interfaces.task_kind import TaskKind, WarmStart
from dawnline.core.model.job import Job
from dawnline.core.tasks.compare.definition import CompareTask


class CompareKind(TaskKind[CompareTask]):
    """Succeeds only if a source and a target hold the same data."""

    description = "Succeed only if two tables agree."
    definition = CompareTask
    reader = "dawnline.core.tasks.compare.task_reader:CompareTaskReader"
    title = "Comparison"
    leaves_report = True
    facts_in_show = True

    def keys(self) -> Any:
        from dawnline.core.tasks.compare.keys import CompareSection

        return CompareSection

    def script(self, task: CompareTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        from dawnline.core.tasks.compare.request import script_for

        return script_for(task, job, scratch, environment)

    def warm_start(self, task: CompareTask, job: Job) -> WarmStart:
        types = {job.settings.connections[name].type for name in task.connections}
        return WarmStart("dawnline.core.tasks.compare.process", tuple(sorted(types)))

    def why_no_results(self, task: CompareTask) -> str:
        return "it is a comparison"

    def facts(self, task: CompareTask) -> list[tuple[str, str]]:
        from dawnline.core.tasks.compare.facts import compare_facts

        return compare_facts(task)


COMPARE = CompareKind()
