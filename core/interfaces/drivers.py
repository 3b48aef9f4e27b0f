"""Keeps the old way to reach a connector, until every caller uses CONNECTORS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dawnline.core.interfaces.connector import CONNECTORS, Connector, connector_to_probe
from dawnline.core.interfaces.session import READ_ONLY, Session

LOCAL = "local"


class SqlDriver:
    def __init__(self, connector: Connector[Any]) -> None:
        self._connector = connector
        self.SYNTAX = connector.dialect

    def connect(self, settings: Mapping[str, str], root: Path) -> Session:
        return self._connector.open_session(settings, root, read_only=READ_ONLY in settings)


def database_of(connection_type: str) -> SqlDriver:
    return SqlDriver(CONNECTORS[connection_type])


def probeable_of(connection_type: str) -> Connector[Any]:
    return connector_to_probe(connection_type)
