"""Finds the program that a node's `interpreter` names, on this machine or on the task's host."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.home_folder import expand_home
from dawnline.core.tasks.result_file import failure_reason_line

_DEFAULT_ON_HOST = "python3"


def find_interpreter(written: str, root: Path, environment: Mapping[str, str]) -> str:
    """Return the interpreter's absolute path. Raise DawnlineError if it cannot be run."""
    name = resolve_env_references(written, environment)
    # Links are not followed, because a virtual environment is found through the path of its link.
    path = (root / expand_home(name)).absolute()
    if "/" not in name:
        folders = [str(root.absolute() / folder) for folder in os.get_exec_path(environment)]
        if found := shutil.which(name, path=os.pathsep.join(folders)):
            return found
    if os.path.isdir(path):
        problem = "is a folder; name the program in it, such as bin/python"
    elif "/" not in name:
        problem = "is not on the PATH"
    elif not os.path.exists(path):
        problem = "is a broken link" if os.path.islink(path) else "does not exist"
    elif not os.access(path, os.X_OK):
        problem = "is not executable"
    else:
        return str(path)
    raise DawnlineError(f"the interpreter {written} {problem}")


def find_on_host(written: str | None, environment: Mapping[str, str]) -> str:
    """Return lines for sh that set `$dawnline_interpreter`, or end the task if the host does not have it."""
    written = written or _DEFAULT_ON_HOST
    name = resolve_env_references(written, environment)
    word = f"~/{shlex.quote(name[2:])}" if name.startswith("~/") else shlex.quote(name)
    reason = f"the interpreter {written} was not found where the task runs; install it, or set `interpreter`"
    return (
        f'dawnline_interpreter=$(command -v {word}) && [ -f "$dawnline_interpreter" ] || {{\n'
        f"printf '%s\\n' {shlex.quote(f'dawnline: {reason}')}\n"
        f"printf '%s\\n' {shlex.quote(failure_reason_line(reason))} >>\"$DAWNLINE_RESULT\"\n"
        "exit 127\n}"
    )
