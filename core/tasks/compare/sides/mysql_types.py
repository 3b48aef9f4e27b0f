"""How each type of MySQL and MariaDB reaches the workbench."""

import re
from dataclasses import replace

from dawnline.core.tasks.compare.columns import Column, Kind
from dawnline.core.tasks.compare.macros import ZERO_DATE

_TYPES = (
    (r"bigint.*unsigned.*|bit.*", "UBIGINT"),
    (r"(tiny|small|medium|big)?int.*|year.*", "BIGINT"),
    (r"float.*", "FLOAT"),
    (r"double.*", "DOUBLE"),
    (r"date", "DATE"),
    (r"datetime.*", "TIMESTAMP"),
    (r"timestamp.*", "TIMESTAMPTZ"),
    (r"time.*", "INTERVAL"),  # it may be negative, or longer than a day
    (r"uuid", "UUID"),
    (r"json", "JSON"),
    (r"(var)?binary.*|\w*blob|geom\w*|(multi)?(point|linestring|polygon)|vector.*", "BLOB"),
)
# Every character of these has its own character in Unicode.
_LOSSLESS_CHARSETS = ("utf8mb4", "utf8mb3", "utf8", "latin1", "binary", "")
UNKNOWN_CHARACTER = re.compile("[?\ufffd]")  # The server writes one of these for a character that has none.


def column_of(name: str, declared: str, charset: str = "") -> Column:
    if found := re.match(r"decimal(?:\((\d+),(\d+)\))?", declared):
        if found[1] and int(found[1]) <= 38:
            return Column.carried_as(name, f"DECIMAL({found[1]},{found[2]})", declared)
        return Column.numeral(name, declared)
    type = next((type for pattern, type in _TYPES if re.fullmatch(pattern, declared)), "VARCHAR")
    column = Column.carried_as(name, type, declared)
    return column if charset in _LOSSLESS_CHARSETS else replace(column, charset=charset)


def carriage(sql: str, column: Column, cell: str, other: Column | None) -> tuple[str, str]:
    """Return SQL for a value's text in a line of CSV, and for what the workbench makes of that.

    `other` is the column that it is compared with.
    """
    read = f"{cell}::{column.type}"
    if column.kind is Kind.FLOATING:  # a FLOAT is otherwise written with six digits
        return f"concat({sql} + 0e0)", f"{cell}::double::{column.type}"
    if column.kind in (Kind.EXACT, Kind.NUMERAL):  # without any ZEROFILL
        return f"concat({sql} + 0)", read
    if column.has_zone:  # whatever the session's zone is, which `where` still follows
        instant = f"make_timestamptz(({cell}::decimal(20, 6) * 1000000)::bigint)"
        return f"concat(unix_timestamp({sql}))", f"if({cell}::double = 0, {ZERO_DATE}, {instant})"
    if column.kind is Kind.MOMENT:
        return f"concat({sql})", moment_from(cell, column.type)
    if column.kind is Kind.BINARY:
        return f"concat('x', hex({sql}))", f"unhex(substr({cell}, 2))"
    return f"""concat('"', replace({unicode_text(sql, column, other)}, '"', '""'), '"')""", read


def moment_from(text: str, type: str) -> str:
    """Return the workbench's SQL that reads a date or a timestamp, which may be incomplete."""
    return f"coalesce(try_cast({text} as {type}), dl_incomplete_date({text})::{type})"


def unicode_text(sql: str, column: Column, other: Column | None) -> str:
    """Return SQL for a text in Unicode. If the conversion loses something, the text's bytes follow it.

    Some character sets have two codes for one character. Those differ only within that character set.
    """
    text = f"convert({sql} using utf8mb4)"
    if not column.charset:
        return text
    is_lossy = f"cast(convert({text} using {column.charset}) as binary) <> cast({sql} as binary)"
    if other is None or other.charset != column.charset:
        as_bytes = f"cast({text} as binary)"
        is_lossy = f"(locate(x'3F', {as_bytes}) or locate(x'EFBFBD', {as_bytes})) and {is_lossy}"
    return f"if({is_lossy}, concat({text}, ' \ufffd{column.charset} bytes ', hex({sql})), {text})"
