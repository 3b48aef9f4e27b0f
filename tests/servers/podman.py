"""A real podman with a storage of its own, no network, and images made from this machine's files."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.commands import wait_until
from tests.servers.running import program

FULL_IMAGE = "localhost/full:1"  # It has bash, an entry point, and the libraries that PYTHON needs.
SH_IMAGE = "localhost/sh:1"  # It has no other program.
EMPTY_IMAGE = "localhost/empty:1"
PYTHON = os.path.realpath(sys.executable)
PYTHON_MOUNT = f"{sys.base_prefix}:{sys.base_prefix}:ro"

_OTHER_ENGINES = ("CONTAINER_HOST", "CONTAINER_CONNECTION", "DOCKER_CONTEXT")
_STORAGE = """[storage]
driver = "vfs"
runroot = "{0}/run"
graphroot = "{0}/graph"
rootless_storage_path = "{0}/graph"
"""
_CONTAINERS = """[containers]
netns = "none"
default_ulimits = []
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
events_logfile_path = "{0}/events.log"
lock_type = "file"
tmp_dir = "{0}/tmp"
[network]
network_config_dir = "{0}/networks"
"""


class Podman:
    """Runs podman's commands on the private storage, and can serve that storage on a private socket."""

    def __init__(self, folder):
        self.folder = folder
        self.program = program("podman")
        program("runc")
        (folder / "storage.conf").write_text(_STORAGE.format(folder))
        (folder / "containers.conf").write_text(_CONTAINERS.format(folder))
        self.socket = folder / "api.sock"
        self.variables = {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            # With these, no test can reach the machine's own Docker.
            "DOCKER_HOST": f"unix://{self.socket}",
            "DOCKER_CONFIG": str(folder / "docker"),
        }
        self.environment = {name: text for name, text in os.environ.items() if name not in _OTHER_ENGINES}
        self.environment |= self.variables
        self._service = None

    def __call__(self, *arguments):
        done = subprocess.run(
            (self.program, *arguments), env=self.environment, capture_output=True, text=True, cwd=self.folder
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def containers(self):
        return self("ps", "--all", "--external", "--format", "{{.Names}}").split()

    def import_image(self, name, programs, *changes, libraries_of=()):
        paths = {f"bin/{each}": shutil.which(each) for each in programs}
        for path in (*paths.values(), *libraries_of):
            libraries = re.findall(r"/\S+", subprocess.check_output(("ldd", path), text=True))
            paths |= {library.lstrip("/"): library for library in libraries}
        with tarfile.open(self.folder / "image.tar", "w", dereference=True) as archive:
            archive.add(self.folder / "storage.conf", "any-file")
            archive.addfile(_link("bin/python3", PYTHON))  # It works only with PYTHON_MOUNT.
            for inside, path in paths.items():
                archive.add(path, inside)
        self("import", *(f"--change={change}" for change in changes), "image.tar", name)

    def start_service(self):
        command = (self.program, "system", "service", "--time=0", f"unix://{self.socket}")
        self._service = subprocess.Popen(command, env=self.environment, cwd=self.folder)
        wait_until(self.socket.exists)

    def stop_service(self):
        if self._service:
            self._service.kill()
            self._service.wait()
            self.socket.unlink(missing_ok=True)


def _link(name, target):
    link = tarfile.TarInfo(name)
    link.type = tarfile.SYMTYPE
    link.linkname = target
    return link


@pytest.fixture(scope="session")
def podman_storage():
    with TemporaryDirectory(prefix="dawnline-podman-", ignore_cleanup_errors=True) as folder:
        podman = Podman(Path(folder))
        tools = ("bash", "sh", "cat", "sleep", "head", "id", "ln", "rm", "grep")
        changes = ('ENTRYPOINT ["/bin/id"]', "STOPSIGNAL 3", "ENV FROM_IMAGE=kept")
        podman.import_image(FULL_IMAGE, tools, *changes, libraries_of=[PYTHON])
        podman.import_image(SH_IMAGE, ["sh"])
        podman.import_image(EMPTY_IMAGE, [])
        yield podman


@pytest.fixture
def podman(podman_storage, monkeypatch):
    for name in _OTHER_ENGINES:
        monkeypatch.delenv(name, raising=False)
    for name, text in podman_storage.variables.items():
        monkeypatch.setenv(name, text)
    yield podman_storage
    podman_storage.stop_service()
    podman_storage("rm", "--all", "--force", "--time=0")
