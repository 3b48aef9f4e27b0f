"""Registers the connection type `container`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.interfaces.connector import Connector

ENGINES = ("podman", "docker")  # The first one that is installed is the default.
PULL_POLICIES = ("missing", "always", "never")


@dataclass(frozen=True, repr=False)
class ContainerSettings:
    """Says which container a task gets. The image or the container engine decides what is None."""

    image: str
    engine: str | None = None
    pull: str = "missing"
    mounts: str = ""  # one on each line
    memory: str | None = None
    cpus: str | None = None
    network: str | None = None
    user: str | None = None
    directory: str | None = None
    options: str = ""  # words, quoted as for a shell
    temp_directory: str = "/var/tmp"  # Unlike /tmp, it keeps its files when the machine restarts.


class ContainerConnector(Connector[ContainerSettings]):
    """Runs each attempt in a new container on this machine."""

    name = "container"
    settings_class = ContainerSettings
    keys_path = f"{__package__}.keys:ContainerSection"
    prober_path = f"{__package__}.prober:ContainerProber"
    host_path = f"{__package__}.host:ContainerHost"

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        """Return the mounts, because containers share data only through them."""
        return settings.get("mounts")


CONNECTOR = ContainerConnector()
