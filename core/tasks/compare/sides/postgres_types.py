"""How each PostgreSQL type reaches the workbench."""

from dataclasses import replace

from dawnline.core.tasks.compare.columns import Column, Kind, Spelling
from dawnline.core.tasks.compare.readings import Reading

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
_SENT_AS = {ours: theirs for theirs, ours in _TYPES.items()} | {"UUID": "text", "VARCHAR": "text"}
_SPELLINGS = {"bpchar": Spelling.PADDED, "inet": Spelling.ADDRESS}
# The driver overflows on other values of these types, so those travel as text in a second cell.
_FITS_DRIVER = {
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMPTZ"), "({0} > '-infinity' and {0} < '294000-01-01')"),
    "INTERVAL": "(abs(date_part('hour', {0})) < 2000000)",
}


def column_of(name: str, declared: str, base: str) -> Column:
    """Return a column. `base` is its type's name in pg_type, or that of a domain's base type.

    For a composite type it is `record`, and for an array it is the items' name with `[]`.
    A type that is not listed here is compared as its text.
    """
    if base in ("numeric", "money"):
        return Column.numeral(name, declared)
    if base.endswith("[]"):
        item_type = _TYPES.get(base.removesuffix("[]"), "VARCHAR")
        return replace(Column.carried_as(name, "JSON", declared), item_type=item_type)
    column = Column.carried_as(name, _TYPES.get(base, "VARCHAR"), declared)
    return replace(column, spelling=_SPELLINGS.get(base, Spelling.PLAIN))


def carriage(sql: str, column: Column, position: int) -> tuple[list[str], str]:
    """Return SQL for the cells that the server sends, and for the value that the workbench makes of them.

    `position` is the number of the first of those cells.
    """
    cell = f"c{position}"
    if column.spelling is Spelling.EXPORTED:  # concat() writes a value as COPY does, and a cast may not.
        return [f"case when num_nulls({sql}) = 0 then concat({sql}) end"], cell
    if column.spelling is Spelling.WITH_BOUNDS:
        bounded = f"json_build_object('bounds', array_dims({sql}), 'items', {sql})"
        has_bounds = f"array_dims({sql}) !~ '^(\\[1:\\d+\\])+$'"
        return [f"(case when {has_bounds} then {bounded} else to_json({sql}) end)::text"], cell
    if column.kind is Kind.JSON:
        return [f"to_json({sql})::text"], cell
    if column.kind is Kind.NUMERAL:
        return [f"{sql}::numeric::text"], cell
    sent = f"{sql}::{_SENT_AS[column.type]}"
    if column.type not in _FITS_DRIVER:
        return [sent], cell
    fits = _FITS_DRIVER[column.type].format(sent)
    cells = [f"case when {fits} then {sent} end", f"case when not {fits} then {sent}::text end"]
    return cells, f"coalesce({cell}, {from_text(f'c{position + 1}', column)})"


def from_text(sql: str, column: Column) -> str:
    """Return the workbench's SQL that reads a value from the text that PostgreSQL writes for it."""
    return Reading(sql, replace(column, kind=Kind.UNTYPED, type="VARCHAR"), "server").as_type_of(column)


def literal_of(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
