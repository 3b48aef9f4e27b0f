"""What every test server needs: a program, a port, a folder, a user other than root, and an end."""

import os
import pwd
import shutil
import socket
import subprocess
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.commands import wait_until

HOST = "127.0.0.1"


def missing(what):
    """Skip the test. In CI, fail it, because a skip would hide that it never ran."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", ""), "/usr/sbin"])
    return shutil.which(name, path=path) or missing(name)


def driver(module):
    try:
        return import_module(module)
    except ImportError:
        return missing(module)


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _unprivileged():
    if os.getuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def server_folder():
    """Make a folder outside pytest's, which is closed to other users and too deep for a socket's path."""
    with TemporaryDirectory(prefix="dawnline-server-") as folder:
        if owner := _unprivileged():
            os.chown(folder, owner["user"], owner["group"])
        yield Path(folder)


def _start(command, folder, may_be_root=False):
    with (folder / "output.log").open("ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        user = {} if may_be_root else _unprivileged()
        return subprocess.Popen(command, cwd=folder, env=environment, **streams, **user)


def prepare(command, folder):
    assert _start(command, folder).wait() == 0, (folder / "output.log").read_text()


class Server:
    """Runs a server, which is up once it prints `ready`. It can be restarted on the same port."""

    def __init__(self, command_for, folder, ready, stop_signal, may_be_root=False):
        """Set `may_be_root` if the program is in a place that other users may not read, like a venv."""
        self._may_be_root = may_be_root
        self._command_for, self._folder, self._ready, self._signal = command_for, folder, ready, stop_signal
        self._log = folder / "output.log"

    def __enter__(self):
        for _ in range(3):  # another process may take a free port first
            self.port = free_port()
            if self._is_up():
                return self
        pytest.fail(f"the server did not start:\n{self._log.read_text()}")

    def __exit__(self, *_):
        self.stop()

    def start(self):
        wait_until(self._is_up)

    def stop(self):
        self._process.send_signal(self._signal)
        self._process.wait()

    def _is_up(self):
        self._log.write_bytes(b"")
        self._process = _start(self._command_for(self.port), self._folder, self._may_be_root)
        try:
            wait_until(lambda: self._ready in self._log.read_text() or self._process.poll() is not None)
        except BaseException:
            self.stop()
            raise
        return self._process.poll() is None


@contextmanager
def serving(*arguments):
    """Start a `Server`, and yield its port."""
    with Server(*arguments) as server:
        yield server.port
