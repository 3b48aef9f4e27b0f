"""OpenSSH as a host for tasks. It starts once in a test process. Fixture: `ssh_host`."""

import signal
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pytest

from tests.servers.running import HOST, missing, prepare, program, server_folder, serving

_NUMBERS = count()


@dataclass(frozen=True)
class SshServer:
    port: int
    home: Path  # of its user, `etl`
    directory: Path  # where tasks run, and keep their files

    @property
    def settings(self):
        return {
            "type": "ssh",
            "host": HOST,
            "port": self.port,
            "user": "etl",
            "key_file": str(self.home / "id"),
            "known_hosts": str(self.home / "known_hosts"),
            "directory": str(self.directory),
            "temp_directory": str(self.directory),
        }

    def task_files(self):
        return list(self.directory.glob("dawnline-*/*"))


@contextmanager
def ssh_daemon(*more_options, login_shell="/bin/sh"):
    """nss_wrapper gives it a user, and leaves the machine's users alone."""
    daemon = program("sshd")
    wrapper = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None) or missing("nss_wrapper")
    with server_folder() as folder:
        for name in ("host_key", "id", "other_key"):
            prepare([program("ssh-keygen"), "-t", "ed25519", "-N", "", "-f", name], folder)
        (folder / "known_hosts").write_text(f"[{HOST}]:* {(folder / 'host_key.pub').read_text()}")
        owner = folder.stat()
        (folder / "passwd").write_text(f"etl:x:{owner.st_uid}:{owner.st_gid}::{folder}:{login_shell}\n")
        (folder / "group").write_text(f"etl:x:{owner.st_gid}:\n")
        users = [f"NSS_WRAPPER_{name.upper()}={folder}/{name}" for name in ("passwd", "group")]
        options = [
            f"HostKey={folder}/host_key",
            f"AuthorizedKeysFile={folder}/id.pub",
            f"ListenAddress={HOST}",
            "PidFile=none",
            "StrictModes=no",
            "AcceptEnv=*",
            *more_options,
        ]

        def command(port):
            arguments = ["-De", "-f", "/dev/null", "-p", str(port), *(f"-o{each}" for each in options)]
            return ["env", f"LD_PRELOAD={wrapper}", *users, daemon, *arguments]

        with serving(command, folder, "Server listening", signal.SIGKILL) as port:
            yield SshServer(port, folder, folder)


@pytest.fixture(scope="session")
def ssh_server():
    """Its login shell prints noise, as many rc files do."""
    with ssh_daemon(login_shell=program("bash")) as server:
        (server.home / ".bashrc").write_text("printf 'Welcome'; echo 'no tty' >&2; export state=mine\n")
        yield server


@pytest.fixture
def ssh_host(ssh_server, home, monkeypatch):
    """The server, with an empty folder for this test."""
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    name = f"work {next(_NUMBERS)}"
    prepare(["mkdir", name], ssh_server.home)
    return replace(ssh_server, directory=ssh_server.home / name)
