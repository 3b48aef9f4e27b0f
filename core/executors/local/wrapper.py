"""Starts a command under the shell wrapper that lets it outlive the engine."""

import os
import re
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.executors.local.claim import UNCLAIMED
from dawnline.core.executors.local.log_writer import TaskOutput
from dawnline.core.tasks.command import Command

MARKER = "DAWNLINE_MARKER"  # This variable holds the attempt's random id, so a kill can find its processes.

# The wrapper's arguments are: $1 the claim, $2 the pipe's inode, $3 the log, $4 the project folder, $5 bash,
# $6 the script, and then the script's arguments. Descriptor 3 is the reading end of the task's output pipe,
# and 4 is a socket to the log writer.
#
# - `set -C` makes the write of the claim fail if the file exists. So an attempt starts only once.
# - The trap keeps the wrapper alive to record the exit when the task's whole group is signalled,
#   and to hand the exit code to its parent when the claim cannot be written.
# - The subshell in the background is a standby. If the log writer dies, it copies the output with `cat`.
# - Before it records the exit, the wrapper asks the log writer to complete the log, and waits for that.
_WRAPPER = f"""trap : HUP INT TERM XFSZ PIPE; set -C
{{ printf 'pid %s\\npipe %s\\n' $$ "$2" >"$1"; }} 2>/dev/null || exit {UNCLAIMED}
set +C; exec 4<&0 </dev/null
(read -r _ <&4 || {{ trap '' HUP TERM; command -p cat /dev/fd/3 >>"$3" & }}) >/dev/null 2>&1 &
exec 3<&-
dawnline_run() {{
cd "$4" || return; dawnline_bash=$5 dawnline_script=$6; shift 6
"$dawnline_bash" -c -- "$dawnline_script" "$0" "$@" 4<&-; }}
dawnline_run "$@"
set -- "$1" $?
exec >/dev/null 2>&1; echo >&4; read -r _ <&4; wait
echo "exit $2" >>"$1"; exit $2"""
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DEFAULT_SIGNALS = (
    signal.SIGPIPE,
    signal.SIGXFSZ,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
)


class Spawner:
    """Starts wrappers in a project's folder, with the environment from when this object was made."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._environment = dict(os.environ)
        self._bash = shutil.which("bash") or "/bin/sh"
        self._needs_bash = _needs_bash(self._environment)

    def spawn(self, name: str, command: Command, claim: str, marker: str, output: TaskOutput) -> int:
        """Start a wrapper. Return its pid, which is also its session's id."""
        environment = {**self._environment, **command.environment, MARKER: marker}
        shell = ["/bin/sh"]
        if self._needs_bash or _needs_bash(command.environment):
            # -p leaves BASH_ENV and exported functions to the task's own bash. Without --norc, bash
            # reads ~/.bashrc when its input is a socket, because it takes that for a remote login.
            shell = [self._bash, "--norc", "-p"]
        files = (claim, str(os.fstat(output.writing_end).st_ino), output.log)
        arguments = (name, *files, self._root, self._bash, command.script, *command.arguments)
        return os.posix_spawn(
            shell[0],
            (*shell, "-c", _WRAPPER, *arguments),
            environment,
            file_actions=(
                (os.POSIX_SPAWN_DUP2, output.writing_end, 1),
                (os.POSIX_SPAWN_DUP2, output.writing_end, 2),
                (os.POSIX_SPAWN_DUP2, output.writer.fileno(), 0),
                (os.POSIX_SPAWN_DUP2, output.reading_end, 3),
            ),
            setsid=True,
            setsigmask=(),
            setsigdef=_DEFAULT_SIGNALS,
        )


def _needs_bash(environment: Mapping[str, str]) -> bool:
    """Return whether a variable's name is not an identifier. Shells other than bash drop such variables.

    For example, bash exports the function `f` as the variable `BASH_FUNC_f%%`.
    """
    return not all(map(_IDENTIFIER.fullmatch, environment))
