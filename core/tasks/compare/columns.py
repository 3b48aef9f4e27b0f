"""Describes the columns of a comparison's source and target, whatever database they come from.

It also has the comparison's error class, and helpers that quote names and values for DuckDB.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.compare.definition import CsvOptions


class CompareError(DawnlineError):
    """The comparison could not be done. The message may quote a secret."""


class ColumnKind(Enum):
    """Says what a column's values mean, which decides how they are compared."""

    EXACT = auto()  # an integer or a decimal
    NUMERAL = auto()  # an exact number of any size, or NaN or Infinity, held as plain text
    FLOATING = auto()
    BOOLEAN = auto()
    TEXT = auto()  # text; the spaces that pad a CHAR are dropped
    UNTYPED = auto()  # a CSV's text, which takes the other side's type
    MIXED = auto()  # SQLite's numbers and text in one column, held as text
    DATETIME = auto()  # a date, or a timestamp with or without a zone
    DURATION = auto()  # a time of day, or an interval
    UUID = auto()
    BINARY = auto()
    JSON = auto()
    NESTED = auto()  # a list, struct or map
    ONLY_NULL = auto()  # a column that has no type, and holds only NULL
    UNREADABLE = auto()  # a type that cannot be read without loss


NUMBERS = (ColumnKind.EXACT, ColumnKind.NUMERAL, ColumnKind.FLOATING)


class Spelling(Enum):
    """Says what is special about the way a column's values are written as text."""

    PLAIN = auto()
    PADDED = auto()  # It is a CHAR, whose padding is dropped. An export has the padding.
    ADDRESS = auto()  # It is an IP address, and may end in a mask for one host, like /32.
    EXPORTED = auto()  # Whatever its type is, it is read as the text that its database exports.
    HEX = auto()  # It is a CSV's column of bytes, written as PostgreSQL writes them.
    WITH_BOUNDS = auto()  # It is a PostgreSQL array whose first index is compared too.


# This is the most digits that each integer type can have, with or without a sign.
_WHOLE_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 20}
# Each pattern matches names of DuckDB's types, and the first match wins. A list's type ends in `]`.
_KINDS = (
    (r".*\]|STRUCT|(STRUCT|MAP|UNION|TUPLE)\(.*", ColumnKind.NESTED),
    (r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM|DECIMAL.*", ColumnKind.EXACT),
    (r"FLOAT|DOUBLE", ColumnKind.FLOATING),
    (r"BOOLEAN", ColumnKind.BOOLEAN),
    (r"DATE|TIMESTAMP.*", ColumnKind.DATETIME),
    (r"TIME|TIME_NS|INTERVAL", ColumnKind.DURATION),
    (r"UUID", ColumnKind.UUID),
    (r"BLOB", ColumnKind.BINARY),
    (r"JSON|VARIANT", ColumnKind.JSON),
    (r'"?NULL"?', ColumnKind.ONLY_NULL),
)


@dataclass(frozen=True, slots=True)
class TableColumn:
    """One column of a side."""

    name: str
    declared: str  # its type, as the side's database names it
    kind: ColumnKind
    type: str  # its DuckDB type in the scratch database
    csv: CsvOptions = CsvOptions()  # how its text spells numbers and dates
    spelling: Spelling = Spelling.PLAIN
    item_type: str | None = None  # DuckDB's type for the items of an array that is held as JSON
    charset: str | None = None  # MySQL's character set, if a conversion to Unicode can lose something

    @classmethod
    def of_type(cls, name: str, type: str, declared: str | None = None) -> "TableColumn":
        """Return a column of a DuckDB type, as DESCRIBE spells it. An unknown type is compared as text."""
        kinds = (kind for pattern, kind in _KINDS if re.fullmatch(pattern, type, re.DOTALL))
        kind = next(kinds, ColumnKind.TEXT)
        held_as = {ColumnKind.TEXT: "VARCHAR", ColumnKind.JSON: "JSON", ColumnKind.ONLY_NULL: "VARCHAR"}
        return cls(name, declared or type, kind, held_as.get(kind, type))

    @classmethod
    def numeral(cls, name: str, declared: str) -> "TableColumn":
        """Return a column of exact numbers that are held as text, because they may not fit a DECIMAL."""
        return cls(name, declared, ColumnKind.NUMERAL, "VARCHAR")

    def as_exported_text(self) -> "TableColumn":
        return TableColumn(self.name, self.declared, ColumnKind.TEXT, "VARCHAR", spelling=Spelling.EXPORTED)

    @property
    def is_integer(self) -> bool:
        return self.kind is ColumnKind.EXACT and not self.type.startswith("DECIMAL")

    @property
    def is_text(self) -> bool:
        return self.kind in (ColumnKind.TEXT, ColumnKind.UNTYPED, ColumnKind.MIXED)

    @property
    def digits(self) -> tuple[int, int]:
        """Return how many digits an exact type may have before the point, and how many after it."""
        if found := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", self.type):
            return int(found[1]) - int(found[2]), int(found[2])
        return _WHOLE_DIGITS.get(self.type.removeprefix("U"), 39), 0

    @property
    def has_zone(self) -> bool:
        return self.kind is ColumnKind.DATETIME and ("ZONE" in self.type or "TZ" in self.type)


def quoted(*parts: str, quote: str = '"') -> str:
    """Return a quoted SQL name. Several parts are joined with dots."""
    return ".".join(quote + part.replace(quote, quote * 2) + quote for part in parts)


def blob_text(value: bytes) -> str:
    """Return the text that DuckDB casts to these bytes."""
    return "".join(f"\\x{byte:02X}" for byte in value)


def literal(text: str) -> str:
    """Return a string literal for DuckDB. Its SQL cannot hold a NUL, so `chr(0)` stands for one."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
