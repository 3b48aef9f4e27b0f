"""Registers the connection type `hdfs`."""

from dataclasses import dataclass

from dawnline.core.interfaces.connector import Connector


@dataclass(frozen=True, repr=False)
class HdfsSettings:
    """Holds the address and the login of HDFS. It has either a `url` or a `host`."""

    url: str | None = None
    host: str = ""
    port: int = 8020
    user: str | None = None
    config_dir: str | None = None
    principal: str | None = None
    keytab: str | None = None


class HdfsConnector(Connector[HdfsSettings]):
    """Connects to the NameNodes of HDFS."""

    name = "hdfs"
    settings_class = HdfsSettings
    keys_path = f"{__package__}.keys:HdfsSection"
    prober_path = f"{__package__}.prober:open_prober"
    checks = ("path",)


CONNECTOR = HdfsConnector()
