"""Registers the `python` task kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dawnline.core.interfaces.task_kind import HostedScript, SourceText, TaskKind
from dawnline.core.model.job import Job
from dawnline.core.tasks.python.definition import PythonTask


class PythonKind(TaskKind[PythonTask]):
    """Runs the deployed text of a Python file."""

    description = "The path of a Python file to run."
    definition = PythonTask
    reader = "dawnline.core.tasks.python.reading:PythonReader"
    can_be_hosted = True
    obeys_interpreter = True

    def keys(self) -> Any:
        from dawnline.core.interfaces.keys.values import Word

        return Word

    def script(self, task: PythonTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        from dawnline.core.tasks.python.script import script_for

        return script_for(task, job, scratch, environment)

    def hosted_script(self, task: PythonTask, job: Job, environment: Mapping[str, str]) -> HostedScript:
        from dawnline.core.tasks.python.script import hosted_script_for

        return HostedScript(hosted_script_for(task, environment))

    def facts(self, task: PythonTask) -> list[tuple[str, str]]:
        return [("Interpreter", task.interpreter)] if task.interpreter else []

    def source_text(self, task: PythonTask) -> SourceText:
        return SourceText(task.file, task.text)

    def files(self, task: PythonTask) -> tuple[str, ...]:
        return (task.file,)


PYTHON = PythonKind()
