"""Describes this machine's own files, which a check with no connection looks at."""

from dataclasses import dataclass

from dawnline.core.interfaces.connector import LOCAL, Connector


@dataclass(frozen=True)
class LocalSettings:
    """Is empty, because this machine's files need no address and no login."""


class LocalConnector(Connector[LocalSettings]):
    """Looks at this machine's files. It has no keys and is not registered, so no connection can have it."""

    name = LOCAL
    settings_class = LocalSettings
    prober_path = f"{__package__}.prober:open_prober"
    checks = ("path",)


CONNECTOR = LocalConnector()
