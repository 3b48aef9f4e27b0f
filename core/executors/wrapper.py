"""Starts a command under the shell wrapper that lets it outlive the engine."""

import os
import re
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path

from dawnline.core.executors.plain_commands import is_plain
from dawnline.core.tasks.command import Command

MARKER = "DAWNLINE_MARKER"
UNCLAIMED = 125

# The trap keeps the wrapper alive to record the exit when the task's whole group is signalled,
# and to hand it to its parent when the claim can take no more.
_WRAPPER = f"""trap : HUP INT TERM XFSZ; set -C
{{ echo "pid $$" >"$1"; }} 2>/dev/null || exit {UNCLAIMED}
set +C
dawnline_run() {{ cd "$2" || return; dawnline_bash=$3 dawnline_script=$4; shift 4; %s; }}
%s
set -- "$1" $?; echo "exit $2" >>"$1"; exit $2"""
# Where dash differs from bash: its echo reads backslashes, and a redirection that fails gives 2.
_AS_BASH_WOULD = r"""echo() {
case $1 in -*) "$dawnline_bash" -c 'echo "$@"' "$0" "$@";; *) printf '%s\n' "$*";; esac; }
eval "$dawnline_script" || return $(($? == 2 ? 1 : $?))"""
_IN_WRAPPER = _WRAPPER % (_AS_BASH_WOULD, 'dawnline_run "$@"')
_IN_SUBSHELL = _WRAPPER % (_AS_BASH_WOULD, '(dawnline_run "$@")')
_IN_BASH = _WRAPPER % ('exec "$dawnline_bash" -c -- "$dawnline_script" "$0" "$@"', '(dawnline_run "$@")')
# A single command has no next step that a kill would have to prevent, so it needs no subshell.
_ONE_COMMAND = re.compile(r"(?![ \t\n]*exit)[^;&|(\n]*\n?")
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
    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._environment = dict(os.environ)
        self._bash = shutil.which("bash") or "/bin/sh"
        self._needs_bash = _needs_bash(self._environment)

    def spawn(self, name: str, command: Command, claim: str, marker: str, log: int) -> int:
        """Returns the wrapper's pid, which is also its session's id."""
        environment = {**self._environment, **command.environment, MARKER: marker}
        shell, wrapper = ["/bin/sh"], _IN_BASH
        if self._needs_bash or _needs_bash(command.environment):
            shell = [self._bash, "-p"]  # leaves BASH_ENV and exported functions to the task's own bash
        elif "PATH" not in command.environment and is_plain(command.script, command.arguments, environment):
            wrapper = _IN_WRAPPER if _ONE_COMMAND.fullmatch(command.script) else _IN_SUBSHELL
        arguments = (name, claim, self._root, self._bash, command.script, *command.arguments)
        return os.posix_spawn(
            shell[0],
            (*shell, "-c", wrapper, *arguments),
            environment,
            file_actions=(
                (os.POSIX_SPAWN_DUP2, log, 1),
                (os.POSIX_SPAWN_DUP2, log, 2),
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            ),
            setsid=True,
            setsigmask=(),
            setsigdef=_DEFAULT_SIGNALS,
        )


def _needs_bash(environment: Mapping[str, str]) -> bool:
    """Other shells drop variables with unusual names, exported functions among them."""
    return not all(map(_IDENTIFIER.fullmatch, environment))
