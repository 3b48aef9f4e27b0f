"""What checks on partitions have in common: which ones are meant, and how their values compare."""

import re
from collections.abc import Mapping
from datetime import date, datetime

from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.connections.table_names import column_named
from dawnline.core.wording import count

NUMBER_TYPE = re.compile(r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b|numeric|decimal|double|float|real")
NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_DAY = re.compile(r"([0-9]{4})[-/]?([0-9]{2})[-/]?([0-9]{2})")


def no_table(target: Target) -> Sight:
    return Sight(False, f"the table {target.table} does not exist")


def unfit(column: str, holds: str, value: str) -> ProbeError:
    return ProbeError(f"the column {column} holds {holds}, and {value!r} is not one")


def day_of(value: str) -> date | None:
    try:
        return date(*map(int, found.groups())) if (found := _DAY.fullmatch(value)) else None
    except ValueError:
        return None


def moment_of(value: str) -> datetime | None:
    try:
        return datetime.fromisoformat(f"{value[:8]}T{value[8:]}" if value[8:].isdigit() else value)
    except ValueError:
        return None


def wanted_values(target: Target, keys: Mapping[str, str]) -> dict[str, str]:
    """The target's values as a catalog writes them. `keys` are a table's partition keys, with their types."""
    if not keys:
        raise ProbeError(f"the table {target.table} has no partitions")
    given = {column_named(key, keys, "partition key"): value for key, value in target.partition.items()}
    return {key: _as_stored(key, kind.lower(), given[key]) for key, kind in keys.items() if key in given}


def sight_of_partitions(number: int, is_whole: bool, more: str = "", fingerprint: str | None = None) -> Sight:
    """`is_whole`: the target gives every key, and so names one partition."""
    if not number:
        return Sight(False, "no such partition")
    found = "the partition exists" if is_whole else count(number, "partition")
    return Sight(True, found + more, fingerprint)


def _as_stored(key: str, kind: str, value: str) -> str:
    day = day_of(value)
    if NUMBER_TYPE.match(kind) and "int" in kind:
        if re.fullmatch(r"[-+]?[0-9]+", value):
            return str(int(value))
        if not day:
            raise unfit(key, "whole numbers", value)
        return f"{day:%Y%m%d}"
    if re.match(r"date\b", kind):
        if not day:
            raise unfit(key, "dates", value)
        return str(day)
    return value
