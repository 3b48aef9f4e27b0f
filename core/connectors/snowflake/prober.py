"""Runs table checks and query checks on Snowflake."""

from functools import partial
from pathlib import Path

from dawnline.core.connectors.shared.table_probes import TableProbeSql
from dawnline.core.connectors.shared.warehouses.prober import WarehouseProber
from dawnline.core.connectors.snowflake.connector import SnowflakeSettings
from dawnline.core.connectors.snowflake.dialect import DIALECT
from dawnline.core.connectors.snowflake.session import connect
from dawnline.core.interfaces.prober import ProbeError
from dawnline.core.sql.lexer import without_comments_and_quotes

_SQL = TableProbeSql(
    DIALECT,
    version="select 'Snowflake ' || current_version()",
    checksum=lambda columns: f"hash({', '.join(columns)})",
)


class SnowflakeProber(WarehouseProber):
    """Treats a partition as a filter on rows, because Snowflake's tables have no named partitions."""

    # `with p as procedure ... call p()` begins like a query, and can do anything.
    write_words = (*WarehouseProber.write_words, "call")

    def _checked_query(self, sql: str) -> str:
        if "->>" in without_comments_and_quotes(sql, DIALECT):
            raise ProbeError(
                "a check only reads: its sql must be one query, but ->> joins several statements"
            )
        return super()._checked_query(sql)


def open_prober(settings: SnowflakeSettings, root: Path, seconds: float) -> SnowflakeProber:
    return SnowflakeProber(_SQL, partial(connect, settings, root), seconds)
