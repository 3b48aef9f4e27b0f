"""Makes the script of a shell task. The shell expands `${env:NAME}`, so the script holds no secret."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.common.env_references import ENV_REFERENCE, resolve_env_references
from dawnline.core.common.shell_quotes import QUOTING
from dawnline.core.interfaces.task_kind import HostedScript
from dawnline.core.model.job import Job
from dawnline.core.tasks.shell.definition import ShellTask

# This matches `$${`, which stands for a literal `${`, or `${env:NAME:-DEFAULT}` with or without the
# default. Its groups are NAME and DEFAULT.
_REFERENCE = re.compile(r"\$\$\{|\$\{env:(\w+)(?::-([^{}\n]*))?\}")
_MOST_ARGUMENT_BYTES = 32 * 1024  # a longer script goes in a file, because Linux limits a process's arguments


def script_for(task: ShellTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    script = _bash_text(task, job, environment)
    encoded = os.fsencode(script)
    if len(encoded) <= _MOST_ARGUMENT_BYTES:
        return script
    scratch.write_bytes(encoded)
    # The assignment makes the task fail if the file cannot be read. `eval` alone would succeed.
    read = f"dawnline_script=$(< {shlex.quote(str(scratch))}) || exit"
    return f'{read}; eval -- "$dawnline_script"'


def hosted_script_for(task: ShellTask, job: Job, environment: Mapping[str, str]) -> HostedScript:
    return HostedScript(_bash_text(task, job, environment), tuple(ENV_REFERENCE.findall(task.command)))


def _bash_text(task: ShellTask, job: Job, environment: Mapping[str, str]) -> str:
    script = _with_expansions(task, environment)
    if job.node.strict_shell:
        return f"set -e -o pipefail; {script}"  # It adds no line, so that errors give the right line number.
    return script


def _with_expansions(task: ShellTask, environment: Mapping[str, str]) -> str:
    """Return the command with each `${env:NAME}` rewritten as a shell expansion."""
    if "$${" not in task.command and "${env:" not in task.command:
        return task.command
    # Raise an error now if a variable is not set. In a pipeline or a $(...), a failed expansion ends only
    # that part, and the task could still succeed.
    resolve_env_references(task.command, environment)
    assignments: list[str] = []

    def with_default_in_variable(reference: re.Match[str]) -> str:
        """Keep a default as plain text, whichever quotes are around the reference."""
        default = reference[2]
        if not default or shlex.quote(default) == default:
            return reference[0]
        variable = f"dawnline_default_{len(assignments)}"
        assignments.append(f"{variable}={shlex.quote(default)}; ")
        return f"${{env:{reference[1]}:-${variable}}}"

    command = _REFERENCE.sub(with_default_in_variable, task.command)
    # The assignments are on the first line, so that bash's line numbers stay right.
    return "".join(assignments) + _REFERENCE.sub(_expansion, QUOTING.sub(_outside_single_quotes, command))


def _expansion(reference: re.Match[str]) -> str:
    """Turn `${env:NAME}` into `${NAME?is not set}`, and `$${` into `${`."""
    if reference[2] is not None:
        return f"${{{reference[1]}:-{reference[2]}}}"
    return f"${{{reference[1]}?is not set}}" if reference[1] else "${"


def _outside_single_quotes(piece: re.Match[str]) -> str:
    """Close single quotes around each reference, because the shell expands nothing inside them."""
    if piece["single"] is None:
        return piece[0]
    return _REFERENCE.sub(lambda found: f"'\"{found[0]}\"'" if found[1] else found[0], piece[0])
