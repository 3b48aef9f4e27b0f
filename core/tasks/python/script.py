"""Makes the script of a Python task, which runs the deployed text of the file."""

import shlex
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from dawnline.core.model.job import Job
from dawnline.core.tasks.python.definition import PythonTask
from dawnline.core.tasks.python.interpreters import find_interpreter, find_on_host

# Anyone on the host can read a command line, so the arguments go through the environment. See process.py.
_EXPORT_ARGUMENTS = """dawnline_count=0
for dawnline_value; do
export "DAWNLINE_ARGUMENT_$dawnline_count=$dawnline_value"; dawnline_count=$((dawnline_count + 1))
done"""


def script_for(task: PythonTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    arguments = f"globals(), {task.file!a}, {str((job.root / task.file).absolute())!a}, {task.text!a}"
    if task.interpreter is None:
        # This is one expression, so that it leaves no name behind in the task's namespace.
        scratch.write_text(
            f"__import__('dawnline.core.tasks.python.process', fromlist=['run']).run({arguments})\n"
        )
        return f'{exec_python(str(scratch))} "$@"'
    interpreter = find_interpreter(task.interpreter, job.root, environment)
    scratch.write_text(_standalone_program("run", arguments))
    return f'exec {shlex.join([interpreter, str(scratch)])} "$@"'


def hosted_script_for(task: PythonTask, environment: Mapping[str, str]) -> str:
    """Return a script that runs the deployed text on a host that has only Python."""
    program = _standalone_program("run_on_host", f"globals(), {task.file!a}, {task.text!a}")
    return (
        f"{find_on_host(task.interpreter, environment)}\n"
        f'printf %s {shlex.quote(program)} >"$DAWNLINE_RESULT.py" || exit\n'
        f'{_EXPORT_ARGUMENTS}\nexec "$dawnline_interpreter" "$DAWNLINE_RESULT.py"'
    )


def _standalone_program(function: str, arguments: str) -> str:
    """Return a program that calls a function of process.py, in an interpreter that has no Dawnline."""
    # The runner gets a namespace of its own, so that it leaves no name behind in the task's.
    return (
        f"(lambda runner: exec(compile({_runner_source()!a}, 'dawnline', 'exec'), runner)"
        f" or runner[{function!a}]({arguments}))({{}})\n"
    )


@cache
def _runner_source() -> str:
    return Path(__file__).with_name("process.py").read_text()


def exec_python(*arguments: str) -> str:
    """Return a line of bash that replaces the shell with Python."""
    # -P keeps the project's folder off the path, where a user's json.py would hide Python's own.
    return f"exec {shlex.join([sys.executable, '-P', *arguments])}"
