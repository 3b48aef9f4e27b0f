"""Says how each MaxCompute type is transferred to the scratch database.

The tunnel sends Arrow's buffers without their schema, so the SDK builds one. With that schema, DECIMAL(p,0)
would get 18 places, instants would shift into this machine's zone, and a TIMESTAMP would overflow after 2262.
So decimals are sent as text, and timestamps are read as the plain numbers that the tunnel sends.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow
from odps import types
from pyarrow import compute

from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, quoted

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


def column_of(name: str, type: Any) -> TableColumn:
    declared = str(type).upper()
    if duckdb_type := _CONVERTED.get(_base(type)) or _duckdb_type(type):
        return TableColumn.of_type(name, duckdb_type, declared)
    if isinstance(type, types.Decimal):
        if type.precision and type.precision <= _MOST_DIGITS:
            return TableColumn.of_type(name, f"DECIMAL({type.precision},0)", declared)
        return TableColumn.numeral(name, declared)
    return TableColumn(name, declared, ColumnKind.UNREADABLE, "VARCHAR")


def in_microseconds(column: TableColumn) -> TableColumn:
    return replace(column, type=column.type.removesuffix("_NS"))


def hints_for(columns: Iterable[TableColumn]) -> dict[str, str]:
    """Return the settings without which a first-edition project refuses newer types.

    They change the meaning of SQL, so each is given only if a column needs it.
    """
    declared = {column.declared for column in columns}
    needed = {
        "odps.sql.type.system.odps2": not declared.issubset(_FIRST_EDITION),
        "odps.sql.decimal.odps2": any("DECIMAL(" in each for each in declared),
    }
    return {name: "true" for name, is_needed in needed.items() if is_needed}


def is_sent_as_text(column: TableColumn) -> bool:
    return column.kind is ColumnKind.JSON or column.declared.startswith("DECIMAL")


def send_sql(sql: str, column: TableColumn) -> str:
    """Return SQL for what the server sends."""
    if column.kind is ColumnKind.JSON:
        return f"json_format({sql})"
    return f"cast({sql} as string)" if is_sent_as_text(column) else sql


def read_sql(cell: str, column: TableColumn) -> str:
    """Return SQL with which the scratch database reads what was sent."""
    if column.kind is ColumnKind.NUMERAL:
        return f"dl_numeral({cell})"
    return f"rtrim({cell}, ' ')" if column.declared.startswith("CHAR") else cell


def laid_out_as(type: Any) -> Any:
    """Return a type that has the same buffers, and that the SDK does not convert."""
    return _LAYOUTS.get(_base(type), type)


def checked_array(array: Any, column: TableColumn) -> Any:
    """Check a downloaded Arrow array, and turn its raw numbers into timestamps where the column has those."""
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


def _duckdb_type(type: Any) -> str | None:
    """Return DuckDB's type, if the SDK reads this type correctly wherever it is nested."""
    if isinstance(type, types.Decimal):
        return (
            f"DECIMAL({type.precision},{type.scale})"
            if type.scale and type.precision <= _MOST_DIGITS
            else None
        )
    if isinstance(type, types.Array):
        item = _duckdb_type(type.value_type)
        return f"{item}[]" if item else None
    if isinstance(type, types.Map):
        key, value = _duckdb_type(type.key_type), _duckdb_type(type.value_type)
        return f"MAP({key}, {value})" if key and value else None
    if isinstance(type, types.Struct):
        fields = {name: _duckdb_type(each) for name, each in type.field_types.items()}
        listed = ", ".join(f"{quoted(name)} {each}" for name, each in fields.items())
        return f"STRUCT({listed})" if all(fields.values()) else None
    return _PLAIN.get(_base(type))
