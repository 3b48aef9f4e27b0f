"""Python tasks: the deployed text of a file, run by the engine's own interpreter."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.project.definitions import PythonTask
from dawnline.core.tasks.job import Job


def script_for(task: PythonTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    # One expression, so that it leaves no name behind in the task's namespace.
    scratch.write_text(
        "__import__('dawnline.core.tasks.python_process', fromlist=['run'])"
        f".run(globals(), {task.file!a}, {str((job.root / task.file).absolute())!a}, {task.text!a})\n"
    )
    return f'{exec_python(str(scratch))} "$@"'


def exec_python(*arguments: str) -> str:
    """-P keeps the project's folder off the path, where a json.py would shadow the real one."""
    return f"exec {shlex.join([sys.executable, '-P', *arguments])}"
