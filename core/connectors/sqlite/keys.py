"""Defines the keys of a SQLite connection."""

from dawnline.core.connectors.shared.database_keys import FileDatabaseSection


class SqliteSection(FileDatabaseSection):
    """Holds the keys of a SQLite file."""
