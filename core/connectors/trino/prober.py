"""Runs checks on Trino."""

from functools import partial
from pathlib import Path

from dawnline.core.connectors.shared.table_probes import TableProbeSql
from dawnline.core.connectors.shared.warehouses.prober import WarehouseProber
from dawnline.core.connectors.trino.connector import TrinoSettings
from dawnline.core.connectors.trino.dialect import DIALECT
from dawnline.core.connectors.trino.session import connect


def _time_literal(column_type: str, text: str) -> str:
    is_day = " " not in text
    return f"date '{text}'" if is_day else f"timestamp '{text}'"


_SQL = TableProbeSql(
    DIALECT,
    version="select 'Trino ' || version()",
    checksum=lambda columns: f"row({', '.join(columns)})",
    total="to_hex(checksum({}))",
    time_literal=_time_literal,
)


def open_prober(settings: TrinoSettings, root: Path, seconds: float) -> WarehouseProber:
    return WarehouseProber(_SQL, partial(connect, settings, root), seconds)
