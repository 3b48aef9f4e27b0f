"""Defines the keys of a PostgreSQL connection."""

from dawnline.core.common.urls import POSTGRES_SCHEMES
from dawnline.core.connectors.shared.database_keys import ServerDatabaseSection


class PostgresSection(ServerDatabaseSection):
    """Holds the keys of a PostgreSQL server."""

    url_schemes = POSTGRES_SCHEMES
