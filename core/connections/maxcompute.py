"""MaxCompute projects."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from odps import ODPS, errors
from odps.types import PartitionSpec

from dawnline.core.connections.database import DatabaseError
from dawnline.core.connections.files import digest
from dawnline.core.connections.maxcompute_session import (
    FAILURES,
    SETTING,
    MaxComputeSession,
    open_client,
    told,
)
from dawnline.core.connections.partitions import no_table, sight_of_partitions, wanted_values
from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.connections.query_probes import only_query, sight_of_result, time_limit
from dawnline.core.connections.statements import Syntax, split, words
from dawnline.core.connections.table_names import name_parts
from dawnline.core.project.sql_text import MAXCOMPUTE_QUOTED

SYNTAX = Syntax(quoted=MAXCOMPUTE_QUOTED, hive_commands=True)
REQUEST_SECONDS = 120

_WRITES = ("insert", "update", "delete", "merge")
_SPEC_SIGNS = re.compile(r"""[,=<>'"\\]|\A\s*\Z""")  # the SDK writes a partition as k='v',... with no escapes


class MaxComputeProber:
    def __init__(self, client: ODPS, seconds: float) -> None:
        self._client, self._seconds = client, seconds

    def look(self, target: Target) -> Sight:
        try:
            return self._look_at_partitions(target) if target.sql is None else self._ask(target.sql)
        except (*FAILURES, DatabaseError) as error:
            raise ProbeError(told(error)) from error

    def test(self) -> str:
        try:
            self._client.get_project().reload()
        except FAILURES as error:
            raise ProbeError(told(error)) from error
        return f"the MaxCompute project {self._client.project}"

    def close(self) -> None:
        self._client.rest.session.close()

    def _ask(self, sql: str) -> Sight:
        statements = split(sql, SYNTAX)
        query = only_query([each for each in statements if not SETTING.fullmatch(each.text)])
        if writes(query):
            raise ProbeError("a check only reads, and this statement writes")
        session = MaxComputeSession(self._client)
        for each in statements:
            if SETTING.fullmatch(each.text):
                session.run(each.text, keep=0)
        with time_limit(session, self._seconds, self._seconds):
            return sight_of_result(session.run(query, keep=1))

    def _look_at_partitions(self, target: Target) -> Sight:
        if (table := find_table(self._client, target.table or "")) is None:
            return no_table(target)
        keys = {column.name: str(column.type) for column in table.table_schema.partitions or ()}
        wanted = wanted_values(target, keys)
        if odd := [value for value in wanted.values() if _SPEC_SIGNS.search(value)]:
            raise ProbeError(f"{odd[0]!r} cannot be the value of a MaxCompute partition")
        is_whole = len(wanted) == len(keys)
        try:
            spec = PartitionSpec(wanted)
            found = [table.get_partition(spec)] if is_whole else list(table.iterate_partitions(spec or None))
            marks = [_mark(each) for each in found] if is_whole or target.watch else []
        except errors.NoSuchObject as error:
            if not (isinstance(error, errors.NoSuchPartition) or "partition" in told(error).lower()):
                raise
            found, marks = [], []
        return sight_of_partitions(len(found), is_whole, fingerprint=digest(marks) if target.watch else None)


def writes(query: str) -> bool:
    """There is no read-only session, and a write too can begin with WITH or FROM."""
    return any(word in _WRITES and after != "(" for _, word, after in words(query, SYNTAX))


def find_table(client: ODPS, written: str) -> Any:
    """None if it does not exist."""
    parts = name_parts(written)
    if len(parts) > 3 or not all(re.fullmatch(r"\w+", part) for part in parts):
        raise ProbeError(f"{written} is not the name of a MaxCompute table")
    table = client.get_table(".".join(parts))
    try:
        table.reload()
    except errors.NoSuchObject as error:
        # The SDK's `exist_table` also takes a missing project, or a proxy's 404, for a missing table.
        if not (isinstance(error, errors.NoSuchTable) or "table not found" in told(error).lower()):
            raise
        return None
    return table


def _mark(partition: Any) -> tuple[object, ...]:
    partition.reload()
    return str(partition.partition_spec), partition.last_data_modified_time, partition.size


def connect(settings: Mapping[str, str], root: Path) -> MaxComputeSession:
    return MaxComputeSession(open_client(settings, REQUEST_SECONDS))


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> MaxComputeProber:
    return MaxComputeProber(open_client(settings, seconds), seconds)
