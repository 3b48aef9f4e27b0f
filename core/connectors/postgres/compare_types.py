"""Says how each PostgreSQL type is transferred to the scratch database, where DuckDB compares the data."""

from dataclasses import replace

from dawnline.core.connectors.postgres.dialect import DIALECT
from dawnline.core.sql.parameters import string_literal
from dawnline.core.tasks.compare.columns import ColumnKind, Spelling, TableColumn
from dawnline.core.tasks.compare.conversions import Conversion

# This maps the names in pg_type to DuckDB's types.
_TYPES = {
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "bool": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "time": "TIME",
    "interval": "INTERVAL",
    "uuid": "UUID",
    "bytea": "BLOB",
    "json": "JSON",
    "jsonb": "JSON",
    "record": "JSON",
}
# This maps DuckDB's types to the types that the server casts values to before it sends them.
_POSTGRES_TYPES = {duckdb_type: postgres_type for postgres_type, duckdb_type in _TYPES.items()} | {
    "UUID": "text",
    "VARCHAR": "text",
}
# The text of these types needs special care: `bpchar` is CHAR(n), which is padded with spaces,
# and `inet` is an IP address, which may end in a mask such as /32.
_SPELLINGS = {"bpchar": Spelling.PADDED, "inet": Spelling.ADDRESS}
# For each type, this SQL tests whether the driver can read the value {0} without an overflow.
# A value that fails the test is sent as text, in a second cell.
_FITS_DRIVER = {
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMPTZ"), "({0} > '-infinity' and {0} < '294000-01-01')"),
    "INTERVAL": "(abs(date_part('hour', {0})) < 2000000)",
}


def column_of(name: str, declared: str, base: str) -> TableColumn:
    """Return a column. `base` is its type's name in pg_type, or that of a domain's base type.

    `base` is `record` for a composite type, and a name like `int4[]` for an array.
    A type that this module does not know is compared as text.
    """
    if base in ("numeric", "money"):
        # These can have more digits than DuckDB's DECIMAL. A numeral is an exact number that is kept as text.
        return TableColumn.numeral(name, declared)
    if base.endswith("[]"):
        item_type = _TYPES.get(base.removesuffix("[]"), "VARCHAR")
        return replace(TableColumn.of_type(name, "JSON", declared), item_type=item_type)
    column = TableColumn.of_type(name, _TYPES.get(base, "VARCHAR"), declared)
    return replace(column, spelling=_SPELLINGS.get(base, Spelling.PLAIN))


def transfer_sql(sql: str, column: TableColumn, position: int) -> tuple[list[str], str]:
    """Return SQL for the cells that the server sends, and SQL that reads them in the scratch database.

    A value needs one or two cells. They are named c0, c1 and so on, and `position` numbers the first one.
    """
    cell = f"c{position}"
    if column.spelling is Spelling.EXPORTED:  # concat() writes a value as COPY does, and a cast may not.
        return [f"case when num_nulls({sql}) = 0 then concat({sql}) end"], cell
    if column.spelling is Spelling.WITH_BOUNDS:
        with_bounds = f"json_build_object('bounds', array_dims({sql}), 'items', {sql})"
        # array_dims gives a text like [1:3][1:2]. The bounds are sent only if one does not begin at 1.
        has_custom_bounds = f"array_dims({sql}) !~ '^(\\[1:\\d+\\])+$'"
        return [f"(case when {has_custom_bounds} then {with_bounds} else to_json({sql}) end)::text"], cell
    if column.kind is ColumnKind.JSON:
        return [f"to_json({sql})::text"], cell
    if column.kind is ColumnKind.NUMERAL:  # Text keeps every digit. The first cast drops a currency sign.
        return [f"{sql}::numeric::text"], cell
    sent = f"{sql}::{_POSTGRES_TYPES[column.type]}"
    if column.type not in _FITS_DRIVER:
        return [sent], cell
    fits = _FITS_DRIVER[column.type].format(sent)
    cells = [f"case when {fits} then {sent} end", f"case when not {fits} then {sent}::text end"]
    return cells, f"coalesce({cell}, {from_text(f'c{position + 1}', column)})"


def from_text(sql: str, column: TableColumn) -> str:
    """Return DuckDB SQL that reads a value from the text that PostgreSQL writes for it."""
    # Treat the text like a cell of a CSV, which has no type of its own, and convert it to the column's type.
    text_column = replace(column, kind=ColumnKind.UNTYPED, type="VARCHAR")
    return Conversion(sql, text_column, "server").as_type_of(column)


def literal_of(text: str) -> str:
    return string_literal(text, DIALECT)
