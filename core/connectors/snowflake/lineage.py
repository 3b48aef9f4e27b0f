"""Prepares Snowflake's statements for lineage."""

from collections.abc import Iterator
from itertools import pairwise

from sqlglot import TokenType

from dawnline.core.sql.lineage.token_patterns import Phrase, synthetic_token


def with_full_names(statement: Phrase) -> Iterator[Phrase]:
    """Yield the statement with `shop.public.orders` in place of `shop..orders`."""
    tokens = statement.tokens[:1]
    for previous, token in pairwise(statement.tokens):
        if previous.token_type is token.token_type is TokenType.DOT:
            tokens.append(synthetic_token(TokenType.VAR, token.line, "PUBLIC"))
        tokens.append(token)
    yield Phrase(tokens, statement.script)
