"""Registers the connection type `sqlite`."""

from collections.abc import Mapping
from pathlib import Path

from dawnline.core.connectors.shared.database_files import DatabaseFileSettings, file_target
from dawnline.core.interfaces.connector import Connector


class SqliteConnector(Connector[DatabaseFileSettings]):
    """Connects to SQLite files."""

    name = "sqlite"
    settings_class = DatabaseFileSettings
    keys_path = f"{__package__}.keys:SqliteSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:SIDE"
    checks = ("table", "sql")
    is_fork_safe = True

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return file_target(settings["path"], root)


CONNECTOR = SqliteConnector()
