"""Turns the rows of a SQL task's last query into its results, for `sql: {result: true}`."""

import json
import re
from decimal import Decimal

from dawnline.core.common.limits import RESULT_BYTES, RESULT_VALUES
from dawnline.core.interfaces.session import StatementResult
from dawnline.core.tasks.result_file import RESULT_NAME, TOO_LARGE, TOO_MANY_VALUES, BadResultError

ROWS_NEEDED = RESULT_VALUES + 1  # One more row than the limit shows that the limit is exceeded.
_NOT_IN_A_LINE = re.compile("[\r\n\0]")


def results_of(query: StatementResult) -> dict[str, list[str]]:
    """Return the values of each column, in the order of the rows. NULL is not a value."""
    if len(query.rows) * len(query.columns) > RESULT_VALUES:
        raise BadResultError(TOO_MANY_VALUES)
    results: dict[str, list[str]] = {}
    size = 0
    for position, name in enumerate(query.columns):
        if not RESULT_NAME.fullmatch(name):
            raise BadResultError(f"the column {name!r} cannot name a result; give it a name with `as`")
        if name in results:
            raise BadResultError(f"two columns have the name {name!r}; rename one with `as`")
        results[name] = []
        for row in query.rows:
            cell = row[position]
            if cell is None:
                continue
            text = _text_of(cell == "t" if position in query.boolean_columns else cell, name)
            size += len(f"{name}={text}\n".encode(errors="replace"))
            if size > RESULT_BYTES:
                raise BadResultError(TOO_LARGE)
            results[name].append(text)
    return results


def _text_of(cell: object, column: str) -> str:
    if isinstance(cell, bytes):
        try:
            text = cell.decode()
        except UnicodeDecodeError:
            raise BadResultError(f"the column {column!r} is not UTF-8 text; convert it, as to hex") from None
    elif isinstance(cell, Decimal):
        text = f"{cell:f}"  # without an exponent
    elif isinstance(cell, bool | list | tuple | dict):
        text = json.dumps(cell, ensure_ascii=False, default=str)
    else:
        text = str(cell)
    if _NOT_IN_A_LINE.search(text):
        raise BadResultError(f"the column {column!r} has a line break or a NUL, but a result is one line")
    return text
