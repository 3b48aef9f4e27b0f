"""Chooses the dialects in which to try a script that states none. The first that parses all of it counts."""

import re
from dataclasses import replace
from functools import cache

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.dialects import ANY, CANDIDATES, find_dialect
from dawnline.core.sql.hive_commands import has_misleading_signs, uses_own_variables
from dawnline.core.sql.lineage.delimiters import without_version_comments
from dawnline.core.sql.lineage.result import UnreadableSqlError

# Example: column#1
_HASH_IN_NAME = re.compile(r"\w#\w")
# These are most likely comments of MySQL. Examples: `# note` at the start of a line, `#join b`
_HASH_COMMENT = re.compile(
    r"(?:^#[ #]|#[ #]*(?:left|inner|join|from|where|and|union|select)\s)", re.IGNORECASE | re.MULTILINE
)


class WrongDialectError(UnreadableSqlError):
    """The script has a quote or a comment that the guessed dialect does not know."""


def candidate_dialects(text: str) -> list[SqlDialect]:
    """Return the dialects that the script may be in, with the most likely first."""
    candidates = _all_candidates()
    if any(has_misleading_signs(text, dialect) for dialect in candidates):
        # A quote in `set name=ann's` would hide statements. But in MySQL, such a SET can be valid SQL.
        candidates = [each for each in candidates if each.has_hive_commands or _has_hash_comments(each)]
    if "#>" in text:  # This is PostgreSQL's JSON operator. As a comment, it would hide the rest of the line.
        candidates = [each for each in candidates if not _has_hash_comments(each)]
    if _HASH_IN_NAME.search(text):
        candidates = sorted(candidates, key=_has_hash_comments)
    return sorted(candidates, key=lambda dialect: not _has_own_features(text, dialect))


def refuse_foreign_signs(tokens: list[Token], script: str) -> None:
    """Raise WrongDialectError if the guess is wrong. Definitions are not parsed, so they would hide it."""
    for token in tokens:
        is_quoting = token.token_type in (TokenType.UNKNOWN, TokenType.BACKSLASH) and token.text in "`\\"
        is_comment = token.token_type is TokenType.HASH and _HASH_COMMENT.match(script, token.start)
        if is_quoting or is_comment:
            raise WrongDialectError(token.line, f"syntax error near {token.text!r}")


def _has_hash_comments(dialect: SqlDialect) -> bool:
    return bool(re.match(dialect.line_comment, "#"))


def _has_own_features(text: str, dialect: SqlDialect) -> bool:
    """Say whether the script has SQL that other dialects would skip without an error."""
    return uses_own_variables(text, dialect) or without_version_comments(text, dialect) != text


@cache
def _all_candidates() -> list[SqlDialect]:
    """Return each candidate with its own syntax. The meaning of names stays that of `ANY`."""
    candidates = []
    for dialect in map(find_dialect, CANDIDATES):
        own = dialect.lineage
        rules = replace(
            ANY.lineage,
            grammar=own.grammar,
            skips_routines=own.skips_routines,
            has_batches=own.has_batches,
            recurses_without_keyword=own.recurses_without_keyword,
            # What Spark's grammar reads is most often for Hive or MySQL, where a rename moves a table.
            rename_keeps_schema=own.rename_keeps_schema and not dialect.has_hive_commands,
        )
        candidates.append(replace(dialect, lineage=rules))
    return candidates
