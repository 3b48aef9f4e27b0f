"""Shell tasks: the command as written, with its references left to the shell to expand."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.project.definitions import ShellTask
from dawnline.core.project.references import reveal
from dawnline.core.project.shell_text import QUOTING
from dawnline.core.tasks.job import Job

_REFERENCE = re.compile(r"\$\$\{|\$\{env:(\w+)\}")
_MOST_ARGUMENT_BYTES = 32 * 1024  # a longer script goes in a file, because Linux limits a process's arguments


def script_for(task: ShellTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    script = _with_expansions(task, environment)
    encoded = os.fsencode(script)
    if len(encoded) <= _MOST_ARGUMENT_BYTES:
        return script
    scratch.write_bytes(encoded)
    # The assignment makes the task fail if the file cannot be read. `eval` alone would succeed.
    read = f"dawnline_script=$(< {shlex.quote(str(scratch))}) || exit"
    return f'{read}; eval -- "$dawnline_script"'


def _with_expansions(task: ShellTask, environment: Mapping[str, str]) -> str:
    if "$${" not in task.command and "${env:" not in task.command:
        return task.command
    # In a pipeline or a $(...), a failed expansion ends only that part, and the task could still succeed.
    reveal(task.command, environment)
    return _REFERENCE.sub(_expansion, QUOTING.sub(_reopened, task.command))


def _expansion(reference: re.Match[str]) -> str:
    return f"${{{reference[1]}?is not set}}" if reference[1] else "${"


def _reopened(piece: re.Match[str]) -> str:
    """Steps out of single quotes around each reference, since the shell expands nothing inside them."""
    if piece["single"] is None:
        return piece[0]
    return _REFERENCE.sub(lambda found: f"'\"{found[0]}\"'" if found[1] else found[0], piece[0])
