"""Describes the SQL of Snowflake."""

import re
from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import STANDARD_NAME, Escape, Quote, SqlDialect
from dawnline.core.sql.dialects import DEFAULT_RULES
from dawnline.core.sql.lexer import words

# This matches a statement that may be, or may hold, a block of Snowflake Scripting without quotes around it.
_HAS_BLOCK = re.compile(
    r"(?:begin|declare|(?:create|alter)\s+(?:(?:or|replace|alter|secure|temp\w*)\s+)*"
    r"(?:procedure|function|task|alert))\b",
    re.IGNORECASE,
)
_AFTER_BEGIN_OF_TRANSACTION = (";", "transaction", "work", "name")


def _is_complete(text: str) -> bool:
    """Return False if the text stops inside a block: [DECLARE ...] BEGIN ... END."""
    if not _HAS_BLOCK.match(text):
        return True
    depth = 0
    awaits_begin = False
    for before, word, after in words(text, DIALECT):
        if word == "declare":
            awaits_begin = True
        elif word == "begin" and after not in _AFTER_BEGIN_OF_TRANSACTION:
            awaits_begin = False
            depth += 1
        elif word == "case" and before != "end":
            depth += 1
        elif word == "end" and after not in ("if", "loop", "while", "repeat", "for"):
            depth -= 1
    return depth <= 0 and not awaits_begin


DIALECT = SqlDialect(
    name="snowflake",
    quotes=(Quote("'", "'", Escape.DOUBLED_OR_BACKSLASH), STANDARD_NAME),
    name_quote='"',
    lineage=replace(
        DEFAULT_RULES,
        grammar="snowflake",
        has_dual=True,
        recurses_without_keyword=True,
        has_current_database=True,
        rewriter=f"{__package__}.lineage:with_full_names",
    ),
    has_dollar_quotes=True,
    has_upper_case_names=True,
    line_comment="--|(?<![:/])//",  # The slashes in `put file:///data/a.csv` begin no comment.
    is_complete=_is_complete,
)
