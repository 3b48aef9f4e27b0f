"""Registers the connection type `ftp`."""

from dataclasses import dataclass

from dawnline.core.interfaces.connector import Connector


@dataclass(frozen=True, repr=False)
class FtpSettings:
    """Holds the address and the login of an FTP server. With no user, the login is anonymous."""

    host: str
    port: int = 21
    user: str = ""
    password: str = ""
    tls: bool = False
    ca_file: str | None = None
    passive: bool = True
    encoding: str = "utf-8"


class FtpConnector(Connector[FtpSettings]):
    """Connects to FTP servers, with or without TLS."""

    name = "ftp"
    settings_class = FtpSettings
    keys_path = f"{__package__}.keys:FtpSection"
    prober_path = f"{__package__}.prober:open_prober"
    checks = ("path",)


CONNECTOR = FtpConnector()
