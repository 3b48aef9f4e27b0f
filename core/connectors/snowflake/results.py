"""Reads the result of a statement that has ended: its column names, its types and its rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata, SnowflakeCursor

from dawnline.core.connectors.shared.warehouses.session import QueryOutput, StatementRequest

_BATCH_ROWS = 20_000
_CHANGES_ROWS = ("insert", "update", "delete", "merge")
_ALWAYS_QUERIES = ("select", "with", "(", "call")


def output_of(cursor: SnowflakeCursor, request: StatementRequest, first_word: str) -> QueryOutput:
    """Return the output. Snowflake gives every statement a row, but only that of a query is passed on."""
    names = [column.name for column in cursor.description]
    # After `insert ... ->> select ...`, the result is that of the query.
    if first_word in _CHANGES_ROWS and all(name.startswith("number of ") for name in names):
        counts: Any = cursor.fetchone()  # The count of "multi-joined" rows repeats rows of another count.
        changed = sum(count for name, count in zip(names, counts, strict=True) if "multi-joined" not in name)
        return QueryOutput(changed=changed)
    if names == ["status"] and first_word not in _ALWAYS_QUERIES:
        return QueryOutput()
    if request.keep is None:
        return QueryOutput(tuple(names), iter(lambda: cursor.fetchmany(_BATCH_ROWS), []))
    columns = tuple(_as_written(name, request.text) for name in names)
    return QueryOutput(columns, [list(_first_rows(cursor, request.keep))])


def type_name(column: ResultMetadata) -> str:
    """Return a column's type as SQL spells it."""
    name = FIELD_ID_TO_NAME[column.type_code]
    if name == "FIXED":
        return "DECFLOAT" if column.scale is None else f"NUMBER({column.precision},{column.scale})"
    if name.startswith("TIME"):
        return f"{name}({column.scale})"
    return {"REAL": "FLOAT", "TEXT": "VARCHAR"}.get(name, name)


def _as_written(name: str, statement: str) -> str:
    """Return a column's name as the statement spells it, or in lower case if the statement lacks it.

    The names of results are case-sensitive. So `select max(id) as last_id` must not give LAST_ID.
    """
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        return name
    aliases = re.findall(rf'\bas\s+"?({name})\b', statement, re.IGNORECASE)
    first_use = re.search(rf"\b{name}\b", statement, re.IGNORECASE)
    if aliases:
        return str(aliases[-1])
    return first_use[0] if first_use else name.lower()


def _first_rows(cursor: SnowflakeCursor, limit: int) -> Iterator[list[Any]]:
    """Yield at most `limit` rows. The chunks that follow them are never downloaded."""
    rows: Iterator[Any] = chain.from_iterable(cursor.get_result_batches() or ())
    for row in islice(rows, limit):
        if isinstance(row, Exception):  # The driver yields an error in place of a row that it cannot convert.
            raise row
        yield [bytes(value) if isinstance(value, bytearray) else value for value in row]
