"""Makes the script of a Python task. The engine's own interpreter runs the deployed text of the file."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.model.job import Job
from dawnline.core.tasks.python.definition import PythonTask


def script_for(task: PythonTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    # This is one expression, so that it leaves no name behind in the task's namespace.
    scratch.write_text(
        "__import__('dawnline.core.tasks.python.process', fromlist=['run'])"
        f".run(globals(), {task.file!a}, {str((job.root / task.file).absolute())!a}, {task.text!a})\n"
    )
    return f'{exec_python(str(scratch))} "$@"'


def exec_python(*arguments: str) -> str:
    """Return a line of bash that replaces the shell with Python."""
    # -P keeps the project's folder off the path, where a user's json.py would hide Python's own.
    return f"exec {shlex.join([sys.executable, '-P', *arguments])}"
