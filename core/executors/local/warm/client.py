"""Starts warm processes for the engine, and hands attempts to them."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import dawnline.core
from dawnline.core.executors.local.log_writer import TaskOutput
from dawnline.core.executors.local.warm.labels import FILLER, FILLER_VARIABLE
from dawnline.core.executors.local.warm.process import HAS_THREADS
from dawnline.core.executors.local.warm.wrapper import AttemptDescriptors, ForkRequest
from dawnline.core.executors.local.wrapper import MARKER
from dawnline.core.interfaces.task_kind import WarmStart
from dawnline.core.tasks.command import Command

_log = logging.getLogger("dawnline.core.engine")
_PROGRAM = "from dawnline.core.executors.local.warm.process import main; main()"
# Another Python gets only Dawnline's own modules, because it may have other versions of their dependencies.
_FIND_DAWNLINE = (
    "import sys; sys.modules['dawnline'] = package = type(sys)('dawnline');"
    f" package.__path__ = [{str(Path(dawnline.core.__file__).parents[1])!a}]"
)
_MOST_PROCESSES = 8
_SHOWN_VARIABLES = [MARKER, "DAWNLINE_NODE", "DAWNLINE_INSTANCE", "DAWNLINE_ATTEMPT"]
# Python, the C library or a driver reads these variables once, as it starts. Setting them in a fork would
# have no effect, so attempts share a warm process only if they agree on them.
_START_UP_VARIABLE = re.compile(
    r"(PYTHON|LD_|LC_|GLIBC_|MALLOC_|OPENSSL_|PSYCOPG_|PYDANTIC_)\w*|LANG|LANGUAGE|TZ|TZDIR|HOME|USER|LOGNAME"
)


class WrapperChannel:
    """The engine's end of the socket to a forked wrapper. It is closed when the wrapper has ended."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._received = b""

    def fileno(self) -> int:
        return self._socket.fileno()

    def read_pid(self) -> int | None:
        """Return the wrapper's pid. If this is None, the wrapper has not tried to claim its attempt."""
        return next(iter(self._numbers()), None)

    def read_exit_code(self) -> int | None:
        return next(iter(self._numbers()[1:]), None)

    def close(self) -> None:
        self._socket.close()

    def _numbers(self) -> list[int]:
        with suppress(OSError):
            self._received += self._socket.recv(256)
        return [int(line) for line in self._received.split()]


class _Setup(NamedTuple):
    """Holds everything that makes one warm process differ from another."""

    start: WarmStart
    variables: frozenset[tuple[str, str]]


class _WarmProcess:
    def __init__(self, setup: _Setup, root: str, environment: Mapping[str, str]) -> None:
        start = setup.start
        arguments = (str(start.idle_seconds), start.module, *start.arguments, FILLER)
        program = f"{_FIND_DAWNLINE}; {_PROGRAM}" if start.interpreter else _PROGRAM
        inherited = {name: text for name, text in environment.items() if name not in _SHOWN_VARIABLES}
        self.socket, theirs = socket.socketpair()
        self.socket.setblocking(False)
        with theirs, ExitStack() as on_failure:
            on_failure.callback(self.socket.close)
            self.process = subprocess.Popen(
                (start.interpreter or sys.executable, "-P", "-c", program, *arguments),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=root,
                env={**inherited, **dict(setup.variables), FILLER_VARIABLE: FILLER},
                start_new_session=True,
            )
            on_failure.pop_all()
        self._reaper = threading.Thread(target=self.process.wait, name="warm process", daemon=True)
        self._reaper.start()

    def failure(self) -> str | None:
        """After the process has closed its socket, return why it cannot work, or None if it merely ended."""
        self._reaper.join(timeout=1)
        code = self.process.returncode
        if code == HAS_THREADS:
            return "an import has started a thread"
        return f"it ended with exit code {code}" if code and code > 0 else None


class WarmProcesses:
    """The warm processes of one executor. Each is started when an attempt needs it."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._environment = dict(os.environ)
        self._processes: dict[_Setup, _WarmProcess] = {}  # The one that was used last comes last.
        self._unusable: set[_Setup] = set()

    def fork(
        self, node: str, command: Command, claim: str, marker: str, scratch: str, output: TaskOutput
    ) -> WrapperChannel | None:
        """Ask for a wrapper, without waiting for it. Return None if a shell must start the attempt."""
        if command.warm_start is None or sys.platform != "linux":
            return None
        if "BASH_ENV" in self._environment or "BASH_ENV" in command.environment:
            return None  # That file may set variables for the task, and only bash can read it.
        environment = {**command.environment, MARKER: marker}
        variables = frozenset(
            (name, text)
            for name, text in environment.items()
            if _START_UP_VARIABLE.fullmatch(name) or name in command.warm_start.variables
        )
        request = ForkRequest(node, self._root, claim, output.log, scratch, environment, _SHOWN_VARIABLES)
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as on_failure, suppress(OSError):
            on_failure.callback(ours.close)
            ours.setblocking(False)  # If the request is too large for the socket, this raises an error.
            ours.sendall(json.dumps(request).encode())
            ours.shutdown(socket.SHUT_WR)
            files = (theirs.fileno(), output.reading_end, output.writing_end, output.writer.fileno())
            if self._hand_over(_Setup(command.warm_start, variables), AttemptDescriptors(*files)):
                on_failure.pop_all()
                return WrapperChannel(ours)
        return None

    def close(self) -> None:
        """Disconnect. Each warm process still forks for the attempts that it was given, and then ends."""
        for warm in self._processes.values():
            warm.socket.close()
        self._processes.clear()

    def _hand_over(self, setup: _Setup, files: AttemptDescriptors) -> bool:
        if warm := self._processes.pop(setup, None):
            self._processes[setup] = warm
            with suppress(BrokenPipeError, ConnectionResetError):
                socket.send_fds(warm.socket, [b"+"], files)
                return True
            self._forget(setup)
        if setup in self._unusable:
            return False
        if len(self._processes) >= _MOST_PROCESSES:
            self._processes.pop(next(iter(self._processes))).socket.close()
        warm = self._processes[setup] = _WarmProcess(setup, self._root, self._environment)
        socket.send_fds(warm.socket, [b"+"], files)
        return True

    def _forget(self, setup: _Setup) -> None:
        """Drop a warm process that has ended. If it could not start, do not try another one like it."""
        warm = self._processes.pop(setup)
        warm.socket.close()
        if failure := warm.failure():
            self._unusable.add(setup)
            _log.warning("tasks start more slowly, without a warm process for %s: %s", setup.start, failure)
