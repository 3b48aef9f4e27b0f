"""Reads the pages of a result, which the server sends column by column."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from impala._thrift_gen.TCLIService.ttypes import TTypeId

from dawnline.core.connectors.shared.warehouses.session import ColumnTypes

# Each column of a page fills one of these fields. The values are Arrow's names for the types.
_FIELDS = {
    "boolVal": "bool",
    "byteVal": "int8",
    "i16Val": "int16",
    "i32Val": "int32",
    "i64Val": "int64",
    "doubleVal": "double",
    "stringVal": "string",
    "binaryVal": "binary",
}


def column_types(schema: Any) -> ColumnTypes:
    """Return each column's name and type. The protocol does not say what a nested type holds."""
    columns = []
    for column in schema.columns:
        entry = column.typeDesc.types[0].primitiveEntry
        name = TTypeId._VALUES_TO_NAMES.get(entry.type, "unknown").removesuffix("_TYPE").lower()
        if name == "decimal" and entry.typeQualifiers:
            qualifiers = entry.typeQualifiers.qualifiers
            name += f"({qualifiers['precision'].i32Value},{qualifiers['scale'].i32Value})"
        columns.append((column.columnName, name))
    return columns


def row_count(page: Any) -> int:
    return len(_content(page.columns[0])[1].values) if page and page.columns else 0


def as_rows(page: Any, types: ColumnTypes, limit: int) -> list[Sequence[object]]:
    """Return the page's first rows. Dates, times and nested values stay in the server's own text."""
    columns = []
    for column, (_, type_name) in zip(page.columns, types, strict=True):
        field, content = _content(column)
        nulls = _null_bits(content)
        cells: list[object] = []
        for n, value in enumerate(content.values[:limit]):
            if nulls[n // 8] >> (n % 8) & 1:
                cells.append(None)
            elif field == "stringVal":
                text = value.decode(errors="replace")
                cells.append(Decimal(text) if type_name.startswith("decimal") else text)
            else:
                cells.append(value)
        columns.append(cells)
    return list(zip(*columns, strict=True))


def as_arrow(page: Any) -> Any:
    import pyarrow  # It starts threads, so a warm process must not import it with the session.

    arrays = []
    for column in page.columns:
        field, content = _content(column)
        nulls = pyarrow.py_buffer(_null_bits(content))
        mask = pyarrow.Array.from_buffers(pyarrow.bool_(), len(content.values), [None, nulls])
        arrays.append(pyarrow.array(content.values, pyarrow.type_for_alias(_FIELDS[field]), mask=mask))
    return pyarrow.table(arrays, [f"c{n}" for n in range(len(arrays))])


def _content(column: Any) -> tuple[str, Any]:
    return next((field, content) for field in _FIELDS if (content := getattr(column, field)) is not None)


def _null_bits(content: Any) -> bytes:
    """Return one bit for each value. The server leaves out the zero bytes at the end."""
    return bytes(content.nulls).ljust((len(content.values) + 7) // 8, b"\0")
