"""Runs checks on BigQuery. Where the table's metadata gives the answer, no data is scanned."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from google.cloud import bigquery

from dawnline.core.common.wording import count
from dawnline.core.connectors.bigquery.connector import BigQuerySettings
from dawnline.core.connectors.bigquery.dialect import DIALECT
from dawnline.core.connectors.bigquery.session import BigQuerySession, connect
from dawnline.core.connectors.bigquery.tables import column_types, full_name
from dawnline.core.connectors.shared.partitions import parse_day, result_for_missing_table
from dawnline.core.connectors.shared.table_probes import TableProbeSql, probe_rows
from dawnline.core.connectors.shared.warehouses.prober import WarehouseProber
from dawnline.core.interfaces.prober import ProbeResult, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, Session
from dawnline.core.sql.parameters import string_literal
from dawnline.core.sql.table_names import column_named, name_parts

_INGESTION_COLUMNS = {"_PARTITIONTIME": "timestamp", "_PARTITIONDATE": "date"}


def _checksum(columns: list[str]) -> str:
    fields = ", ".join(f"{column} as c{n}" for n, column in enumerate(columns))
    return f"cast(farm_fingerprint(to_json_string(struct({fields}))) as bignumeric)"


_SQL = TableProbeSql(DIALECT, version="select 'BigQuery, as ' || session_user()", checksum=_checksum)


class BigQueryProber(WarehouseProber):
    """Reads a table's metadata, or else filters its rows."""

    def _probe_table(self, session: Session, target: ProbeTarget) -> ProbeResult:
        assert isinstance(session, BigQuerySession)
        try:
            table = session.catalog.find(name_parts(target.table or ""))
        except MissingTableError:
            return result_for_missing_table(target)
        types = {name: type.lower() for name, type in column_types(table.schema)}
        if table.time_partitioning and not table.time_partitioning.field:
            types["_PARTITIONTIME"] = "timestamp"
            if table.time_partitioning.type_ == "DAY":
                types["_PARTITIONDATE"] = "date"
        wanted = {column_named(written, types): value for written, value in target.partition.items()}
        result = _from_metadata(session, table, wanted, target.watch)
        # Rows that were streamed lately are not counted in the metadata.
        if result and (not table.streaming_buffer or (result.ready and not target.watch)):
            return result
        return probe_rows(session, _SQL, target, full_name(table), types)


def _from_metadata(
    session: Session, table: bigquery.Table, wanted: dict[str, str], watch: bool
) -> ProbeResult | None:
    """Return the result, or None if only the rows can tell."""
    if table.table_type != "TABLE" or table.num_rows is None:
        return None
    if not wanted:
        return _result(table.num_rows, table.modified, watch)
    partitioning = table.time_partitioning
    if len(wanted) > 1 or not partitioning or partitioning.type_ not in ("DAY", "HOUR"):
        return None
    ((column, value),) = wanted.items()
    day = parse_day(value)
    if not day or column not in (partitioning.field, *_INGESTION_COLUMNS):
        return None
    if not 1960 <= day.year < 2160:  # BigQuery keeps all other days in one partition.
        return None
    sql = (
        "select sum(total_rows), max(last_modified_time)"
        f" from {DIALECT.quote_name(table.project, table.dataset_id)}.INFORMATION_SCHEMA.PARTITIONS"
        f" where table_name = {string_literal(table.table_id, DIALECT)}"
        f" and starts_with(partition_id, '{day:%Y%m%d}')"
    )
    with suppress(DatabaseError):  # The user may be allowed to read the table, but not its dataset.
        rows, modified = session.run(sql, keep=1).rows[0]
        return _result(int(str(rows or 0)), modified, watch)
    return None


def _result(rows: int, modified: object, watch: bool) -> ProbeResult:
    if not rows:
        return ProbeResult(False, "no rows")
    return ProbeResult(True, count(rows, "row"), f"{rows}:{modified}" if watch else None)


def open_prober(settings: BigQuerySettings, root: Path, seconds: float) -> BigQueryProber:
    return BigQueryProber(_SQL, partial(connect, settings, root), seconds)
