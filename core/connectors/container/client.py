"""Calls the program `docker` or `podman`. Both accept every command and option that is used here."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.home_folder import expand_home
from dawnline.core.common.plain_text import one_line
from dawnline.core.connectors.container.connector import ENGINES, ContainerSettings
from dawnline.core.connectors.container.mounts import parse_mount
from dawnline.core.interfaces.task_host import HostError
from dawnline.core.tasks.hosted.client_environment import client_environment

_ANSWER_SECONDS = 20
_MISSING_IMAGE = ("no such image", "image not known")
_MISSING_CONTAINER = ("no such container",)
_MISSING_VOLUME = ("no such volume",)
_NOT_A_CAUSE = re.compile(r"^\s*$|--help'|^Usage:|failed to start containers")  # These may follow the cause.


class ContainerState(NamedTuple):
    """Holds what the container engine says about a container."""

    is_running: bool
    is_out_of_memory: bool


class ContainerClient:
    """Knows how to call the container engine for one connection. A call that fails raises HostError."""

    def __init__(self, settings: ContainerSettings, root: Path) -> None:
        names = (settings.engine,) if settings.engine else ENGINES
        program = next(filter(None, map(shutil.which, names)), None)
        if program is None:
            raise DawnlineError(f"the program {' or '.join(names)} is not installed, or is not on the PATH")
        self.program = os.path.abspath(program)
        self.name = os.path.basename(program)
        self.root = root.absolute()
        self.temp_directory = self.root / expand_home(settings.temp_directory)
        self._settings = settings

    def call(self, *arguments: str, seconds: float | None = _ANSWER_SECONDS) -> str:
        """Run one command, and return its standard output."""
        done = self._run(arguments, seconds)
        if done.returncode:
            raise HostError(self.cause_in(done.stderr))
        return done.stdout

    def cause_in(self, errors: str) -> str:
        """Return why a command has failed. Warnings may come before that line."""
        lines = [line for line in errors.splitlines() if not _NOT_A_CAUSE.search(line)]
        cause = lines[-1].removeprefix("Error: ").removeprefix("docker: ") if lines else "it has failed"
        return f"{self.name}: {one_line(cause)}"

    def state_of(self, container: str) -> ContainerState | None:
        """Return the container's state, or None if the container engine says that it does not exist."""
        text = self._inspect("container", container, "{{json .State}}", _MISSING_CONTAINER)
        if text is None:
            return None
        try:
            state = json.loads(text)
            return ContainerState(state["Running"], state["OOMKilled"])
        except (ValueError, KeyError, TypeError):
            raise HostError(f"{self.name} gave an answer that cannot be read") from None

    def last_output_of(self, container: str) -> str:
        """Return the last line that the container has printed itself, outside its task."""
        done = self._run(("logs", "--tail", "1", container), _ANSWER_SECONDS)
        return "" if done.returncode else one_line(done.stdout + done.stderr)

    def must_pull(self) -> bool:
        """Return whether to download the image first. Raise HostError if it is missing, and stays so."""
        image = self._settings.image
        has_image = self._inspect("image", image, "{{.Id}}", _MISSING_IMAGE) is not None
        if self._settings.pull == "always":
            return True
        if has_image:
            return False
        if self._settings.pull == "never" or image.startswith("localhost/"):  # This names a local build.
            raise HostError(f"{self.name} does not have the image {image}")
        return True

    def pull(self) -> None:
        try:
            self.call("pull", "--quiet", self._settings.image, seconds=None)
        except HostError as error:
            raise HostError(f"cannot pull the image {self._settings.image}: {error}") from None

    def create_options(self) -> list[str]:
        """Return the options that the connection's settings ask for."""
        settings = self._settings
        values = {
            "memory": settings.memory,
            "cpus": settings.cpus,
            "network": settings.network,
            "user": settings.user,
            "workdir": settings.directory,
        }
        options = [f"--{name}={value}" for name, value in values.items() if value]
        options += [f"--volume={mount}" for mount in self._mounts()]
        return options + shlex.split(settings.options)

    def _mounts(self) -> Iterator[str]:
        """Refuse a source that is missing, because the container engine would silently make an empty one."""
        for line in self._settings.mounts.splitlines():
            try:
                mount = parse_mount(line)
            except DawnlineError as error:
                raise HostError(str(error)) from None
            path = self.root / expand_home(mount.source)
            if os.path.exists(path):
                yield str(mount._replace(source=str(path)))
            elif not mount.may_be_volume:
                raise HostError(f"cannot mount {path}, because it does not exist")
            elif self._inspect("volume", mount.source, "{{.Name}}", _MISSING_VOLUME) == mount.source:
                yield str(mount)
            else:
                raise HostError(
                    f"cannot mount {mount.source}: it is neither in the project's folder nor a volume"
                )

    def _inspect(self, kind: str, name: str, template: str, if_missing: tuple[str, ...]) -> str | None:
        done = self._run((kind, "inspect", "--format", template, "--", name), _ANSWER_SECONDS)
        if done.returncode == 0:
            return done.stdout.strip()
        if any(words in done.stderr.lower() for words in if_missing):
            return None
        raise HostError(self.cause_in(done.stderr))

    def _run(self, arguments: tuple[str, ...], seconds: float | None) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                (self.program, *arguments),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd=self.root,
                env=client_environment(),
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise HostError(f"{self.name} has not answered for {seconds:g} seconds") from None
        except OSError as error:
            raise HostError(f"cannot run {self.program}: {error.strerror}") from None
