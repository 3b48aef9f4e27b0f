"""Runs checks on Trino."""

from functools import partial
from pathlib import Path

from dawnline.core.connectors.shared.table_probes import TableProbeSql
from dawnline.core.connectors.shared.warehouses.prober import WarehouseProber
from dawnline.core.connectors.trino.connector import TrinoSettings
from dawnline.core.connectors.trino.dialect import DIALECT
from dawnline.core.connectors.trino.session import connect


def _checksum(columns: list[str]) -> str:
    # `format` writes a value of any type as text, and a cast to varchar does not.
    texts = [f"if({column} is null, '', format('=%s', {column}))" for column in columns]
    return f"crc32(to_utf8(array_join(array[{', '.join(texts)}], chr(31))))"


def _time_literal(column_type: str, text: str) -> str:
    is_day = " " not in text
    return f"date '{text}'" if is_day else f"timestamp '{text}'"


_SQL = TableProbeSql(
    DIALECT, version="select 'Trino ' || version()", checksum=_checksum, time_literal=_time_literal
)


def open_prober(settings: TrinoSettings, root: Path, seconds: float) -> WarehouseProber:
    return WarehouseProber(_SQL, partial(connect, settings, root), seconds)
