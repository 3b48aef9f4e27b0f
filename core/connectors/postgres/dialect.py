"""Describes the SQL of PostgreSQL, and of Hologres and Redshift, which speak its protocol."""

import re
from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import (
    ESCAPE_STRING,
    STANDARD_NAME,
    STANDARD_STRING,
    Escape,
    LineageRules,
    Quote,
    SqlDialect,
)
from dawnline.core.sql.lexer import words

# This matches a statement whose body may contain semicolons: a function with BEGIN ATOMIC, or a rule.
_HAS_BODY = re.compile(r"create\b.*\b(?:atomic|rule)\b", re.IGNORECASE | re.DOTALL)


def _is_complete(text: str) -> bool:
    """Return False inside BEGIN ATOMIC ... END, and inside the brackets around a rule's actions."""
    if not _HAS_BODY.match(text):
        return True
    depth = 0
    for before, word, _ in words(text, DIALECT):
        if word in ("(", "case") or (before, word) == ("begin", "atomic"):
            depth += 1
        elif word in (")", "end"):
            depth -= 1
    return depth <= 0


DIALECT = SqlDialect(
    name="postgres",
    quotes=(ESCAPE_STRING, STANDARD_STRING, STANDARD_NAME),
    name_quote='"',
    lineage=LineageRules("dawnline.core.sql.grammars.postgres:PostgresGrammar"),
    has_dollar_quotes=True,
    has_nested_comments=True,
    is_complete=_is_complete,
)
HOLOGRES = replace(
    DIALECT, name="hologres", lineage=replace(DIALECT.lineage, tableless_procedures=("SET_TABLE_PROPERTY",))
)
REDSHIFT = replace(
    DIALECT,
    name="redshift",
    quotes=(Quote("'", "'", Escape.DOUBLED_OR_BACKSLASH), STANDARD_NAME),
    lineage=LineageRules("redshift"),
    is_complete=None,
)
