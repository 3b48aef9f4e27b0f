"""Runs checks on Hive and Spark. A partition is looked up in the catalog, so no job is started for it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from dawnline.core.connectors.hive.connector import HiveSettings
from dawnline.core.connectors.hive.dialect import DIALECT
from dawnline.core.connectors.hive.session import HiveSession, connect
from dawnline.core.connectors.shared.file_probes import digest
from dawnline.core.connectors.shared.partitions import result_for_partitions, wanted_values
from dawnline.core.connectors.shared.table_probes import TableProbeSql
from dawnline.core.connectors.shared.warehouses.prober import WarehouseProber
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, Session
from dawnline.core.sql.parameters import string_literal
from dawnline.core.sql.table_names import name_parts

_HIVE_SQL = TableProbeSql(DIALECT, version="", checksum=lambda columns: f"hash({', '.join(columns)})")
# Spark cannot hash a map, and it gives (1, NULL) and (NULL, 1) the same hash. The row's text avoids both.
_SPARK_SQL = replace(
    _HIVE_SQL, checksum=lambda columns: f"hash(cast(struct({', '.join(columns)}) as string))"
)
_MAX_PARTITIONS = 1_000_000
# Iceberg and Delta tables keep their partitions outside the catalog.
_NOT_IN_CATALOG = re.compile(
    r"partition.management|not allowed on a table that is not partitioned", re.IGNORECASE
)
_NO_PARTITION = re.compile(r"Partition not found", re.IGNORECASE)


class HiveProber(WarehouseProber):
    """Finds partitions in the catalog. On any other column, and on a view, it looks for rows."""

    def test(self) -> str:
        return self._run_with_retries(lambda session: _as_hive(session).server_version())

    @contextmanager
    def _read_only_session(self) -> Iterator[Session]:
        """Open a session for each probe. A Spark session would not see files that others add later."""
        try:
            with super()._read_only_session() as session:
                self._sql = _SPARK_SQL if _as_hive(session).is_spark else _HIVE_SQL
                yield session
        finally:
            self.close()

    def _probe_table(self, session: Session, target: ProbeTarget) -> ProbeResult:
        try:
            key_types = dict(_as_hive(session).partition_keys(name_parts(target.table or "")))
        except MissingTableError:
            key_types = {}  # The search for rows reports it.
        named = {name.lower() for name in target.partition}
        if not named or not named <= {key.lower() for key in key_types}:
            return super()._probe_table(session, target)
        wanted = wanted_values(target, key_types)
        found = _find_partitions(session, target, wanted)
        if found is None:
            return super()._probe_table(session, target)
        fingerprint = None
        if found and target.watch:  # The catalog does not always know when the files have changed.
            rows = super()._probe_table(session, replace(target, partition=wanted))
            fingerprint = digest([rows.fingerprint, *found])
        return result_for_partitions(len(found), len(wanted) == len(key_types), fingerprint=fingerprint)


def _find_partitions(session: Session, target: ProbeTarget, wanted: dict[str, str]) -> list[str] | None:
    """Return the names of the matching partitions, or None if the catalog does not list the table's."""
    if "" in wanted.values():
        raise ProbeError("the value of a partition cannot be empty")
    table = DIALECT.quote_name(*name_parts(target.table or ""))
    spec = [f"{DIALECT.quote_name(key)} = {string_literal(value, DIALECT)}" for key, value in wanted.items()]
    try:
        rows = session.run(f"show partitions {table} partition ({', '.join(spec)})", _MAX_PARTITIONS).rows
    except DatabaseError as error:
        if _NOT_IN_CATALOG.search(str(error)):
            return None
        if _NO_PARTITION.search(str(error)):
            return []
        raise
    # The metastore reads some values as patterns, so its answer may hold other partitions too.
    return [str(name) for (name,) in rows if _has_values(str(name), wanted)]


def _has_values(name: str, wanted: dict[str, str]) -> bool:
    """Return whether a partition, such as `dt=2025-03-10/city=a%2Fb`, has the wanted values."""
    parts = (part.partition("=") for part in name.split("/"))
    values = {unquote(key).lower(): unquote(value) for key, _, value in parts}
    return all(values.get(key.lower()) == value for key, value in wanted.items())


def _as_hive(session: Session) -> HiveSession:
    assert isinstance(session, HiveSession)
    return session


def open_prober(settings: HiveSettings, root: Path, seconds: float) -> HiveProber:
    return HiveProber(_HIVE_SQL, partial(connect, settings, root), seconds)
