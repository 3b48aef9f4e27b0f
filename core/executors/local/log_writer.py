"""Starts the log writer, and hands it the output of each task.

A task writes to a pipe, and never to its log. So a task cannot erase its log, and a log can have a limit.
"""

import logging
import os
import resource
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from dawnline.core.executors.local.log_writer_process import DESCRIPTORS_PER_ATTEMPT, MESSAGE_BYTES

_log = logging.getLogger("dawnline.core.engine")
_COMMAND = (sys.executable, "-P", "-m", "dawnline.core.executors.local.log_writer_process")
_OWN_DESCRIPTORS = 8  # open files that the log writer needs for itself
_SEND_TIMEOUT_SECONDS = 5
# Descriptors that wait in a socket count against the sender's limit on open files, so few may wait.
_QUEUE_BYTES = 4096


@dataclass(frozen=True, slots=True)
class TaskOutput:
    """The pipe and the socket that a wrapper is given. The engine closes its copies after the start."""

    log: str  # the log's path
    reading_end: int
    writing_end: int
    writer: socket.socket  # leads to the log writer

    def close(self) -> None:
        os.close(self.reading_end)
        os.close(self.writing_end)
        self.writer.close()


class LogWriterClient:
    """The engine's link to the log writer. It starts a new one when that reaches its limit on open files."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._remaining_capacity = 0

    def connect(self, path: str, log: int, limit: int) -> TaskOutput:
        """Return a pipe that leads to the log. `log` is its descriptor, which the caller still closes."""
        wrapper_side, writer_side = socket.socketpair()
        with writer_side, ExitStack() as on_failure:
            on_failure.callback(wrapper_side.close)
            reading_end, writing_end = os.pipe()
            on_failure.pop_all()
            try:
                self._hand_over((log, reading_end, writer_side.fileno()), limit)
            except OSError as error:  # The wrapper's standby process copies the output instead.
                _log.warning("cannot start the log writer, so %s has no size limit: %s", path, error)
        return TaskOutput(path, reading_end, writing_end, wrapper_side)

    def close(self) -> None:
        """Disconnect. The log writer goes on until the tasks that it serves have ended."""
        if self._socket:
            self._socket.close()
        self._socket = None

    def _hand_over(self, descriptors: tuple[int, int, int], limit: int) -> None:
        message = [str(limit).zfill(MESSAGE_BYTES).encode()]
        if self._socket and self._remaining_capacity > 0:
            self._remaining_capacity -= 1
            with suppress(OSError):  # The log writer may have been killed.
                socket.send_fds(self._socket, message, descriptors)
                return
        self.close()
        self._socket = _start_process()
        self._remaining_capacity = _capacity() - 1
        socket.send_fds(self._socket, message, descriptors)


def _start_process() -> socket.socket:
    """Start a log writer, and return the socket that leads to it."""
    ours, theirs = socket.socketpair()
    with theirs, ExitStack() as on_failure:
        on_failure.callback(ours.close)
        ours.settimeout(_SEND_TIMEOUT_SECONDS)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _QUEUE_BYTES)
        nowhere = subprocess.DEVNULL
        process = subprocess.Popen(
            _COMMAND, stdin=theirs.fileno(), stdout=nowhere, stderr=nowhere, cwd="/", start_new_session=True
        )
        on_failure.pop_all()
    threading.Thread(target=process.wait, name="log writer", daemon=True).start()
    return ours


def _capacity() -> int:
    """Return how many attempts one log writer can serve."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit == resource.RLIM_INFINITY:
        return sys.maxsize
    return (hard_limit - _OWN_DESCRIPTORS) // DESCRIPTORS_PER_ATTEMPT
