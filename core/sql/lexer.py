"""Cuts SQL into tokens by the rules of its dialect.

Splitting and parameters both use this lexer, so they agree on where each string and comment ends.
It does not use sqlglot, whose import would about double the start-up time of every SQL task.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from dawnline.core.common.env_references import PARAMETER_PATTERN
from dawnline.core.interfaces.sql_dialect import Escape, Quote, SqlDialect

# `--@extra_input=` and the like are comments, even in a dialect that needs a space after `--`.
OVERRIDE_DASHES = r"--(?=@(?i:(?:extra|exclude)_(?:input|output))[ \t]*[=＝])"
# After these words, a dollar-quoted string is code, with strings and comments of its own.
# Example: the `do` in `do $$ ... $$`
BEFORE_CODE = re.compile(
    r"\b(?:as|do|do\s+language\s+\S+|execute|execute\s+format\s*\()(?:\s|--[^\n]*\n|/\*[^*]*\*/)*\Z",
    re.IGNORECASE,
)

_COMMENT_OPEN_OR_CLOSE = re.compile(r"/\*|\*/")
# This matches $$text$$ or $tag$text$tag$. `$${` stands for a literal `${`, so it opens no string.
_DOLLAR_STRING = r"(?P<tag>\$(?:[^\W\d]\w*)?\$)(?!\{).*?(?:(?P=tag)|\Z)"
# This matches many tokens at once: words, numbers, common punctuation, and strings with no `$` or escape.
# It never ends in a word, because a word can open a string, as in E'text'.
_PLAIN_RUN = re.compile(r"(?:[\w\s(),.:=+*]*[\s(),.:=+*]|'[^'\\$]*'(?!')|-(?!-)){1,1000}")
_STRING_IN_RUN = re.compile(r"'[^']*'")


class TokenKind(Enum):
    """Says what a token is. A `${name}` outside quotes is a PARAMETER."""

    CODE = auto()
    PARAMETER = auto()
    QUOTED = auto()
    DOLLAR_QUOTED = auto()
    COMMENT = auto()
    UNCLOSED_COMMENT = auto()


class SqlToken(NamedTuple):
    """Gives the position of one token. A string that is never closed runs to the end of the text."""

    kind: TokenKind
    start: int
    end: int
    quote: Quote | None = None  # only for QUOTED


def scan(
    text: str,
    dialect: SqlDialect,
    start: int = 0,
    end: int | None = None,
    delimiter: str = ";",
    *,
    in_runs: bool = False,
) -> Iterator[SqlToken]:
    """Yield every token between `start` and `end`. The delimiter is always a token of its own.

    With `in_runs`, one CODE token may hold many tokens, such as all of `values (1, 'a'), (2, 'b')`.
    That is much quicker. A run never holds a comment, a parameter, a quoted name or a string with a `$`.
    """
    in_runs = in_runs and delimiter == ";"
    pattern = _token_pattern(dialect, delimiter)
    end = len(text) if end is None else end
    position = start
    while found := pattern.search(text, position, end):
        start, position = found.span()
        group = found.lastgroup
        if in_runs and (run := _PLAIN_RUN.match(text, start, end)) and run.end() > position:
            position = run.end()
            yield SqlToken(TokenKind.CODE, start, start + len(run[0].rstrip()))
        elif group is None:
            yield SqlToken(TokenKind.CODE, start, position)
        elif group == "block":
            position = _comment_end(text, position, end, dialect)
            if position < 0:
                yield SqlToken(TokenKind.UNCLOSED_COMMENT, start, end)
                return
            yield SqlToken(TokenKind.COMMENT, start, position)
        elif group.startswith("quote"):
            quote = dialect.quotes[int(group.removeprefix("quote"))]
            yield SqlToken(TokenKind.QUOTED, start, position, quote)
        else:
            yield SqlToken(TokenKind[group], start, position)


def scan_code(
    text: str, dialect: SqlDialect, start: int = 0, delimiter: str = ";", *, in_runs: bool = False
) -> Iterator[SqlToken]:
    """Yield the tokens that are not comments. An unclosed comment stays, so that the database reports it."""
    tokens = scan(text, dialect, start, delimiter=delimiter, in_runs=in_runs)
    return (token for token in tokens if token.kind is not TokenKind.COMMENT)


def words(text: str, dialect: SqlDialect) -> Iterator[tuple[str, str, str]]:
    """Yield each token that may be a keyword as (previous token, token, next token), in lower case."""
    found = ["", *(text[token.start : token.end].lower() for token in scan_code(text, dialect)), ""]
    for before, word, after in zip(found, found[1:], found[2:], strict=False):
        if before not in (".", "@"):
            yield before, word, after


def without_comments_and_quotes(text: str, dialect: SqlDialect) -> str:
    """Return the text without its comments, and with ` ' ` in place of each string and quoted name."""
    parts = []
    position = 0
    for token in scan(text, dialect, in_runs=True):
        if token.kind is TokenKind.CODE:
            parts.append(_STRING_IN_RUN.sub(" ' ", text[position : token.end]))
            position = token.end
        elif token.kind is not TokenKind.PARAMETER:
            is_comment = token.kind in (TokenKind.COMMENT, TokenKind.UNCLOSED_COMMENT)
            parts += [text[position : token.start], " " if is_comment else " ' "]
            position = token.end
    return "".join([*parts, text[position:]])


def has_statement(text: str, dialect: SqlDialect) -> bool:
    """Return whether the text holds anything but comments and semicolons."""
    return any(
        token.kind is not TokenKind.UNCLOSED_COMMENT and text[token.start] != ";"
        for token in scan_code(text, dialect)
    )


def dollar_tag(text: str, token: SqlToken) -> str:
    """Return the `$$` or `$tag$` that opens a dollar-quoted string."""
    return text[token.start : text.index("$", token.start + 1) + 1]


def dollar_body(text: str, token: SqlToken) -> tuple[int, int]:
    """Return the start and the end of the text between the tags of a dollar-quoted string."""
    tag = dollar_tag(text, token)
    start = token.start + len(tag)
    return start, token.end - len(tag) if text.endswith(tag, start, token.end) else token.end


def _comment_end(text: str, position: int, end: int, dialect: SqlDialect) -> int:
    """Return the position after the block comment that is open at `position`, or -1 if it never ends."""
    if not dialect.has_nested_comments:
        closing = text.find("*/", position, end)
        return closing + 2 if closing >= 0 else -1
    depth = 1
    for marker in _COMMENT_OPEN_OR_CLOSE.finditer(text, position, end):
        depth += 1 if marker[0] == "/*" else -1
        if not depth:
            return marker.end()
    return -1


@cache
def _token_pattern(dialect: SqlDialect, delimiter: str) -> re.Pattern[str]:
    """Return the pattern of one token. The name of the group that matches gives the kind of token.

    The group is a name from TokenKind, `block` for the start of a block comment, or `quote0`, `quote1` and so
    on for the dialect's quotes. If no named group matches, the token is CODE.
    """
    statement_end = re.escape(delimiter)
    if delimiter.endswith("$"):
        statement_end += r"(?!\{)"
    choices = [
        statement_end,
        f"(?P<PARAMETER>{PARAMETER_PATTERN.pattern})",
        rf"(?P<COMMENT>(?:{dialect.line_comment})[^\n]*)",
        r"(?P<block>/\*(?!M?!))" if dialect.has_executable_comments else r"(?P<block>/\*)",
        *(f"(?P<quote{index}>{quoted_pattern(quote)})" for index, quote in enumerate(dialect.quotes)),
    ]
    if dialect.has_dollar_quotes:
        choices.append(f"(?P<DOLLAR_QUOTED>{_DOLLAR_STRING})")
    # Do not use possessive repeats: early releases of Python 3.11 match them wrongly around a lookahead.
    word = rf"\w(?:(?!{statement_end}|\$\$?\{{)[\w$])*"  # It stops before a delimiter or a parameter.
    choices += [word, r"\S"]
    return re.compile("|".join(choices), re.DOTALL)


def quoted_pattern(quote: Quote) -> str:
    """Return the pattern of a whole string or quoted name. Its closing quote may be missing."""
    closing = re.escape(quote.closing)
    if quote.escape is Escape.NONE:
        return rf"(?:{quote.opening}).*?(?:{closing}|\Z)"
    mark = re.escape(quote.closing[0])
    plain = rf"[^{mark}]*" if quote.escape is Escape.DOUBLED else rf"[^{mark}\\]*"
    escapes = []
    if quote.escape is not Escape.DOUBLED:
        escapes.append(r"\\.")
    if quote.escape in (Escape.DOUBLED, Escape.DOUBLED_OR_BACKSLASH):
        escapes.append(closing * 2)
    if len(quote.closing) > 1:  # One quote does not end a string in triple quotes.
        escapes.append(f"(?!{closing}){mark}")
    if quote.continues_on_next_line:
        escapes.append(rf"{closing}[ \t\r]*\n\s*{closing}")
    return f"(?:{quote.opening}){plain}(?:(?:{'|'.join(escapes)}){plain})*(?:{closing})?"
