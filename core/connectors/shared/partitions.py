"""Holds what checks on partitions have in common: which ones are meant, and how values compare."""

import re
from collections.abc import Mapping
from datetime import date, datetime

from dawnline.core.common.wording import count
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.sql.table_names import column_named

NUMBER_TYPE = re.compile(r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b|numeric|decimal|double|float|real")
NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_DAY = re.compile(r"([0-9]{4})[-/]?([0-9]{2})[-/]?([0-9]{2})")


def result_for_missing_table(target: ProbeTarget) -> ProbeResult:
    return ProbeResult(False, f"the table {target.table} does not exist")


def wrong_type_error(column: str, holds: str, value: str) -> ProbeError:
    return ProbeError(f"the column {column} holds {holds}, and {value!r} is not one")


def parse_day(value: str) -> date | None:
    found = _DAY.fullmatch(value)
    if not found:
        return None
    try:
        return date(*map(int, found.groups()))
    except ValueError:
        return None


def parse_timestamp(value: str) -> datetime | None:
    if value[8:].isdigit():  # It is written like 20250310020000.
        value = f"{value[:8]}T{value[8:]}"
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        return None


def wanted_values(target: ProbeTarget, keys: Mapping[str, str]) -> dict[str, str]:
    """Return the target's values as a catalog writes them. `keys` maps each partition key to its type."""
    if not keys:
        raise ProbeError(f"the table {target.table} has no partitions")
    given = {column_named(key, keys, "partition key"): value for key, value in target.partition.items()}
    return {key: _as_stored(key, kind.lower(), given[key]) for key, kind in keys.items() if key in given}


def result_for_partitions(
    number: int, is_whole: bool, more: str = "", fingerprint: str | None = None
) -> ProbeResult:
    """Return the probe's result. With `is_whole`, the target gives every key and names one partition."""
    if not number:
        return ProbeResult(False, "no such partition")
    found = "the partition exists" if is_whole else count(number, "partition")
    return ProbeResult(True, found + more, fingerprint)


def _as_stored(key: str, kind: str, value: str) -> str:
    day = parse_day(value)
    if NUMBER_TYPE.match(kind) and "int" in kind:
        if re.fullmatch(r"[-+]?[0-9]+", value):
            return str(int(value))
        if not day:
            raise wrong_type_error(key, "whole numbers", value)
        return f"{day:%Y%m%d}"
    if re.match(r"date\b", kind):
        if not day:
            raise wrong_type_error(key, "dates", value)
        return str(day)
    return value
