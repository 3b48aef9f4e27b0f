"""Runs table checks and query checks on ClickHouse."""

from functools import partial
from pathlib import Path

from dawnline.core.connectors.clickhouse.connector import ClickHouseSettings
from dawnline.core.connectors.clickhouse.dialect import DIALECT
from dawnline.core.connectors.clickhouse.session import connect
from dawnline.core.connectors.shared.table_probes import TableProbeSql
from dawnline.core.connectors.shared.warehouses.prober import WarehouseProber


def _checksum(columns: list[str]) -> str:
    """Hash the row's text, because the hash of a NULL is NULL. The sum of the hashes may wrap around."""
    return f"sipHash64(toString(tuple({', '.join(columns)})))"


_SQL = TableProbeSql(DIALECT, version="select 'ClickHouse ' || version()", checksum=_checksum)


def open_prober(settings: ClickHouseSettings, root: Path, seconds: float) -> WarehouseProber:
    return WarehouseProber(_SQL, partial(connect, settings, root), seconds)
