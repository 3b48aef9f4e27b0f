"""How each MaxCompute type reaches the workbench.

The tunnel sends Arrow's buffers without their schema, which the SDK makes up. Left to itself it would give
DECIMAL(p,0) 18 places, shift instants into this machine's zone, and wrap a TIMESTAMP round after 2262.
So decimals travel as text, and moments as the plain numbers that they are sent as.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow
from odps import types
from pyarrow import compute

from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, quoted

_PLAIN = {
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
_CONVERTED = {
    "char": "VARCHAR",
    "json": "JSON",
    "datetime": "TIMESTAMPTZ",
    "timestamp": "TIMESTAMPTZ_NS",
    "timestamp_ntz": "TIMESTAMP_NS",
}
_SECONDS_AND_NANOS = "struct<sec:bigint,nano:int>"
_LAYOUTS = {"datetime": "bigint", "timestamp": _SECONDS_AND_NANOS, "timestamp_ntz": _SECONDS_AND_NANOS}
_FIRST_EDITION = ("BIGINT", "DOUBLE", "BOOLEAN", "STRING", "DATETIME", "DECIMAL")
_MOST_DIGITS = 38


def column_of(name: str, type: Any) -> Column:
    declared = str(type).upper()
    if carried := _CONVERTED.get(_base(type)) or _carried(type):
        return Column.carried_as(name, carried, declared)
    if isinstance(type, types.Decimal):
        if type.precision and type.precision <= _MOST_DIGITS:
            return Column.carried_as(name, f"DECIMAL({type.precision},0)", declared)
        return Column.numeral(name, declared)
    return Column(name, declared, Kind.UNREADABLE, "VARCHAR")


def in_microseconds(column: Column) -> Column:
    return replace(column, type=column.type.removesuffix("_NS"))


def hints_for(columns: Iterable[Column]) -> dict[str, str]:
    """Without them a first-edition project refuses newer types. They change SQL, so only if needed."""
    declared = {column.declared for column in columns}
    needed = {
        "odps.sql.type.system.odps2": not declared.issubset(_FIRST_EDITION),
        "odps.sql.decimal.odps2": any("DECIMAL(" in each for each in declared),
    }
    return {name: "true" for name, is_needed in needed.items() if is_needed}


def is_sent_as_text(column: Column) -> bool:
    return column.kind is Kind.JSON or column.declared.startswith("DECIMAL")


def sent(sql: str, column: Column) -> str:
    """SQL for what the server sends."""
    if column.kind is Kind.JSON:
        return f"json_format({sql})"
    return f"cast({sql} as string)" if is_sent_as_text(column) else sql


def read(cell: str, column: Column) -> str:
    """SQL for what the workbench makes of it."""
    if column.kind is Kind.NUMERAL:
        return f"dl_numeral({cell})"
    return f"rtrim({cell}, ' ')" if column.declared.startswith("CHAR") else cell


def laid_out_as(type: Any) -> Any:
    """A type with the same buffers, which the SDK leaves alone."""
    return _LAYOUTS.get(_base(type), type)


def arrived(array: Any, column: Column) -> Any:
    try:
        array.validate(full=True)  # a STRING may hold any bytes
    except pyarrow.ArrowInvalid as error:
        raise CompareError(
            f"the column {column.name} cannot be read as {column.declared}: {error}"
        ) from error
    if column.kind is not Kind.MOMENT or column.type == "DATE":
        return array
    zone = "UTC" if column.has_zone else None
    if not pyarrow.types.is_struct(array.type):
        return array.cast(pyarrow.timestamp("ms", zone))
    seconds, nanos = array.flatten()
    unit, in_second = ("ns", 10**9) if column.type.endswith("_NS") else ("us", 10**6)
    try:
        part = nanos.cast("int64").cast(pyarrow.duration("ns")).cast(pyarrow.duration(unit)).cast("int64")
        return compute.add_checked(compute.multiply_checked(seconds, in_second), part).cast(
            pyarrow.timestamp(unit, zone)
        )
    except pyarrow.ArrowInvalid as error:
        raise CompareError(
            f"the column {column.name} has both nanoseconds and years outside 1678 to 2261, which cannot be "
            "compared together: exclude it, or cast it in a view"
        ) from error


def _base(type: Any) -> str:
    return str(type.name).partition("(")[0].lower()


def _carried(type: Any) -> str | None:
    """DuckDB's type, if the SDK reads this one rightly wherever it is nested."""
    if isinstance(type, types.Decimal):
        return (
            f"DECIMAL({type.precision},{type.scale})"
            if type.scale and type.precision <= _MOST_DIGITS
            else None
        )
    if isinstance(type, types.Array):
        return (item := _carried(type.value_type)) and f"{item}[]"
    if isinstance(type, types.Map):
        key, value = _carried(type.key_type), _carried(type.value_type)
        return key and value and f"MAP({key}, {value})"
    if isinstance(type, types.Struct):
        fields = {name: _carried(each) for name, each in type.field_types.items()}
        listed = ", ".join(f"{quoted(name)} {each}" for name, each in fields.items())
        return f"STRUCT({listed})" if all(fields.values()) else None
    return _PLAIN.get(_base(type))
