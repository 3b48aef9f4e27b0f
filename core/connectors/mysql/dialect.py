"""Describes the SQL of MySQL and MariaDB, and of StarRocks and Doris, which speak their protocol."""

import re
from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import BACKTICK_NAME, Escape, LineageRules, Quote, SqlDialect
from dawnline.core.sql.lexer import OVERRIDE_DASHES, TokenKind, scan, words

# This matches the start of a stored program, whose body may contain semicolons. Examples are
# CREATE PROCEDURE, CREATE DEFINER = CURRENT_USER() TRIGGER and BEGIN NOT ATOMIC.
_HAS_BODY = re.compile(
    r"(?:create|alter)\b[^(]*(?:\(\)[^(]*)?\b(?:procedure|function|trigger|event)\b|begin\s+not\s+atomic\b",
    re.IGNORECASE,
)


def _is_complete(text: str) -> bool:
    """Return False if the text stops inside the BEGIN ... END of a stored program."""
    if not _HAS_BODY.match(text):
        return True
    depth = 0
    for before, word, after in words(text, DIALECT):
        if word in ("begin", "case") and before != "end":
            depth += 1
        elif word == "end" and after not in ("if", "loop", "while", "repeat", "for"):
            depth -= 1
    return depth <= 0


DIALECT = SqlDialect(
    name="mysql",
    quotes=(
        Quote("'", "'", Escape.DOUBLED_OR_BACKSLASH),
        Quote('"', '"', Escape.DOUBLED_OR_BACKSLASH),
        BACKTICK_NAME,
    ),
    name_quote="`",
    lineage=LineageRules(
        "dawnline.core.sql.grammars.mysql:MySqlGrammar", has_dual=True, rename_keeps_schema=False
    ),
    may_read_names_as_strings=True,
    line_comment=rf"#|--(?!\S)|{OVERRIDE_DASHES}",
    has_executable_comments=True,
    has_delimiter_command=True,
    is_complete=_is_complete,
)
# There `--` starts a comment even with no space after it, and there are no stored programs.
STARROCKS = replace(
    DIALECT,
    name="starrocks",
    lineage=replace(DIALECT.lineage, grammar="starrocks", rename_keeps_schema=True),
    line_comment="#|--",
    has_executable_comments=False,
    is_complete=None,
)
DORIS = replace(STARROCKS, name="doris", lineage=replace(STARROCKS.lineage, grammar="doris"))


def with_plain_comments(statement: str, dialect: SqlDialect) -> str:
    """Change each lineage comment such as `--@extra_input=a` to `-- @extra_input=a`.

    In MySQL, `--` starts a comment only if a space follows. Without the space, the server would read two
    minus signs and the variable `@extra_input`.
    """
    if "--@" not in statement:
        return statement
    parts = []
    position = 0
    for token in scan(statement, dialect):
        if token.kind is TokenKind.COMMENT and statement.startswith("--@", token.start):
            parts += [statement[position : token.start], "-- "]
            position = token.start + len("--")
    return "".join([*parts, statement[position:]])
