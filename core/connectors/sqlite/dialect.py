"""Describes the SQL of SQLite."""

from dawnline.core.interfaces.sql_dialect import (
    BACKTICK_NAME,
    STANDARD_NAME,
    STANDARD_STRING,
    Escape,
    LineageRules,
    Quote,
    SqlDialect,
)


def _is_complete(text: str) -> bool:
    """Return False inside the body of a trigger."""
    import sqlite3

    return sqlite3.complete_statement(text)


DIALECT = SqlDialect(
    name="sqlite",
    quotes=(STANDARD_STRING, STANDARD_NAME, BACKTICK_NAME, Quote(r"\[", "]", Escape.NONE)),
    name_quote="`",
    lineage=LineageRules(
        "sqlite",
        temporary_schemas=("temp", "temp.main"),
        recurses_without_keyword=True,
        has_in_table=True,
    ),
    may_read_names_as_strings=True,
    is_complete=_is_complete,
)
