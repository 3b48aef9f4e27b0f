"""Runs a Python function in a child process, and exchanges messages with it.

Messages are pickled and go through a socket, so no secret appears on a command line or in a file.
The child's own output is discarded, so a driver that prints cannot damage a message.
"""

import math
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn, Self


class ChildEndedError(Exception):
    """The child has ended. A negative `exit_code` is the number of the signal that ended it."""

    def __init__(self, exit_code: int) -> None:
        super().__init__(f"the process ended with code {exit_code}")
        self.exit_code = exit_code


class ChildProcess:
    """The parent's handle on a child. One thread sends and receives; any may call `kill` or `close`."""

    def __init__(
        self, function: str, *, cwd: Path | None = None, own_session: bool = True, fork: bool = False
    ) -> None:
        """Start `function`, which is given as `module:name` and takes a `ParentProcess`. May raise OSError.

        Ctrl-C never reaches the child: it has its own session, or else its own process group.
        `fork` starts it much faster, but is safe only while this process has no other thread.
        """
        self._socket, child_socket = socket.socketpair()
        self._process: subprocess.Popen[bytes] | _ForkedProcess
        with child_socket, ExitStack() as on_failure:
            on_failure.callback(self._socket.close)
            if fork:
                self._process = _ForkedProcess(function, child_socket, self._socket, cwd, own_session)
            else:
                self._process = subprocess.Popen(
                    (sys.executable, "-P", "-m", __name__, function),
                    stdin=child_socket.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd=cwd,
                    start_new_session=own_session,
                    process_group=None if own_session else 0,
                )
            on_failure.pop_all()
        self._reader = self._socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, message: object, timeout: float | None = None) -> None:
        """Send a message. If the child does not take it in time, kill the child and raise TimeoutError.

        It is no error if the child has ended, because the next `receive` says so.
        """
        data = pickle.dumps(message)
        try:
            self._socket.settimeout(timeout)
            self._socket.sendall(data)
        except TimeoutError:
            self.kill()
            raise
        except OSError:
            self.kill()

    def receive(self, timeout: float | None = None) -> Any:
        """Return the child's next message, or raise ChildEndedError if it has ended and none is left.

        If the child is silent for `timeout` seconds, kill it and raise TimeoutError.
        """
        try:
            self._socket.settimeout(timeout)
            return pickle.load(self._reader)
        except TimeoutError:
            self.kill()
            raise
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            self.kill()
            raise ChildEndedError(self._process.wait()) from error

    def kill(self) -> None:
        """End the child at once. The owner must still call `close`."""
        self._process.kill()

    def close(self, grace: float | None = 0) -> None:
        """Disconnect, give the child `grace` seconds (None: no limit) to end by itself, and then kill it."""
        try:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        finally:
            self.kill()
            self._process.wait()
            self._reader.close()
            self._socket.close()


class ParentProcess:
    """The child's connection to its parent."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._reader = connection.makefile("rb")

    def __iter__(self) -> Iterator[Any]:
        """Yield the parent's messages until it disconnects or dies."""
        while self._reader.peek():
            yield self.receive()

    def receive(self) -> Any:
        """Return the parent's next message. Raise EOFError if the parent has disconnected or died."""
        return pickle.load(self._reader)

    def send(self, message: object) -> None:
        """Send a message. Raise BrokenPipeError if the parent has disconnected or died."""
        self._socket.sendall(pickle.dumps(message))

    def end_after(self, seconds: float) -> None:
        """End this process after `seconds`, even if the parent has died. A later call replaces the limit."""
        signal.alarm(math.ceil(seconds))


class _ForkedProcess:
    """A fork of this process, with the two methods of `subprocess.Popen` that are needed here."""

    def __init__(
        self,
        function: str,
        child_socket: socket.socket,
        parent_socket: socket.socket,
        cwd: Path | None,
        own_session: bool,
    ) -> None:
        import multiprocessing

        def run() -> None:
            parent_socket.close()
            if own_session:
                os.setsid()
            else:
                os.setpgid(0, 0)
            if cwd:
                os.chdir(cwd)
            _run_in_child(function, child_socket)

        self._process = multiprocessing.get_context("fork").Process(target=run)
        self._process.start()

    def kill(self) -> None:
        self._process.kill()

    def wait(self, timeout: float | None = None) -> int:
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired("fork", timeout or 0)
        return self._process.exitcode


def _run_in_child(function: str, connection: socket.socket) -> NoReturn:
    exit_code = 1
    try:
        null_device = os.open(os.devnull, os.O_RDWR)
        for standard_stream in (0, 1, 2):
            os.dup2(null_device, standard_stream)
        resolve_name(function)(ParentProcess(connection))
        exit_code = 0
    finally:
        os._exit(exit_code)  # A normal exit would wait for a driver's threads, which may never end.


if __name__ == "__main__":
    _run_in_child(sys.argv[1], socket.socket(fileno=os.dup(0)))
