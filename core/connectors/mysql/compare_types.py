"""Says how each MySQL and MariaDB type is transferred to the scratch database, where DuckDB compares data."""

import re
from dataclasses import replace

from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.macros import ZERO_DATE

# Each pair is a pattern for a MySQL type, and DuckDB's type for it. The first match wins.
_TYPES = (
    (r"bigint.*unsigned.*|bit.*", "UBIGINT"),
    (r"(tiny|small|medium|big)?int.*|year.*", "BIGINT"),
    (r"float.*", "FLOAT"),
    (r"double.*", "DOUBLE"),
    (r"date", "DATE"),
    (r"datetime.*", "TIMESTAMP"),
    (r"timestamp.*", "TIMESTAMPTZ"),
    (r"time.*", "INTERVAL"),  # MySQL's TIME may be negative, or longer than a day.
    (r"uuid", "UUID"),
    (r"json", "JSON"),
    (r"(var)?binary.*|\w*blob|geom\w*|(multi)?(point|linestring|polygon)|vector.*", "BLOB"),
)
# These character sets convert to Unicode without loss.
_LOSSLESS_CHARSETS = ("utf8mb4", "utf8mb3", "utf8", "latin1", "binary", "")
# The server writes `?` or U+FFFD in place of a character that it cannot convert to Unicode.
UNKNOWN_CHARACTER = re.compile("[?\ufffd]")


def column_of(name: str, declared: str, charset: str = "") -> TableColumn:
    """Describe a column. `declared` is its type as SHOW COLUMNS gives it, such as `decimal(10,2)`."""
    if found := re.match(r"decimal(?:\((\d+),(\d+)\))?", declared):
        if found[1] and int(found[1]) <= 38:  # DuckDB's DECIMAL has at most 38 digits.
            return TableColumn.of_type(name, f"DECIMAL({found[1]},{found[2]})", declared)
        return TableColumn.numeral(name, declared)
    type = next((type for pattern, type in _TYPES if re.fullmatch(pattern, declared)), "VARCHAR")
    column = TableColumn.of_type(name, type, declared)
    return column if charset in _LOSSLESS_CHARSETS else replace(column, charset=charset)


def transfer_sql(sql: str, column: TableColumn, cell: str, other: TableColumn | None) -> tuple[str, str]:
    """Return SQL that writes a value into a line of CSV, and SQL that reads it in the scratch database.

    `sql` is the value on the server, and `cell` is its name in the CSV. `other` is the other side's column.
    """
    read = f"{cell}::{column.type}"
    if column.kind is ColumnKind.FLOATING:  # A FLOAT is otherwise written with only six digits.
        return f"concat({sql} + 0e0)", f"{cell}::double::{column.type}"
    if column.kind in (ColumnKind.EXACT, ColumnKind.NUMERAL):  # Adding 0 drops any ZEROFILL.
        return f"concat({sql} + 0)", read
    if column.has_zone:  # Seconds since 1970 are the same in every time zone. 0 means 0000-00-00.
        instant = f"make_timestamptz(({cell}::decimal(20, 6) * 1000000)::bigint)"
        return f"concat(unix_timestamp({sql}))", f"if({cell}::double = 0, {ZERO_DATE}, {instant})"
    if column.kind is ColumnKind.DATETIME:
        return f"concat({sql})", timestamp_from(cell, column.type)
    if column.kind is ColumnKind.BINARY:
        # The x in front makes an empty value differ from NULL.
        return f"concat('x', hex({sql}))", f"unhex(substr({cell}, 2))"
    return f"""concat('"', replace({unicode_text(sql, column, other)}, '"', '""'), '"')""", read


def timestamp_from(text: str, type: str) -> str:
    """Return DuckDB SQL that reads a date or a timestamp. MySQL allows incomplete ones, like 2025-03-00."""
    return f"coalesce(try_cast({text} as {type}), dl_incomplete_date({text})::{type})"


def unicode_text(sql: str, column: TableColumn, other: TableColumn | None) -> str:
    """Return SQL for a text in Unicode. If the conversion loses something, the original bytes are added.

    Some character sets have two codes for one character. The two codes count as different only if both
    sides use that character set.
    """
    text = f"convert({sql} using utf8mb4)"
    if not column.charset:
        return text
    # The conversion has lost something if converting back gives other bytes.
    is_lossy = f"cast(convert({text} using {column.charset}) as binary) <> cast({sql} as binary)"
    if other is None or other.charset != column.charset:
        as_bytes = f"cast({text} as binary)"
        # Count only a character that was replaced: 3F is `?`, and EFBFBD is Unicode's replacement character.
        is_lossy = f"(locate(x'3F', {as_bytes}) or locate(x'EFBFBD', {as_bytes})) and {is_lossy}"
    return f"if({is_lossy}, concat({text}, ' \ufffd{column.charset} bytes ', hex({sql})), {text})"
