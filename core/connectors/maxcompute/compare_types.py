"""Says how each MaxCompute type is transferred to the scratch database, where DuckDB compares the data.

Rows come from Tunnel, MaxCompute's download service. Tunnel sends Arrow data without a schema, so
MaxCompute's Python SDK (pyodps) builds one. That schema has three faults:

- DECIMAL(p,0) is read as if it had 18 decimal places.
- Timestamps are shifted into this machine's time zone.
- A TIMESTAMP after the year 2262 overflows.

So we ask for decimals as text, and read timestamps as the plain numbers that Tunnel sends.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow
from odps import types
from pyarrow import compute

from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, quoted

# These map MaxCompute's types to DuckDB's. The values of a plain type need no conversion.
_PLAIN_TYPES = {
    "tinyint": "TINYINT",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "string": "VARCHAR",
    "varchar": "VARCHAR",
    "binary": "BLOB",
    "date": "DATE",
}
# This module converts the values of these types. It cannot do so inside an array, a map or a struct.
_CONVERTED_TYPES = {
    "char": "VARCHAR",
    "json": "JSON",
    "datetime": "TIMESTAMPTZ",
    "timestamp": "TIMESTAMPTZ_NS",
    "timestamp_ntz": "TIMESTAMP_NS",
}
_SECONDS_AND_NANOS = "struct<sec:bigint,nano:int>"
# Tunnel sends a DATETIME as milliseconds since 1970, and a TIMESTAMP as seconds and nanoseconds.
_RAW_TIMESTAMP_TYPES = {
    "datetime": "bigint",
    "timestamp": _SECONDS_AND_NANOS,
    "timestamp_ntz": _SECONDS_AND_NANOS,
}
_VERSION_1_TYPES = ("BIGINT", "DOUBLE", "BOOLEAN", "STRING", "DATETIME", "DECIMAL")
_MAX_DECIMAL_DIGITS = 38  # the limit of DuckDB's DECIMAL


def column_of(name: str, type: Any) -> TableColumn:
    """Describe a column, given the SDK's object for its type."""
    declared = str(type).upper()
    if duckdb_type := _CONVERTED_TYPES.get(_base_name(type)) or _type_without_conversion(type):
        return TableColumn.of_type(name, duckdb_type, declared)
    if isinstance(type, types.Decimal):
        if type.precision and type.precision <= _MAX_DECIMAL_DIGITS:
            return TableColumn.of_type(name, f"DECIMAL({type.precision},0)", declared)
        return TableColumn.numeral(name, declared)
    return TableColumn(name, declared, ColumnKind.UNREADABLE, "VARCHAR")


def in_microseconds(column: TableColumn) -> TableColumn:
    """Return a timestamp column with microseconds in place of nanoseconds."""
    return replace(column, type=column.type.removesuffix("_NS"))


def hints_for(columns: Iterable[TableColumn]) -> dict[str, str]:
    """Return the query settings that these columns need.

    A MaxCompute project that uses version 1.0 of the data types refuses newer types without these settings.
    The settings also change the meaning of SQL, so each is given only if a column needs it.
    """
    declared = {column.declared for column in columns}
    needed = {
        "odps.sql.type.system.odps2": not declared.issubset(_VERSION_1_TYPES),
        "odps.sql.decimal.odps2": any("DECIMAL(" in each for each in declared),
    }
    return {name: "true" for name, is_needed in needed.items() if is_needed}


def is_sent_as_text(column: TableColumn) -> bool:
    return column.kind is ColumnKind.JSON or column.declared.startswith("DECIMAL")


def send_sql(sql: str, column: TableColumn) -> str:
    """Return the MaxCompute SQL that selects a value for download."""
    if column.kind is ColumnKind.JSON:
        return f"json_format({sql})"
    return f"cast({sql} as string)" if is_sent_as_text(column) else sql


def read_sql(cell: str, column: TableColumn) -> str:
    """Return the DuckDB SQL that reads a downloaded value from the column named `cell`."""
    if column.kind is ColumnKind.NUMERAL:
        return f"dl_numeral({cell})"
    return f"rtrim({cell}, ' ')" if column.declared.startswith("CHAR") else cell


def download_type(type: Any) -> Any:
    """Return the type for the download's schema. A timestamp is numbers there, so it is not converted."""
    return _RAW_TIMESTAMP_TYPES.get(_base_name(type), type)


def checked_array(array: Any, column: TableColumn) -> Any:
    """Validate a downloaded Arrow array. For a timestamp column, convert the raw numbers to timestamps."""
    try:
        array.validate(full=True)  # A STRING may hold any bytes.
    except pyarrow.ArrowInvalid as error:
        raise CompareError(
            f"the column {column.name} cannot be read as {column.declared}: {error}"
        ) from error
    if column.kind is not ColumnKind.DATETIME or column.type == "DATE":
        return array
    zone = "UTC" if column.has_zone else None
    if not pyarrow.types.is_struct(array.type):
        return array.cast(pyarrow.timestamp("ms", zone))
    seconds, nanos = array.flatten()
    unit, units_per_second = ("ns", 10**9) if column.type.endswith("_NS") else ("us", 10**6)
    try:
        # Change the unit by casting a duration, because that cast raises an error if it would drop digits.
        fraction = nanos.cast("int64").cast(pyarrow.duration("ns"))
        fraction_in_units = fraction.cast(pyarrow.duration(unit)).cast("int64")
        seconds_in_units = compute.multiply_checked(seconds, units_per_second)
        return compute.add_checked(seconds_in_units, fraction_in_units).cast(pyarrow.timestamp(unit, zone))
    except pyarrow.ArrowInvalid as error:
        raise CompareError(
            f"the column {column.name} has both nanoseconds and years outside 1678 to 2261, which cannot be "
            "compared together: exclude it, or cast it in a view"
        ) from error


def _base_name(type: Any) -> str:
    """Return a type's name without its length: VARCHAR(10) gives `varchar`."""
    return str(type.name).partition("(")[0].lower()


def _type_without_conversion(type: Any) -> str | None:
    """Return DuckDB's type for values that the SDK reads correctly by itself, or None for other values.

    An array, a map or a struct has such a type only if everything inside it has one.
    """
    if isinstance(type, types.Decimal):
        # The SDK treats a scale of 0 like a missing scale, and uses 18 for both.
        if not type.scale or type.precision > _MAX_DECIMAL_DIGITS:
            return None
        return f"DECIMAL({type.precision},{type.scale})"
    if isinstance(type, types.Array):
        item = _type_without_conversion(type.value_type)
        return f"{item}[]" if item else None
    if isinstance(type, types.Map):
        key = _type_without_conversion(type.key_type)
        value = _type_without_conversion(type.value_type)
        return f"MAP({key}, {value})" if key and value else None
    if isinstance(type, types.Struct):
        fields = {name: _type_without_conversion(each) for name, each in type.field_types.items()}
        listed = ", ".join(f"{quoted(name)} {each}" for name, each in fields.items())
        return f"STRUCT({listed})" if all(fields.values()) else None
    return _PLAIN_TYPES.get(_base_name(type))
