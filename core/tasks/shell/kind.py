"""Registers the `shell` task kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dawnline.core.interfaces.task_kind import HostedScript, SourceText, TaskKind
from dawnline.core.model.job import Job
from dawnline.core.tasks.shell.definition import ShellTask


class ShellKind(TaskKind[ShellTask]):
    """Runs a command in bash."""

    description = "A command for bash, run in the project's folder."
    definition = ShellTask
    reader = "dawnline.core.tasks.shell.reading:ShellReader"
    obeys_strict_shell = True
    can_be_hosted = True

    def keys(self) -> Any:
        from dawnline.core.interfaces.keys.values import Script

        return Script

    def script(self, task: ShellTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        from dawnline.core.tasks.shell.script import script_for

        return script_for(task, job, scratch, environment)

    def hosted_script(self, task: ShellTask, job: Job, environment: Mapping[str, str]) -> HostedScript:
        from dawnline.core.tasks.shell.script import hosted_script_for

        return hosted_script_for(task, job, environment)

    def source_text(self, task: ShellTask) -> SourceText:
        return SourceText("Command", task.command)


SHELL = ShellKind()
