"""Prepares Trino's statements for lineage. The patterns match words in the form that `Phrase` describes."""

import re
from collections.abc import Iterator

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from dawnline.core.sql.lineage.token_patterns import Phrase

# These statements use no table. A prepared statement runs only with EXECUTE, which lineage refuses.
_IGNORED = r"(?:RESET_SESSION|DEALLOCATE_PREPARE|DENY|PREPARE \S+ FROM) "
# Example: orders$partitions
_METADATA_TABLE = re.compile(
    r"(.+)\$(?:partitions|snapshots|history|refs|files|properties|metadata_log_entries"
    r"|(?:all_)?(?:manifests|entries))",
    re.IGNORECASE,
)


def plain_statements(statement: Phrase) -> Iterator[Phrase]:
    """Yield the statement unless it uses no table. A metadata table stands for the table it describes."""
    if not statement.match(_IGNORED):
        yield Phrase([_without_metadata_suffix(token) for token in statement.tokens], statement.script)


def _without_metadata_suffix(token: Token) -> Token:
    found = _METADATA_TABLE.fullmatch(token.text) if token.token_type is TokenType.IDENTIFIER else None
    if not found:
        return token
    return Token(token.token_type, found[1], token.line, token.col, token.start, token.end)
