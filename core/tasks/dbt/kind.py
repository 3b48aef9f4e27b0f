"""Registers the `dbt` task kind."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dawnline.core.common.wording import first_names
from dawnline.core.interfaces.task_kind import ResultList, SourceText, TaskKind, WarmStart
from dawnline.core.model.job import Job
from dawnline.core.tasks.dbt.definition import TESTS, DbtTask

# running/results.py prints these blocks, with the model before its tests, and then its own last line.
_COMPILED_SQL = re.compile(
    r"^(Compiled SQL of [^\n]+):\n(.*?)(?=\n\nCompiled SQL of |\n\ndawnline: |\Z)", re.MULTILINE | re.DOTALL
)


class DbtKind(TaskKind[DbtTask]):
    """Builds one model of a dbt project, and runs its tests."""

    description = "A dbt project. Each of its seeds, snapshots and models becomes a node."
    definition = DbtTask
    reader = "dawnline.core.tasks.dbt.reading.generator:DbtGenerator"
    title = "dbt"
    generates_nodes = True
    facts_in_show = True
    logs_code = True
    result_lists = (
        ResultList("failed_tests", "Failed tests", is_failure=True),
        ResultList("warned_tests", "Tests that warned", is_failure=False),
    )

    def keys(self) -> Any:
        from dawnline.core.tasks.dbt.keys import DbtSection

        return DbtSection

    def script(self, task: DbtTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        from dawnline.core.tasks.dbt.running.script import script_for

        return script_for(task, job, scratch)

    def warm_start(self, task: DbtTask, job: Job) -> WarmStart | None:
        from dawnline.core.tasks.dbt.running.script import warm_start_for

        return warm_start_for(task, job)

    def can_full_refresh(self, task: DbtTask) -> bool:
        return task.resource_type in ("model", "seed")  # dbt never rebuilds a snapshot.

    def rerun_side_effect(self, task: DbtTask, *, full_refresh: bool) -> str | None:
        if task.dropped_views and (full_refresh or task.materialized in ("table", "view")):
            return f"that drops the views on it: {first_names(task.dropped_views, 3)}"
        return None

    def facts(self, task: DbtTask) -> list[tuple[str, str]]:
        project = task.project
        facts = [("Project", project.folder + (f", target {project.target}" if project.target else ""))]
        if task.is_hooks:
            return [*facts, ("Runs", f"the {task.resource_type} hooks")]
        test_count = len(task.resources)
        if task.resource_type != TESTS:
            test_count -= 1
            how = f" ({task.materialized})" if task.materialized not in (None, task.resource_type) else ""
            facts.append(("Builds", f"the {task.resource_type} {task.table}{how}"))
        return [*facts, ("Tests", str(test_count or "none"))]

    def source_text(self, task: DbtTask) -> SourceText | None:
        return SourceText(task.file or task.resource_type, task.text) if task.text else None

    def code_in_log(self, log_end: str) -> list[SourceText]:
        return [SourceText(*found) for found in reversed(_COMPILED_SQL.findall(log_end))]


DBT = DbtKind()
