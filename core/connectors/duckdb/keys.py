"""Defines the keys of a DuckDB connection."""

from dawnline.core.connectors.shared.database_keys import FileDatabaseSection


class DuckDbSection(FileDatabaseSection):
    """Holds the keys of a DuckDB file."""
