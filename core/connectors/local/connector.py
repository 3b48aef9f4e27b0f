"""Defines the connector that a check uses when it names no connection. It reads this machine's files."""

from dataclasses import dataclass

from dawnline.core.interfaces.connector import LOCAL, Connector


@dataclass(frozen=True)
class LocalSettings:
    """Is empty, because this machine's files need no address and no login."""


class LocalConnector(Connector[LocalSettings]):
    """Probes this machine's files. It is not registered, so users cannot write it as a connection's type."""

    name = LOCAL
    settings_class = LocalSettings
    prober_path = f"{__package__}.prober:open_prober"
    checks = ("path",)


CONNECTOR = LocalConnector()
