"""A side's columns, by what their values mean."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from dawnline.core.errors import DawnlineError
from dawnline.core.project.compare_definitions import CsvOptions


class CompareError(DawnlineError):
    """It could not compare. The message may quote a secret."""


class Kind(Enum):
    EXACT = auto()  # an integer or a decimal
    NUMERAL = auto()  # an exact number of any size, or NaN or Infinity, carried as plain text
    FLOATING = auto()
    BOOLEAN = auto()
    TEXT = auto()  # without a CHAR's padding
    UNTYPED = auto()  # a CSV's text, which takes the other side's type
    MIXED = auto()  # SQLite's numbers and text in one column, carried as text
    MOMENT = auto()  # a date, or a timestamp with or without a zone
    SPAN = auto()  # a time of day, or an interval
    UUID = auto()
    BINARY = auto()
    JSON = auto()
    NESTED = auto()  # a list, struct or map
    NOTHING = auto()  # it has no type, and holds only NULL
    UNREADABLE = auto()


NUMBERS = (Kind.EXACT, Kind.NUMERAL, Kind.FLOATING)


class Spelling(Enum):
    """What is special about a column's text."""

    PLAIN = auto()
    PADDED = auto()  # It is a CHAR, whose padding is dropped. An export has the padding.
    ADDRESS = auto()  # It is an IP address, and may end in a mask that covers all of it, like /32.
    EXPORTED = auto()  # Whatever its type is, it is read as the text that its database exports.
    HEX = auto()  # It is a CSV's column of bytes, written as PostgreSQL writes them.
    WITH_BOUNDS = auto()  # It is a PostgreSQL array, and it matters at which index it begins.


_WHOLE_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 20}
_KINDS = (
    (r".*\]|STRUCT|(STRUCT|MAP|UNION|TUPLE)\(.*", Kind.NESTED),
    (r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM|DECIMAL.*", Kind.EXACT),
    (r"FLOAT|DOUBLE", Kind.FLOATING),
    (r"BOOLEAN", Kind.BOOLEAN),
    (r"DATE|TIMESTAMP.*", Kind.MOMENT),
    (r"TIME|TIME_NS|INTERVAL", Kind.SPAN),
    (r"UUID", Kind.UUID),
    (r"BLOB", Kind.BINARY),
    (r"JSON|VARIANT", Kind.JSON),
    (r'"?NULL"?', Kind.NOTHING),
)


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    declared: str  # its type in the side's own words
    kind: Kind
    type: str  # DuckDB's, in the workbench
    csv: CsvOptions = CsvOptions()  # how its text spells numbers and dates
    spelling: Spelling = Spelling.PLAIN
    item_type: str | None = None  # DuckDB's type for the items of an array that is carried as JSON
    charset: str | None = None  # MySQL's character set, if a conversion to Unicode can lose something

    @classmethod
    def carried_as(cls, name: str, type: str, declared: str | None = None) -> "Column":
        """`type` is spelt as DuckDB's DESCRIBE spells it. Text is what any other type is compared as."""
        kind = next((kind for pattern, kind in _KINDS if re.fullmatch(pattern, type, re.DOTALL)), Kind.TEXT)
        carried = {Kind.TEXT: "VARCHAR", Kind.JSON: "JSON", Kind.NOTHING: "VARCHAR"}.get(kind, type)
        return cls(name, declared or type, kind, carried)

    @classmethod
    def numeral(cls, name: str, declared: str) -> "Column":
        return cls(name, declared, Kind.NUMERAL, "VARCHAR")

    def as_exported_text(self) -> "Column":
        return Column(self.name, self.declared, Kind.TEXT, "VARCHAR", spelling=Spelling.EXPORTED)

    @property
    def is_integer(self) -> bool:
        return self.kind is Kind.EXACT and not self.type.startswith("DECIMAL")

    @property
    def is_text(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.UNTYPED, Kind.MIXED)

    @property
    def digits(self) -> tuple[int, int]:
        """Return how many digits an exact type may have before the point, and how many after it."""
        if found := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", self.type):
            return int(found[1]) - int(found[2]), int(found[2])
        return _WHOLE_DIGITS.get(self.type.removeprefix("U"), 39), 0

    @property
    def has_zone(self) -> bool:
        return self.kind is Kind.MOMENT and ("ZONE" in self.type or "TZ" in self.type)


def quoted(*parts: str, quote: str = '"') -> str:
    return ".".join(quote + part.replace(quote, quote * 2) + quote for part in parts)


def blob_text(value: bytes) -> str:
    """Return the text that DuckDB casts to these bytes."""
    return "".join(f"\\x{byte:02X}" for byte in value)


def literal(text: str) -> str:
    """For DuckDB, whose SQL cannot hold a NUL."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
