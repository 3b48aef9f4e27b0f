"""Registers the connection type `sftp`."""

from dataclasses import dataclass

from dawnline.core.interfaces.connector import Connector


@dataclass(frozen=True, repr=False)
class SftpSettings:
    """Holds the address, the login and the trusted host keys of an SFTP server."""

    host: str
    user: str
    port: int = 22
    password: str | None = None
    key_file: str | None = None
    private_key: str | None = None
    passphrase: str | None = None
    host_key: str | None = None
    known_hosts: str | None = None


class SftpConnector(Connector[SftpSettings]):
    """Connects to SFTP servers."""

    name = "sftp"
    settings_class = SftpSettings
    keys_path = f"{__package__}.keys:SftpSection"
    prober_path = f"{__package__}.prober:open_prober"
    checks = ("path",)
    has_home_folder = True


CONNECTOR = SftpConnector()
