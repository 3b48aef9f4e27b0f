"""Converts the values in a partition check to their columns' types, and builds the check's result."""

import re
from collections.abc import Mapping
from datetime import date, datetime

from dawnline.core.common.wording import count
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.sql.table_names import column_named

# This matches the start of a numeric type's name, such as bigint, int4 or decimal(10,2).
NUMBER_TYPE = re.compile(
    r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b|(big)?numeric|number|decimal|double|float|real"
)
NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_DAY = re.compile(r"([0-9]{4})[-/]?([0-9]{2})[-/]?([0-9]{2})")


def result_for_missing_table(target: ProbeTarget) -> ProbeResult:
    return ProbeResult(False, f"the table {target.table} does not exist")


def wrong_type_error(column: str, expected: str, value: str) -> ProbeError:
    return ProbeError(f"the column {column} holds {expected}, and {value!r} is not one")


def parse_day(value: str) -> date | None:
    """Parse 2025-03-10, 2025/03/10 or 20250310. Return None if the value is not a date."""
    found = _DAY.fullmatch(value)
    if not found:
        return None
    try:
        return date(*map(int, found.groups()))
    except ValueError:
        return None


def parse_timestamp(value: str) -> datetime | None:
    if value[8:].isdigit():  # The value is written like 20250310020000.
        value = f"{value[:8]}T{value[8:]}"
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        return None


def wanted_values(target: ProbeTarget, key_types: Mapping[str, str]) -> dict[str, str]:
    """Return the target's partition values in the form that the database stores them.

    `key_types` maps each partition key of the table to the name of its type.
    """
    if not key_types:
        raise ProbeError(f"the table {target.table} has no partitions")
    given = {column_named(key, key_types, "partition key"): value for key, value in target.partition.items()}
    return {key: _as_stored(key, key_types[key].lower(), given[key]) for key in key_types if key in given}


def result_for_partitions(
    matches: int, has_all_keys: bool, extra_detail: str = "", fingerprint: str | None = None
) -> ProbeResult:
    """Return the probe's result. With `has_all_keys`, the target names exactly one partition."""
    if not matches:
        return ProbeResult(False, "no such partition")
    detail = "the partition exists" if has_all_keys else count(matches, "partition")
    return ProbeResult(True, detail + extra_detail, fingerprint)


def _as_stored(key: str, key_type: str, value: str) -> str:
    """Convert a value for the key's type. For example, 2025-03-10 becomes 20250310 for an integer key."""
    day = parse_day(value)
    if NUMBER_TYPE.match(key_type) and "int" in key_type:
        if re.fullmatch(r"[-+]?[0-9]+", value):
            return str(int(value))
        if not day:
            raise wrong_type_error(key, "whole numbers", value)
        return f"{day:%Y%m%d}"
    if re.match(r"date\b", key_type):
        if not day:
            raise wrong_type_error(key, "dates", value)
        return str(day)
    return value
