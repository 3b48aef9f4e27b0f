"""Cuts a script into sqlglot's tokens, which its parsers need."""

import re
from functools import cache

from sqlglot import TokenType
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token
from sqlglot.tokens import Tokenizer

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.grammars.base import load_grammar
from dawnline.core.sql.lexer import OVERRIDE_DASHES, scan_code
from dawnline.core.sql.lineage.result import UnreadableSqlError

# Example: --note, but not the arithmetic in `a --1`
_COMMENT_WITHOUT_SPACE = re.compile(rf"(?<![^\s;])--(?=[^\d\s(])|{OVERRIDE_DASHES}")
_DIGITS_THEN_LETTERS = re.compile(r"(?<![^\w`]\.)\d+[a-zA-Z]+\b")  # but not the end of `.5d`


def tokenize(script: str, dialect: SqlDialect) -> list[Token]:
    """Return the tokens without optimizer hints (`/*+ ... */`), or raise UnreadableSqlError."""
    try:
        return _tokenize(script, dialect, nested_comments=True)
    except UnreadableSqlError:
        if not dialect.has_hive_commands:
            raise
    # Comments nest in Spark 3, but not in Hive, MaxCompute or older versions of Spark.
    return _tokenize(script, dialect, nested_comments=False)


def _tokenize(script: str, dialect: SqlDialect, *, nested_comments: bool) -> list[Token]:
    grammar = dialect.lineage.grammar
    tokenizer = _tokenizer_class(grammar, nested_comments)(dialect=load_grammar(grammar))
    text = script
    if tokenizer.DASH_COMMENT_REQUIRES_BOUNDARY:
        # MySQL needs a space after `--`, which `--@extra_input=` lacks. The text keeps its length.
        text = _COMMENT_WITHOUT_SPACE.sub("# ", script)
    try:
        tokens = tokenizer.tokenize(text)
    except TokenError:
        error_position = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        unclosed = next(scan_code(script, dialect, error_position), None)
        line = script.count("\n", 0, unclosed.start if unclosed else error_position) + 1
        raise UnreadableSqlError(line, "a string, quoted name or comment is never closed") from None
    tokens = [token for token in tokens if token.token_type is not TokenType.HINT]
    return _merge_suffixed_numbers(tokens, script) if tokenizer.NUMERIC_LITERALS else tokens


def _merge_suffixed_numbers(tokens: list[Token], script: str) -> list[Token]:
    """Turn a word such as Hive's `7d` into one name token.

    The word can be a number with a type suffix, or a name, and a name token parses in both places.
    sqlglot gives three tokens for it, all with the same position: `7`, `::` and the type.
    """
    kept: list[Token] = []
    for token in tokens:
        if not kept or token.start != kept[-1].start or kept[-1].end != token.end:
            kept.append(token)
        elif _DIGITS_THEN_LETTERS.match(script, token.start):
            kept[-1].token_type = TokenType.VAR
            kept[-1].text = script[token.start : token.end + 1]
    return kept


@cache
def _tokenizer_class(grammar: str, nested_comments: bool) -> type[Tokenizer]:
    base = load_grammar(grammar).tokenizer_class
    overrides: dict[str, object] = {
        # By default, sqlglot keeps all that follows REPLACE, RENAME and the like as one string.
        "COMMANDS": set(),
        "NESTED_COMMENTS": base.NESTED_COMMENTS and nested_comments,
    }
    return type("Tokenizer", (base,), overrides)
