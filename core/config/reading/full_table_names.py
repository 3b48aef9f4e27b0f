"""Says by which names the SQL on each connection reaches a table that is named by its database."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dawnline.core.common.names import fold
from dawnline.core.config.reading.generated import FullTableName
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Settings
from dawnline.core.sql.lineage.namespace import Namespace


class _ConnectedDatabase(NamedTuple):
    connection: str
    namespace: Namespace
    name: str | None  # None if the files do not say
    is_file: bool


class FullTableNames:
    """Translates a `FullTableName` into the standard names that lineage gives to tables."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._project = fold(settings.project)

    def as_output(self, table: FullTableName) -> str:
        return Namespace(self._project).qualify(table.in_database)

    def on_connections(self, table: FullTableName) -> Iterator[tuple[str, str]]:
        """Yield a connection and a name for each way in which SQL may write the table."""
        for database in self._databases:
            if database.is_file != table.is_in_file:
                continue
            names = [table.with_database]
            if database.name is None or table.database in (None, database.name):
                names.append(table.in_database)
            for name in dict.fromkeys(map(database.namespace.qualify, names)):
                yield database.connection, name

    @cached_property
    def _databases(self) -> list[_ConnectedDatabase]:
        found = []
        for connection in self._settings.connections.values():
            connector = CONNECTORS[connection.type]
            if not connector.runs_sql:
                continue
            in_sql = connector.database_name(connection.settings)
            name = in_sql or connection.settings.get("database")
            found.append(
                _ConnectedDatabase(
                    connection.name,
                    Namespace(self._project, in_sql and fold(in_sql)),
                    fold(name) if name and "${" not in name else None,
                    connector.locked_file(connection.settings) is not None,
                )
            )
        return found
