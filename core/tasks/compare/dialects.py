"""Chooses the SQL dialect in which a side's `where` and custom queries are written."""

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.model.definitions import Connection
from dawnline.core.sql.dialects import find_dialect

_SCRATCH_DIALECT = "duckdb"


def dialect_of(connection: Connection | None) -> SqlDialect:
    """Return the connection's dialect. The scratch database runs the SQL of a side that runs none itself."""
    if connection and CONNECTORS[connection.type].runs_sql:
        return CONNECTORS[connection.type].dialect_for(connection.settings)
    return find_dialect(_SCRATCH_DIALECT)
