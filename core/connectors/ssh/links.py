"""Shares links to a host among tasks. A link is an `ssh` master process, which ends when it is idle."""

import fcntl
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.connectors.ssh.errors import cause_in
from dawnline.core.interfaces.task_host import HostError
from dawnline.core.tasks.hosted.client_environment import client_environment

# sshd allows 10 by default. If it allows fewer, each further task logs in by itself.
SESSIONS_PER_LINK = 10
_IDLE_SECONDS = 15
_LOGIN_SECONDS = 30
_PROXY_FAILED = "UNKNOWN port 65535"  # how ssh names a host that it reaches through another


class LinkPlace:
    """Holds one of the places on a shared link. Each place is a lock on one byte of a file."""

    def __init__(self, client: SshClient) -> None:
        self._client = client
        path = client.link_path()
        self._places = path.with_suffix(".places").open("ab")
        place = next(number for number in count() if self._try_to_take(number))
        self._socket = Path(f"{path}-{place // SESSIONS_PER_LINK}")

    def connect(self) -> socket.socket | None:
        """Return a socket to the link's master, or None if the caller must log in by itself."""
        if master := self._connect_to_master():
            return master
        self._open_in_turn()
        return self._connect_to_master()

    def close(self) -> None:
        self._places.close()

    def _try_to_take(self, place: int) -> bool:
        try:
            fcntl.lockf(self._places, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _connect_to_master(self) -> socket.socket | None:
        master = socket.socket(socket.AF_UNIX)
        if master.connect_ex(str(self._socket)) == 0:
            return master
        master.close()
        return None

    def _open_in_turn(self) -> None:
        """Let one process log in. If that fails, the processes that have waited for it fail too."""
        began = time.time()
        with self._socket.with_suffix(".lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if master := self._connect_to_master():
                master.close()
                return
            lock.seek(0)
            failure = lock.read() if os.fstat(lock.fileno()).st_mtime >= began else None
            if not failure:
                lock.truncate(0)
                failure = self._start_master()
                lock.write(failure or "")
        # A master hides the errors of its jump process. A login without a master shows them.
        if failure and _PROXY_FAILED not in failure:
            raise HostError(failure)

    def _start_master(self) -> str | None:
        """Log in, and return why that has failed. The master belongs to no attempt, so no kill ends it."""
        self._socket.unlink(missing_ok=True)
        options = ("ControlMaster=yes", f"ControlPath={self._socket}", f"ControlPersist={_IDLE_SECONDS}")
        program, *arguments = self._client.command(*options)
        with TemporaryFile() as errors:
            # After the login, this process leaves a daemon behind and ends.
            process = subprocess.Popen(
                (program, "-N", "-f", *arguments),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                cwd=self._client.root,
                env=client_environment(),
                start_new_session=True,
            )
            try:
                return cause_in(errors) if process.wait(_LOGIN_SECONDS) else None
            except subprocess.TimeoutExpired:
                return f"the login took more than {_LOGIN_SECONDS} seconds"
            finally:
                if process.returncode is None:
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
