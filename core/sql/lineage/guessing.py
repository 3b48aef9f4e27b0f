"""Chooses the dialects in which to try a script that states no dialect.

`script.py` tries them in order, and uses the first one that parses the whole script.
"""

import re
from dataclasses import replace
from functools import cache

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.dialects import ANY, CANDIDATES, find_dialect
from dawnline.core.sql.hive_commands import has_quote_or_comment_in_command, uses_own_variables
from dawnline.core.sql.lineage.delimiters import unwrap_version_comments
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
    if any(has_quote_or_comment_in_command(text, dialect) for dialect in candidates):
        # Outside the Hive family, the quote in `set name=ann's` would open a string that hides statements.
        # MySQL stays a candidate, because such a SET can be valid SQL there.
        candidates = [each for each in candidates if each.has_hive_commands or _has_hash_comments(each)]
    if "#>" in text:  # This is PostgreSQL's JSON operator, which MySQL would read as the start of a comment.
        candidates = [each for each in candidates if not _has_hash_comments(each)]
    if _HASH_IN_NAME.search(text):  # Try MySQL last, because it would read the `#` as a comment.
        candidates = sorted(candidates, key=_has_hash_comments)
    return sorted(candidates, key=lambda dialect: not _uses_special_features(text, dialect))


def check_guessed_dialect(tokens: list[Token], script: str) -> None:
    """Raise WrongDialectError if the tokens hold a quote or a comment of another dialect.

    The parser cannot be relied on for this, because statements such as CREATE TABLE never reach it.
    """
    for token in tokens:
        is_quoting = token.token_type in (TokenType.UNKNOWN, TokenType.BACKSLASH) and token.text in "`\\"
        is_comment = token.token_type is TokenType.HASH and _HASH_COMMENT.match(script, token.start)
        if is_quoting or is_comment:
            raise WrongDialectError(token.line, f"syntax error near {token.text!r}")


def _has_hash_comments(dialect: SqlDialect) -> bool:
    return bool(re.match(dialect.line_comment, "#"))


def _uses_special_features(text: str, dialect: SqlDialect) -> bool:
    """Return whether the script uses this dialect's Hive variables or MySQL version comments.

    Another dialect would ignore them without an error, so this dialect must be tried first.
    """
    return uses_own_variables(text, dialect) or unwrap_version_comments(text, dialect) != text


@cache
def _all_candidates() -> list[SqlDialect]:
    """Return the candidates. Each keeps its own syntax, but treats names such as `dual` as `ANY` does."""
    candidates = []
    for dialect in map(find_dialect, CANDIDATES):
        own = dialect.lineage
        rules = replace(
            ANY.lineage,
            grammar=own.grammar,
            skips_routines=own.skips_routines,
            has_batches=own.has_batches,
            recurses_without_keyword=own.recurses_without_keyword,
            # A script that Spark's grammar parses is most often written for Hive or MySQL. There,
            # `alter table s.a rename to b` moves the table out of the schema s.
            rename_keeps_schema=own.rename_keeps_schema and not dialect.has_hive_commands,
        )
        candidates.append(replace(dialect, lineage=rules))
    return candidates
