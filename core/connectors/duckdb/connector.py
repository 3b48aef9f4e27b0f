"""Registers the connection type `duckdb`."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from dawnline.core.connectors.shared.database_files import IN_MEMORY, DatabaseFileSettings, file_target
from dawnline.core.interfaces.connector import Connector


class DuckDbConnector(Connector[DatabaseFileSettings]):
    """Connects to DuckDB files."""

    name = "duckdb"
    settings_class = DatabaseFileSettings
    keys_path = f"{__package__}.keys:DuckDbSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:SIDE"
    read_only_session_path = f"{__package__}.session:connect_read_only"
    checks = ("table", "sql")
    is_fork_safe = True
    warm_up_path = f"{__package__}.session:warm_up"

    def locked_file(self, stored: Mapping[str, str]) -> str | None:
        return None if stored["path"] == IN_MEMORY else stored["path"]

    def database_name(self, stored: Mapping[str, str]) -> str:
        """DuckDB names a database after its file."""
        return PurePath(stored["path"]).stem

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return file_target(settings["path"], root)


CONNECTOR = DuckDbConnector()
