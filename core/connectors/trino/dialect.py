"""Describes the SQL of Trino."""

import re
from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import (
    BACKTICK_NAME,
    STANDARD_NAME,
    STANDARD_STRING,
    Escape,
    Quote,
    SqlDialect,
)
from dawnline.core.sql.dialects import DEFAULT_RULES
from dawnline.core.sql.lexer import words

_HAS_FUNCTION = re.compile(r"(create(\s+or\s+replace)?|with)\s+function\b", re.IGNORECASE)
_OTHER_BLOCKS = ("if", "loop", "repeat", "while")  # These end with two words, such as END IF.
_UNICODE_STRING = Quote("[uU]&'", "'", Escape.DOUBLED_OR_BACKSLASH)
# These procedures of the Hive and Delta Lake catalogs produce no rows, like MSCK REPAIR and VACUUM.
_MAINTENANCE_PROCEDURES = tuple(
    rf"(?:\S+ \. )?SYSTEM \. {name}"
    for name in ("SYNC_PARTITION_METADATA", "FLUSH_METADATA_CACHE", "DROP_STATS", "VACUUM")
)


def _is_complete(text: str) -> bool:
    """Return False inside the BEGIN ... END of a function."""
    if not _HAS_FUNCTION.match(text):
        return True
    depth = 0
    for before, word, after in words(text, DIALECT):
        if word == "begin" or (word == "case" and before != "end"):
            depth += 1
        elif word == "end" and after not in _OTHER_BLOCKS:
            depth -= 1
    return depth <= 0


DIALECT = SqlDialect(
    name="trino",
    # Trino reads a name in backticks as one token, and then refuses it with a clear error.
    quotes=(_UNICODE_STRING, STANDARD_STRING, STANDARD_NAME, BACKTICK_NAME),
    name_quote='"',
    lineage=replace(
        DEFAULT_RULES,
        grammar="trino",
        tableless_procedures=_MAINTENANCE_PROCEDURES,
        rewriter=f"{__package__}.lineage:plain_statements",
    ),
    has_dollar_quotes=True,  # They hold the body of a Python function.
    is_complete=_is_complete,
)
