"""Registers the connection type `ssh`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.interfaces.connector import Connector


@dataclass(frozen=True, repr=False)
class SshSettings:
    """Holds the address, the login and the folders of a host. `~/.ssh/config` gives what is None."""

    host: str
    user: str | None = None
    port: int | None = None
    key_file: str | None = None
    known_hosts: str | None = None
    directory: str = "~"
    temp_directory: str = "/var/tmp"  # Unlike /tmp, it keeps its files when the host restarts.


class SshConnector(Connector[SshSettings]):
    """Runs tasks on a host that has sshd and bash."""

    name = "ssh"
    settings_class = SshSettings
    keys_path = f"{__package__}.keys:SshSection"
    prober_path = f"{__package__}.prober:SshProber"
    host_path = f"{__package__}.host:SshHost"

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return tuple(settings.get(key) for key in ("host", "port", "user", "directory"))


CONNECTOR = SshConnector()
