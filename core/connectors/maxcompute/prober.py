"""Runs checks on the partitions of a MaxCompute project, and on its queries."""

import re
from pathlib import Path
from typing import Any

from odps import ODPS, errors
from odps.types import PartitionSpec

from dawnline.core.connectors.maxcompute.connector import MaxComputeSettings
from dawnline.core.connectors.maxcompute.dialect import DIALECT
from dawnline.core.connectors.maxcompute.session import (
    SDK_ERRORS,
    SET_STATEMENT,
    MaxComputeSession,
    error_message,
    open_client,
)
from dawnline.core.connectors.shared.file_probes import digest
from dawnline.core.connectors.shared.partitions import (
    result_for_missing_table,
    result_for_partitions,
    wanted_values,
)
from dawnline.core.connectors.shared.query_probes import result_for_query, single_query, time_limit
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError
from dawnline.core.sql.lexer import words
from dawnline.core.sql.splitting import split
from dawnline.core.sql.table_names import name_parts

_WRITE_KEYWORDS = ("insert", "update", "delete", "merge")
# The SDK writes a partition as k='v',... with no escapes.
# So it cannot send a value that is blank or has one of these characters.
_UNSAFE_VALUE = re.compile(r"""[,=<>'"\\]|\A\s*\Z""")


class MaxComputeProber:
    """Reads partitions from the catalog, and runs queries as jobs."""

    def __init__(self, client: ODPS, seconds: float) -> None:
        self._client = client
        self._seconds = seconds

    def probe(self, target: ProbeTarget) -> ProbeResult:
        try:
            if target.sql is None:
                return self._probe_partitions(target)
            return self._probe_query(target.sql)
        except (*SDK_ERRORS, DatabaseError) as error:
            raise ProbeError(error_message(error)) from error

    def test(self) -> str:
        try:
            self._client.get_project().reload()
        except SDK_ERRORS as error:
            raise ProbeError(error_message(error)) from error
        return f"the MaxCompute project {self._client.project}"

    def close(self) -> None:
        self._client.rest.session.close()

    def _probe_query(self, sql: str) -> ProbeResult:
        statements = split(sql, DIALECT)
        query = single_query([each for each in statements if not SET_STATEMENT.fullmatch(each.text)])
        if is_write(query):
            raise ProbeError("a check only reads, and this statement writes")
        session = MaxComputeSession(self._client)
        for each in statements:
            if SET_STATEMENT.fullmatch(each.text):
                session.run(each.text, keep=0)
        with time_limit(session, self._seconds, self._seconds):
            return result_for_query(session.run(query, keep=1))

    def _probe_partitions(self, target: ProbeTarget) -> ProbeResult:
        table = find_table(self._client, target.table or "")
        if table is None:
            return result_for_missing_table(target)
        key_types = {column.name: str(column.type) for column in table.table_schema.partitions or ()}
        wanted = wanted_values(target, key_types)
        for value in wanted.values():
            if _UNSAFE_VALUE.search(value):
                raise ProbeError(f"{value!r} cannot be the value of a MaxCompute partition")
        has_all_keys = len(wanted) == len(key_types)
        try:
            spec = PartitionSpec(wanted)
            if has_all_keys:
                found = [table.get_partition(spec)]
            else:
                found = list(table.iterate_partitions(spec or None))
            # `get_partition` makes no request, so only loading the partition shows whether it exists.
            versions = [_load_version(each) for each in found] if has_all_keys or target.watch else []
        except errors.NoSuchObject as error:
            if not (isinstance(error, errors.NoSuchPartition) or "partition" in error_message(error).lower()):
                raise
            found = []
            versions = []
        fingerprint = digest(versions) if target.watch else None
        return result_for_partitions(len(found), has_all_keys, fingerprint=fingerprint)


def is_write(query: str) -> bool:
    """Return whether the statement writes.

    MaxCompute has no read-only session, and a statement that begins with WITH or FROM may write.
    """
    # If `(` follows the keyword, it is the name of a function.
    return any(word in _WRITE_KEYWORDS and after != "(" for _, word, after in words(query, DIALECT))


def find_table(client: ODPS, written: str) -> Any:
    """Return the SDK's table, or None if it does not exist."""
    parts = name_parts(written)
    if len(parts) > 3 or not all(re.fullmatch(r"\w+", part) for part in parts):
        raise ProbeError(f"{written} is not the name of a MaxCompute table")
    table = client.get_table(".".join(parts))
    try:
        table.reload()
    except errors.NoSuchObject as error:
        # The SDK's `exist_table` would also report a missing project, or a proxy's 404, as a missing table.
        if not (isinstance(error, errors.NoSuchTable) or "table not found" in error_message(error).lower()):
            raise
        return None
    return table


def _load_version(partition: Any) -> tuple[object, ...]:
    """Load the partition, and return values that change whenever its data changes."""
    partition.reload()
    return str(partition.partition_spec), partition.last_data_modified_time, partition.size


def open_prober(settings: MaxComputeSettings, root: Path, seconds: float) -> MaxComputeProber:
    return MaxComputeProber(open_client(settings, seconds), seconds)
