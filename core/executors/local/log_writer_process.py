"""The log writer is one process that copies the output of many tasks from their pipes to their logs.

Its standard input is a socket, through which an engine hands it each new attempt. It outlives that
engine, and ends when the last of its pipes is closed. It imports little, so that it starts quickly.
"""

import array
import fcntl
import os
import resource
import selectors
import signal
import socket
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dawnline.core.executors.local.limited_log import LimitedLog

DESCRIPTORS_PER_ATTEMPT = 3  # the log file, the task's pipe, and a socket to the wrapper
MESSAGE_BYTES = 32  # A message from the engine is the log's size limit, padded with zeros.
_CHUNK_BYTES = 64 * 1024
_RETRY_SECONDS = 0.5
_WAIT_FOR_ROOM_SECONDS = 600  # how long to wait for room on a full disk, after a task has ended


class LogWriter:
    """Waits on all pipes and sockets at once, and handles each one that is ready."""

    def __init__(self, engine: socket.socket) -> None:
        self._engine = engine
        self._selector = selectors.DefaultSelector()
        self._delayed: set[LimitedLog] = set()  # logs with unwritten output, whose pipes are still open
        # Logs with unwritten output whose pipes are closed, each with the time at which to give up.
        self._unfinished: dict[LimitedLog, float] = {}
        self._open_pipes: dict[LimitedLog, int] = {}
        self._next_retry = 0.0
        self._listen(engine.fileno(), self._accept)

    def run(self) -> None:
        while self._selector.get_map():
            is_waiting = bool(self._delayed or self._unfinished)
            if not is_waiting:
                self._next_retry = time.monotonic() + _RETRY_SECONDS
            ready = self._selector.select(_RETRY_SECONDS if is_waiting else None)
            # Each handler closes only its own descriptor, so the others in this list stay valid.
            for key, _ in ready:
                handler = key.data
                handler()
            if is_waiting and time.monotonic() >= self._next_retry:
                self._retry()
        self._retry()

    def _accept(self) -> None:
        """Receive a new attempt from the engine."""
        limit, descriptors, _, _ = socket.recv_fds(self._engine, MESSAGE_BYTES, DESCRIPTORS_PER_ATTEMPT)
        if not limit:  # The engine has ended, or uses another log writer.
            self._close(self._engine.detach())
            return
        file, pipe, wrapper = descriptors
        log = LimitedLog(file, int(limit))
        os.set_blocking(pipe, False)
        self._open_pipes[log] = pipe
        self._listen(pipe, partial(self._copy, log))
        self._listen(wrapper, partial(self._on_task_end, wrapper, log))

    def _copy(self, log: LimitedLog) -> None:
        try:
            output = os.read(self._open_pipes[log], _CHUNK_BYTES)
        except BlockingIOError:
            return
        if output:
            log.add(output)
            if log.has_unwritten_output:
                self._delayed.add(log)
        else:
            self._close(self._open_pipes.pop(log))
            self._delayed.discard(log)
            self._finish(log, time.monotonic() + _WAIT_FOR_ROOM_SECONDS)

    def _on_task_end(self, wrapper: int, log: LimitedLog) -> None:
        """The task has ended. Complete its log, without waiting for its background processes."""
        if (pipe := self._open_pipes.get(log)) is not None:
            with suppress(BlockingIOError):
                log.add(os.read(pipe, _unread_bytes(pipe)))
            log.finish()
            if log.has_unwritten_output:
                self._delayed.add(log)
        with suppress(OSError):
            os.read(wrapper, _CHUNK_BYTES)
            os.write(wrapper, b"\n\n")  # one line for the wrapper, and one for its standby process
        self._close(wrapper)

    def _finish(self, log: LimitedLog, give_up_at: float) -> None:
        log.finish()
        if log.has_unwritten_output and time.monotonic() < give_up_at:
            self._unfinished[log] = give_up_at
        else:
            os.close(log.file)

    def _retry(self) -> None:
        self._next_retry = time.monotonic() + _RETRY_SECONDS
        self._delayed = {log for log in self._delayed if log.has_unwritten_output}
        for log in self._delayed:
            log.retry()
        unfinished = self._unfinished
        self._unfinished = {}
        for log, give_up_at in unfinished.items():
            self._finish(log, give_up_at)

    def _listen(self, descriptor: int, handler: Callable[[], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, handler)

    def _close(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)
        os.close(descriptor)


def _unread_bytes(pipe: int) -> int:
    count = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, count)
    return count[0]


def main() -> None:
    # Tasks outlive a signal that is meant for the engine, so their logs must too.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    LogWriter(socket.socket(fileno=0)).run()


if __name__ == "__main__":
    main()
