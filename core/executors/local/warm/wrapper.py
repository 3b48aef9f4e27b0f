"""The wrapper of an attempt that starts from a warm process.

It does in a fork what `local/wrapper.py` does in a shell: it opens a session, claims the attempt, runs the
task in a child process, waits for the log to be complete, and records the exit code.

It also has a *channel*: a socket to the engine, which is not its parent. It reads its request from the
channel. It writes two lines there: its pid before it tries to claim the attempt, and its exit code.
"""

import json
import os
import select
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, NoReturn

from dawnline.core.executors.local.claim import UNCLAIMED, create_claim, record_exit
from dawnline.core.executors.local.warm.labels import ProcessLabels

# The wrapper ignores these, so that it can record the exit when the task's whole group is signalled.
_GROUP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_CHUNK_BYTES = 64 * 1024
# The log writer made the pipe non-blocking, so `cat` must open it again.
_COPY_OUTPUT = "trap '' HUP TERM; command -p cat /dev/fd/0 >>\"$0\" 2>/dev/null"


class AttemptDescriptors(NamedTuple):
    """The open files that the engine hands to the warm process for one attempt."""

    channel: int
    reading_end: int  # of the pipe for the task's output
    writing_end: int
    log_writer: int  # a socket


class ForkRequest(NamedTuple):
    """Tells a wrapper which attempt to run. `environment` may hold secrets: never store or log it."""

    node: str
    root: str
    claim: str
    log: str
    scratch: str
    environment: dict[str, str]  # what the task has in addition to the warm process's environment
    shown_variables: list[str]  # the names of those that `/proc/PID/environ` must show


class ForkedWrapper:
    """Runs one attempt, in a new fork of the warm process."""

    def __init__(self, task_module: ModuleType, labels: ProcessLabels, files: AttemptDescriptors) -> None:
        self._task_module = task_module
        self._labels = labels
        self._files = files

    def run(self) -> NoReturn:
        try:
            request = self._enter_session()
            self._tell_engine(os.getpid())
            pipe = os.fstat(self._files.writing_end).st_ino
            code = self._run_claimed(request) if create_claim(request.claim, pipe) else UNCLAIMED
            self._tell_engine(code)
            os.close(self._files.channel)  # The engine need not wait until this process has freed its memory.
        finally:
            os._exit(0)

    def _enter_session(self) -> ForkRequest:
        """Leave the warm process, and take on the marks by which an attempt's processes are found."""
        signal.pthread_sigmask(signal.SIG_SETMASK, _GROUP_SIGNALS)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        os.dup2(1, 0)  # The standard output of a warm process is /dev/null.
        request = ForkRequest(*json.loads(_read_to_end(self._files.channel)))
        self._labels.show_arguments("wrapper", request.node, request.claim)
        self._labels.show_variables(f"{name}={request.environment[name]}" for name in request.shown_variables)
        os.dup2(self._files.writing_end, 1)
        os.dup2(self._files.writing_end, 2)
        return request

    def _run_claimed(self, request: ForkRequest) -> int:
        os.close(self._files.writing_end)
        try:
            task = os.fork()
        except OSError as error:
            print(f"dawnline: could not start: {error.strerror}")
            code = 1
        else:
            if task == 0:
                self._run_task(request)
            code = self._wait_for(task, request.log)
        if hasattr(self._task_module, "public_exit_code"):
            code = self._task_module.public_exit_code(code)
        self._complete_log()
        record_exit(request.claim, code)
        return code

    def _run_task(self, request: ForkRequest) -> NoReturn:
        """Do the task's work, in a process that is like a new Python interpreter."""
        code = 1
        try:
            for descriptor in (self._files.channel, self._files.reading_end, self._files.log_writer):
                os.close(descriptor)
            for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            self._labels.show_arguments("task", request.node)
            os.chdir(request.root)
            os.environ.update(request.environment, PWD=request.root)
            code = self._task_module.main(Path(request.scratch))
            sys.stdout.flush()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def _wait_for(self, task: int, log: str) -> int:
        """Return the task's exit code as a shell gives it. If the log writer dies, `cat` takes its place."""
        waiting = select.poll()
        waiting.register(os.pidfd_open(task), select.POLLIN)
        waiting.register(self._files.log_writer, select.POLLIN)
        if self._files.log_writer in dict(waiting.poll()):
            self._copy_output_with_cat(log)
        code = os.waitstatus_to_exitcode(os.waitpid(task, 0)[1])
        return code if code >= 0 else 128 - code

    def _copy_output_with_cat(self, log: str) -> None:
        with suppress(OSError):
            os.posix_spawn(
                "/bin/sh",
                ("sh", "-c", _COPY_OUTPUT, log),
                {},
                file_actions=(
                    (os.POSIX_SPAWN_DUP2, self._files.reading_end, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                    (os.POSIX_SPAWN_CLOSE, self._files.channel),
                ),
            )

    def _complete_log(self) -> None:
        """Ask the log writer to write the rest of the log, and wait until it has."""
        os.close(1)
        os.close(2)
        with suppress(OSError):
            os.write(self._files.log_writer, b"\n")
            os.read(self._files.log_writer, 1)

    def _tell_engine(self, number: int) -> None:
        with suppress(OSError):  # The attempt goes on if the engine has gone.
            os.write(self._files.channel, b"%d\n" % number)


def _read_to_end(descriptor: int) -> bytes:
    return b"".join(iter(lambda: os.read(descriptor, _CHUNK_BYTES), b""))
