"""Prepares BigQuery's statements for lineage. A table counts in whichever branch or loop it is used.

The patterns here match words in the form that `Phrase` describes.
"""

from collections.abc import Iterator

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from dawnline.core.sql.lineage.token_patterns import Phrase, synthetic_token

# These statements use no table.
_IGNORED = r"(?:BEGIN[ _]TRANSACTION|BREAK|LEAVE|CONTINUE|ITERATE|RETURN|END) "
# Another statement follows these words. Example: the label in `again: loop`
_BEFORE_STATEMENT = r"(?:\S+ :|BEGIN|LOOP|REPEAT|ELSE|EXCEPTION WHEN ERROR THEN|EXPORT DATA (?:\S+ )*?\) AS) "
# An expression follows these words, and then perhaps THEN or DO and another statement.
_BEFORE_EXPRESSION = r"(?:IF|ELSEIF|CASE|WHEN|WHILE|FOR|UNTIL|ASSERT|RAISE) "


def plain_statements(statement: Phrase) -> Iterator[Phrase]:
    """Yield the statement without its control flow. A condition comes as a SET, whose subqueries are read."""
    rest = _with_plain_names(statement)
    while rest.tokens and not rest.match(_IGNORED):
        if found := rest.match(_BEFORE_STATEMENT):
            rest = rest.after(found)
        elif rest.match(_BEFORE_EXPRESSION):
            end = _end_of_expression(rest)
            yield Phrase([synthetic_token(TokenType.SET, rest.line), *rest.tokens[1:end]], rest.script)
            rest = rest[end + 1 :]
        else:
            yield rest
            return


def _end_of_expression(statement: Phrase) -> int:
    """Return the index of the THEN or DO that is outside any CASE expression, or else the length."""
    open_cases = 0
    words = statement.outer_words.split()
    for index in range(1, len(words)):
        if words[index] == "CASE":
            open_cases += 1
        elif words[index] == "END":
            open_cases -= 1
        elif words[index] in ("THEN", "DO") and not open_cases:
            return index
    return len(words)


def _with_plain_names(statement: Phrase) -> Phrase:
    """Drop `_SESSION.` before a temporary table. In `shop-1.sales.orders`, split the number `1.` in two."""
    tokens: list[Token] = []
    for token in statement.tokens:
        previous = tokens[-1] if tokens else None
        if previous and token.token_type is TokenType.DOT and previous.text.upper() == "_SESSION":
            tokens.pop()
        elif previous and previous.text == "-" and _is_number_before_name(token, statement.script):
            digits = Token(
                TokenType.NUMBER, token.text[:-1], token.line, token.col, token.start, token.end - 1
            )
            tokens += [digits, Token(TokenType.DOT, ".", token.line, token.col, token.end, token.end)]
        else:
            tokens.append(token)
    return Phrase(tokens, statement.script)


def _is_number_before_name(token: Token, script: str) -> bool:
    following = script[token.end + 1 : token.end + 2]
    is_name = following.isidentifier() or following == "`"
    return token.token_type is TokenType.NUMBER and token.text.endswith(".") and is_name
