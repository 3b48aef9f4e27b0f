"""Defines the keys of a MySQL connection."""

from dawnline.core.connectors.mysql.connector import MYSQL_SCHEMES
from dawnline.core.connectors.shared.database_keys import ServerDatabaseSection


class MySqlSection(ServerDatabaseSection):
    """Holds the keys of a MySQL server."""

    url_schemes = MYSQL_SCHEMES
